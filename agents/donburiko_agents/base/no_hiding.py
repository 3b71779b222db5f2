"""`AGENT+honest`: the same agent with its hiding masked out, so that a paired run shows what hiding is worth."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from donburiko_agents.base.policy import PolicyAgent, checked, trusting
from donburiko_env.actions import FACE_DOWN, FACE_UP, action_number, hides, kind_played, play_action, row_of
from donburiko_env.agent import Agent, AnyAgent, Observation, decides_in_batches, has_policy, remembers
from donburiko_env.history import Event
from donburiko_env.rules import RulesLike


def without_hiding(agent: AnyAgent, rules: RulesLike | None = None, seed: int | None = 0) -> AnyAgent:
    """A live agent of any kind, made never to play a card face down. By default it keeps its own rules."""
    if has_policy(agent):
        return _OpenPolicy(agent, rules or getattr(agent, "rules", "standard"), seed)
    if not remembers(agent):
        return _OpenActor(agent)
    return _OpenFinisher(agent) if callable(getattr(agent, "finish", None)) else _OpenMemory(agent)


class _OpenPolicy(PolicyAgent):
    def __init__(self, inner: Agent, rules: RulesLike, seed: int | None) -> None:
        super().__init__(rules, seed)
        self.inner = inner

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.in_play(observations, masks, None)

    def in_play(self, observations: np.ndarray, masks: np.ndarray, luck: np.ndarray | None) -> np.ndarray:
        return _face_up_only(checked(trusting(self.inner, self.rules)(observations, masks.copy(), luck), masks))


def _face_up_only(probabilities: np.ndarray) -> np.ndarray:
    """The weight on hiding is spread over the other actions in proportion; if it was all, those cards go face up."""
    weights = probabilities.copy()
    weights[:, FACE_DOWN] = 0
    all_hidden = ~weights.any(axis=1)
    weights[all_hidden, FACE_UP] = probabilities[all_hidden, FACE_DOWN]
    return weights / weights.sum(axis=1, keepdims=True)


class _Open:
    """For agents that only name a move: they are shown a mask without hiding, and any card they hide goes face up."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    @property
    def fallbacks(self) -> int:
        return self.inner.fallbacks

    @staticmethod
    def _narrowed(observation: Observation) -> Observation:
        mask = np.array(observation["action_mask"])
        mask[FACE_DOWN] = 0
        return {**observation, "action_mask": mask}

    @staticmethod
    def _face_up(action: Any) -> int:
        number = action_number(action)
        return play_action(kind_played(number), row_of(number)) if hides(number) else number


class _OpenActor(_Open):
    def act(self, observation: Observation) -> int:
        return self._face_up(self.inner.act(self._narrowed(observation)))


class _OpenMemory(_Open):
    def new_memory(self, seat: int) -> Any:
        return self.inner.new_memory(seat)

    def decide(self, memory: Any, events: Sequence[Event], observation: Observation) -> int:
        return self._face_up(self.inner.decide(memory, events, self._narrowed(observation)))

    @property
    def decide_batch(self) -> Callable[..., np.ndarray] | None:
        return self._decide_batch if decides_in_batches(self.inner) else None

    def _decide_batch(
        self, memories: Sequence[Any], events: Sequence[Sequence[Event]], observations: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        narrowed = masks.copy()
        narrowed[:, FACE_DOWN] = 0
        return _face_up_only(checked(self.inner.decide_batch(memories, events, observations, narrowed), masks))


class _OpenFinisher(_OpenMemory):
    def finish(self, memory: Any, events: Sequence[Event]) -> None:
        self.inner.finish(memory, events)


def unwrapped(agent: AnyAgent) -> AnyAgent:
    """The agent inside any `without_hiding`."""
    return unwrapped(agent.inner) if isinstance(agent, _OpenPolicy | _Open) else agent
