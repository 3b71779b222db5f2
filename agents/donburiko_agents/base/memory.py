"""`MemoryAgent`: a base for agents with memory that decide for many games at once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.base.policy import as_masks, checked, draw
from donburiko_env.agent import Observation
from donburiko_env.core.observation import as_observations
from donburiko_env.core.random_keys import as_seed
from donburiko_env.history import Event


class MemoryAgent(ABC):
    """Write `new_memory` and `decide_batch`, and get a `decide` for single games, such as one against a person."""

    def __init__(self, seed: int | None = 0) -> None:
        super().__init__()
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        """Start the actions that `decide` draws afresh."""
        self._random = np.random.default_rng(as_seed(seed))

    @abstractmethod
    def new_memory(self, seat: int) -> Any:
        """The state for one seat of one game or match, such as a dict, which is then changed in place."""

    @abstractmethod
    def decide_batch(
        self, memories: Sequence[Any], events: Sequence[Sequence[Event]], observations: np.ndarray, masks: np.ndarray
    ) -> np.ndarray:
        """(n, 79) probabilities. Each argument has an entry for each game, and `events` are those since its last move.

        The caller draws the actions, and the next `events` tell which were made.
        """

    def decide(self, memory: Any, events: Sequence[Event], observation: Observation) -> int:
        """One action, sampled."""
        observations = as_observations(observation["observation"], ndim=1)[None]
        masks = as_masks(np.asarray(observation["action_mask"])[None], 1)
        probabilities = checked(self.decide_batch([memory], [events], observations, masks.copy()), masks)
        return int(draw(probabilities, self._random.random(1))[0])
