"""Whole games, each seat of the learner's a trajectory of its own, as a buffer that MaskablePPO can learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples


class Decisions(NamedTuple):
    """The learner's, at most one in each game."""

    games: np.ndarray
    seats: np.ndarray
    seen: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    values: np.ndarray
    log_probs: np.ndarray


class Rollout:
    """`plies` has the decisions and the (games, seats) rewards of each step of a batch, until every game is over."""

    def __init__(
        self,
        plies: list[tuple[Decisions, np.ndarray]],
        gae_lambda: float,
        random: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._random, self._device = random, device
        # For each game and seat: rewards since, and the value and advantage of, the seat's next decision.
        paid, next_value, next_advantage = np.zeros((3, *plies[0][1].shape))
        advantages = []
        for made, rewards in reversed(plies):
            paid += rewards
            here = made.games, made.seats
            advantages.append(paid[here] + next_value[here] - made.values + gae_lambda * next_advantage[here])
            paid[here], next_value[here], next_advantage[here] = 0, made.values, advantages[-1]
        self.decisions = Decisions(*map(np.concatenate, zip(*(made for made, _ in plies), strict=True)))
        self.advantages = np.concatenate(advantages[::-1]).astype(np.float32)
        self.values = self.decisions.values
        self.returns = self.advantages + self.values
        self.spread = float(self.advantages.std()) + 1e-6  # the policy learns from advantages in this unit

    def __len__(self) -> int:
        return len(self.values)

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        """Shuffled batches. The last takes what is left over, so that none is small and noisy."""
        made, order = self.decisions, self._random.permutation(len(self))
        advantages = self.advantages / self.spread
        arrays = made.seen, made.actions, made.values, made.log_probs, advantages, self.returns, made.masks
        for some in np.split(order, range(batch_size, len(self) - batch_size + 1, batch_size)):
            yield MaskableRolloutBufferSamples(*(torch.from_numpy(array[some]).to(self._device) for array in arrays))
