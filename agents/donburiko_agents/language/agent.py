"""An agent made from any text-to-text function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from donburiko_agents.language.replies import parse_reply
from donburiko_env.agent import Observation
from donburiko_env.core.random_keys import as_seed
from donburiko_env.history import Event
from donburiko_env.render.words import history_in_words, observation_in_words, rules_in_words
from donburiko_env.rules import RulesLike


@dataclass
class _Memory:
    seat: int
    events: list[Event] = field(default_factory=list)


class LanguageAgent:
    """Asks `complete(prompt)` for each move, telling it the rules, the seat's history and the table.

    A reply with no legal move in it is replaced by a random one, and counted in `fallbacks`, which tournaments report.

    Args:
        history: how many of the latest events the prompt tells; None for all.
    """

    def __init__(
        self,
        complete: Callable[[str], str],
        rules: RulesLike = "standard",
        seed: int | None = 0,
        history: int | None = None,
    ) -> None:
        self.complete, self.history = complete, history
        self.fallbacks = 0
        self._rules = rules_in_words(rules)
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """Start the random fallbacks afresh."""
        self._random = np.random.default_rng(as_seed(seed))

    def prompt(self, observation: Observation, events: Sequence[Event] = (), seat: int | None = None) -> str:
        told = events if self.history is None else events[max(0, len(events) - self.history) :]
        parts = (
            self._rules,
            f"The game so far:\n{history_in_words(told, seat)}" if told else "",
            observation_in_words(dict(observation)),
            "Choose one of the legal moves. End your reply with 'Move:' and that move.",
        )
        return "\n\n".join(filter(None, parts))

    def new_memory(self, seat: int) -> _Memory:
        return _Memory(seat)

    def decide(self, memory: _Memory, events: Sequence[Event], observation: Observation) -> int:
        memory.events.extend(events)
        return self._choose(self.prompt(observation, memory.events, memory.seat), observation["action_mask"])

    def act(self, observation: Observation) -> int:
        """A move from the observation alone, with no history."""
        return self._choose(self.prompt(observation), observation["action_mask"])

    def _choose(self, prompt: str, mask: np.ndarray) -> int:
        reply = self.complete(prompt)
        if reply is not None and not isinstance(reply, str):
            raise ValueError(f"the text function must return a string, not {type(reply).__name__}")
        action = parse_reply(reply or "", mask)
        if action is None:
            self.fallbacks += 1
            return int(self._random.choice(np.flatnonzero(mask)))
        return action
