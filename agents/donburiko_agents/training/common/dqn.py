"""Deep Q-learning (Mnih et al., 2015), for the methods that train best responses."""

from typing import Any

import numpy as np
import torch
from scipy import special

from donburiko_agents.settings import Count, Share
from donburiko_agents.training.common.base_learner import BufferSettings
from donburiko_agents.training.common.buffers import ReplayBuffer
from donburiko_agents.training.common.collector import LAST, Experience
from donburiko_agents.training.common.critic import LOG_ODDS
from donburiko_agents.training.common.row_layers import masked
from donburiko_agents.training.common.row_model import RowModel
from donburiko_agents.training.learner import Metrics
from donburiko_env.core.observation import fields
from donburiko_env.core.rewards import win_reward
from donburiko_env.rules import Rules


class DQNSettings(BufferSettings):
    """What a `DQN` reads, as in `nfsp` and `psro`.

    Attributes:
        replay_capacity: the latest transitions, that Q-learning draws from.
        exploration: ε, the share of a best response's moves that are made at random while it learns.
        discount: of the value of each later round. Under `win`, it draws values toward a guess from the points.
    """

    replay_capacity: Count = 100_000
    exploration: Share = 0.1
    discount: Share = 0.6


class DQN(RowModel):
    """A `RowModel` whose scores are action values. The target network is the one that an update starts with.

    A maximum over noisy values is too high, and with no discount that error adds up over the rounds. Going on would
    then always look better than winning, and games would run to their limit.
    """

    settings: DQNSettings

    def __init__(self, rules: Rules, settings: DQNSettings, device: torch.device) -> None:
        super().__init__(rules, settings, device)
        self.replay = ReplayBuffer(settings.replay_capacity)

    def remember(self, played: Experience, rows: np.ndarray, random: np.random.Generator) -> None:
        """Add the transitions that start at these rows."""
        following = played.following[rows]
        goes_on = following != LAST
        rewards = played.rewards[rows]
        if self.settings.reward == "win":
            potential = _potential(self.rules, played.observations)
            rewards = rewards + potential[following] * goes_on - potential[rows]
        rounds = fields(played.observations)["round"]
        self.replay.add(
            random,
            observations=played.observations[rows],
            actions=played.actions[rows],
            rewards=rewards,
            discounts=goes_on * np.where(rounds[following] > rounds[rows], self.settings.discount, 1.0),
            next_observations=played.observations[following],
            next_masks=played.masks[following],
        )

    def learn(self, random: np.random.Generator, done: float) -> Metrics:
        """A gradient step for each of the settings' `batches`."""
        if not len(self.replay):
            return {}
        size = self.settings.batch_size
        drawn = self.replay.sample(random, self.settings.batches * size)
        targets = self.targets(drawn)
        actions = self.tensor(drawn["actions"])
        losses = []
        for start in range(0, len(targets), size):
            rows = slice(start, start + size)
            values = self.scores(drawn["observations"][rows]).gather(1, actions[rows, None])[:, 0]
            losses.append(self.descend((values - targets[rows]).square().mean(), done))
        return {"value_loss": float(np.mean(losses))}

    @torch.no_grad()
    def targets(self, drawn: dict[str, np.ndarray]) -> torch.Tensor:
        """Each reward, plus the discounted value of the best legal action at the seat's next decision."""
        going = np.flatnonzero(drawn["discounts"])
        values = self.scores(drawn["next_observations"][going])
        best = masked(values, self.tensor(drawn["next_masks"][going])).amax(1)
        targets = self.tensor(drawn["rewards"].copy())
        targets[self.tensor(going)] += self.tensor(drawn["discounts"][going]) * best
        return targets

    def parts(self, name: str) -> dict[str, Any]:
        return super().parts(name) | {f"{name}_replay": self.replay}


def _potential(rules: Rules, observations: np.ndarray) -> np.ndarray:
    """A guess at the reward from the points alone, for potential-based shaping (Ng et al., 1999)."""
    points = fields(observations)["points"][:, : rules.players]
    return win_reward(special.softmax(LOG_ODDS * points, axis=1)[:, 0], rules.players)
