"""What an agent is. None is ever handed a `Game`, so none can cheat."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np

from donburiko_env.history import Event

Observation = Mapping[str, np.ndarray]  # "observation" and "action_mask", as the environment gives them


class Agent(Protocol):
    """The usual kind: a function from observations to probabilities, asked in batches."""

    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(n, 79) probabilities, zero on illegal actions, for (n, 75) observations and (n, 79) masks."""


class ActingAgent(Protocol):
    """One that can only name a move, such as a language model."""

    def act(self, observation: Observation) -> int | str:
        """One legal action, as a number or as text."""


class RememberingAgent(Protocol):
    """One that follows the whole game, or a whole match.

    It may also have `finish(memory, events)`, which is called after each game with the events since its last decision.

    And it may have `decide_batch(memories, events, observations, masks)`, which is asked in place of `decide` about
    all the games of a batch at once. Its arguments have an entry for each, and it returns (n, 79) probabilities.
    """

    def new_memory(self, seat: int) -> Any:
        """The state for one seat of one game or match. `decide` gets it back, and may change it in place."""

    def decide(self, memory: Any, events: Sequence[Event], observation: Observation) -> int | str:
        """One legal action, given the events that this seat has seen since its last decision."""


AnyAgent = Agent | ActingAgent | RememberingAgent


def remembers(agent: object) -> TypeGuard[RememberingAgent]:
    return hasattr(agent, "new_memory") and hasattr(agent, "decide")


def decides_in_batches(agent: object) -> bool:
    """Whether the agent has memory, and gives probabilities for many games at once."""
    return remembers(agent) and callable(getattr(agent, "decide_batch", None))


def has_policy(agent: object) -> TypeGuard[Agent]:
    """Whether the agent's play follows from each observation alone, with known probabilities."""
    return callable(getattr(agent, "policy", None)) and not remembers(agent)
