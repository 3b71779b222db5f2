"""Stored samples: a replay buffer keeps the latest, and a reservoir a uniform draw from all."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch


class _Buffer(torch.nn.Module, ABC):
    """Arrays by name, with a row for each sample. It is a module so that `pack` takes it."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self.capacity = capacity
        self.added = 0
        self.arrays: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add(self, random: np.random.Generator, **samples: np.ndarray) -> None:
        """Add the rows of these arrays, under their names."""
        count = len(next(iter(samples.values())))
        places = self._places(self.added + np.arange(count), random)
        kept = places < self.capacity
        for name, array in samples.items():
            self._room_for(name, array)[places[kept]] = array[kept]
        self.added += count

    def sample(self, random: np.random.Generator, count: int) -> dict[str, np.ndarray]:
        """Rows drawn with replacement, by name."""
        drawn = random.integers(len(self), size=count)
        return {name: array.take(drawn, axis=0) for name, array in self.arrays.items()}

    def clear(self) -> None:
        self.added = 0

    @abstractmethod
    def _places(self, numbers: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Where the samples with these running numbers go. One whose place is beyond the capacity is dropped."""

    def _room_for(self, name: str, array: np.ndarray) -> np.ndarray:
        if name not in self.arrays:
            self.arrays[name] = np.zeros((self.capacity, *array.shape[1:]), array.dtype)
        return self.arrays[name]

    def state_dict(self, *_: Any, **__: Any) -> Any:
        held = {name: torch.from_numpy(array[: len(self)]) for name, array in self.arrays.items() if len(self)}
        return held | {"added": torch.tensor(self.added)}

    def load_state_dict(self, state_dict: Any, *_: Any, **__: Any) -> Any:
        self.added = int(state_dict["added"])
        for name in state_dict.keys() - {"added"}:
            array = state_dict[name].cpu().numpy()
            self._room_for(name, array)[: len(self)] = array


class ReplayBuffer(_Buffer):
    """Keeps the latest `capacity` samples. It has `add(random, **arrays)`, `sample(random, count)` and `clear()`."""

    def _places(self, numbers: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return numbers % self.capacity


class ReservoirBuffer(_Buffer):
    """Like `ReplayBuffer`, but it keeps a uniform draw from all the samples ever added (Vitter, 1985)."""

    def _places(self, numbers: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.where(numbers < self.capacity, numbers, random.integers(numbers + 1))
