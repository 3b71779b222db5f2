"""A learner's decisions, as a rollout buffer that MaskablePPO can learn from."""

from collections.abc import Iterator

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples

from donburiko_agents.training.common.collector import Experience


class TrajectoryBuffer:
    """The `rows` of some games' decisions that are the learner's, with their `values` and `advantages`."""

    def __init__(
        self,
        played: Experience,
        rows: np.ndarray,
        values: np.ndarray,
        advantages: np.ndarray,
        random: np.random.Generator,
        device: torch.device,
    ) -> None:
        self.games = played.games[rows]
        self.seats = played.seats[rows]
        self.seen = (played.observations if played.states is None else played.states)[rows]
        self.masks = played.masks[rows]
        self.actions = played.actions[rows]
        self.log_probs = np.log(played.probs[rows, self.actions], dtype=np.float32)
        self.values = values[rows].astype(np.float32)
        self.advantages = advantages[rows].astype(np.float32)
        self.returns = self.advantages + self.values
        self._random = random
        self._device = device

    def __len__(self) -> int:
        return len(self.values)

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        """Shuffled batches. The last takes what is left over, so that none is small and noisy."""
        advantages = self.advantages / (float(self.advantages.std()) + 1e-6)
        arrays = self.seen, self.actions, self.values, self.log_probs, advantages, self.returns, self.masks
        order = self._random.permutation(len(self))
        for rows in np.split(order, range(batch_size, len(self) - batch_size + 1, batch_size)):
            yield MaskableRolloutBufferSamples(*(torch.from_numpy(array[rows]).to(self._device) for array in arrays))
