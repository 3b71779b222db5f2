"""Whole games, each seat of the learner's a trajectory of its own, as a buffer that MaskablePPO can learn from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from sb3_contrib.common.maskable.buffers import MaskableRolloutBufferSamples

from donburiko_agents.training.repeats import distinct, means
from donburiko_env.actions import NUM_ACTIONS

POWER = 0.5


class Decisions(NamedTuple):
    """The learner's, at most one in each game."""

    games: np.ndarray
    seats: np.ndarray
    seen: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    values: np.ndarray
    log_chances: np.ndarray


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
        self.spread = float(self.advantages.std()) + 1e-6

    def condense(self, size: int) -> None:
        """Keep about `size` decisions, each with the mean of the estimates for its situation and action.

        Rare situations are kept more often than their share, since a best response seeks them out.
        """
        situations = distinct(self.decisions.seen)[1]
        alike = situations * NUM_ACTIONS + self.decisions.actions
        advantages, returns = means(self.advantages, alike), means(self.returns, situations)
        weights = np.bincount(situations)[situations] ** -POWER
        kept = np.flatnonzero(self._random.random(len(self)) * weights.sum() < size * weights)
        self.decisions = Decisions(*(part[kept] for part in self.decisions))
        self.advantages, self.returns, self.values = advantages[kept], returns[kept], self.decisions.values

    def __len__(self) -> int:
        return len(self.values)

    def get(self, batch_size: int) -> Iterator[MaskableRolloutBufferSamples]:
        """Shuffled batches. The last takes what is left over, so that none is too small to normalise."""
        made, order = self.decisions, self._random.permutation(len(self))
        arrays = (
            made.seen,
            made.actions,
            made.values,
            made.log_chances,
            self.advantages / self.spread,
            self.returns,
            made.masks,
        )
        for some in np.split(order, range(batch_size, len(self) - batch_size + 1, batch_size)):
            yield MaskableRolloutBufferSamples(*(torch.from_numpy(array[some]).to(self._device) for array in arrays))
