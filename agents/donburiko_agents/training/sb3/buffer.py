"""A learner's decisions, as a rollout buffer that MaskablePPO can learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples


class Decisions(NamedTuple):
    """A row for each of the learner's decisions. `seen` has what its policy was given."""

    games: np.ndarray
    seats: np.ndarray
    seen: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    values: np.ndarray
    log_probs: np.ndarray


class TrajectoryBuffer:
    """Decisions with their advantages, each of which was estimated along its own seat's trajectory."""

    def __init__(
        self, decisions: Decisions, advantages: np.ndarray, random: np.random.Generator, device: torch.device
    ) -> None:
        self.decisions = decisions
        self.advantages = advantages.astype(np.float32)
        self.values = decisions.values
        self.returns = self.advantages + self.values
        self._random = random
        self._device = device

    def __len__(self) -> int:
        return len(self.values)

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        """Shuffled batches. The last takes what is left over, so that none is small and noisy."""
        made = self.decisions
        advantages = self.advantages / (float(self.advantages.std()) + 1e-6)
        arrays = made.seen, made.actions, made.values, made.log_probs, advantages, self.returns, made.masks
        order = self._random.permutation(len(self))
        for rows in np.split(order, range(batch_size, len(self) - batch_size + 1, batch_size)):
            yield MaskableRolloutBufferSamples(*(torch.from_numpy(array[rows]).to(self._device) for array in arrays))
