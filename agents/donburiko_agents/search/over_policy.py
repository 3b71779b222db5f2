"""Search over a policy, for the responder, which exploits it, and for `AGENT+search`, which improves on it.

Both value each legal move by rollouts from the exact posterior, with the policy in the other seats. They drop the
worse half of the moves after each stage (sequential halving; Karnin, Koren and Somekh, 2013).
"""

import functools
from abc import abstractmethod
from typing import Any

import numpy as np

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.policy import Policy, PolicyAgent, policy_of
from donburiko_agents.base.repeats import distinct, keys_of_rows
from donburiko_agents.search.fitted_values import RoundValues
from donburiko_agents.search.posterior import Posterior
from donburiko_agents.search.rollouts import OwnPlay, Values, action_values
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.agent import AnyAgent
from donburiko_env.core.random_keys import SEARCH, streams
from donburiko_env.core.rewards import reward_code
from donburiko_env.core.worlds import check_fit
from donburiko_env.rules import RulesLike
from donburiko_env.utils.checks import whole_number

ROLLOUTS = 3000
MAX_ROLLOUTS = 200_000
_AT_ONCE = 1 << 15  # rollouts, over all the observations that are searched together
_GAMES_A_ROLLOUT = 3  # to fit the values of rounds
_FEWEST_GAMES = 200
_MOST_GAMES = 40_000


class PolicySearch(PolicyAgent):
    """Its random numbers follow from the seed and the observation, so it plays exactly the `policy` that it shows."""

    own_play = OwnPlay()
    tremble = 0.0

    def __init__(
        self, base: AnyAgent, name: str, rules: RulesLike, seed: int | None, reward: str, rollouts: int
    ) -> None:
        super().__init__(rules, seed)
        reward_code(reward)
        self.base = base
        self.base_name = name
        self.reward = reward
        self.rollouts = whole_number("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self.base_policy()

    @property
    def sha256(self) -> str | None:
        """Of the base policy's weights, if it has any."""
        return getattr(unwrapped(self.base), "sha256", None)

    def base_policy(self) -> Policy:
        return policy_of(self.base, self.rules, self.base_name, "search")

    @functools.cached_property
    def values(self) -> Values:
        games = min(max(_GAMES_A_ROLLOUT * self.rollouts, _FEWEST_GAMES), _MOST_GAMES)
        return RoundValues(self.rules, self.reward, self.base_policy(), games)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"values": self.values}  # so that each copy for a worker needn't fit them again

    @abstractmethod
    def choose(self, probs: np.ndarray, values: np.ndarray, best: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """From the base policy, each move's estimated value, and the move that outlasted the others."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        first, which = distinct(np.hstack([observations, masks.astype(np.int8)]))
        observations = observations[first]
        masks = masks[first].astype(np.int8)
        probs = masks.astype(np.float64)
        choices = np.flatnonzero(masks.sum(axis=1) > 1)
        for some in self.batches(choices):
            prior = self.base_policy()(observations[some], check_fit(self.rules, observations[some]))
            probs[some] = self.choose(prior, *self._halve(observations[some], masks[some], prior), masks[some])
        return probs[which]

    def batches(self, indices: np.ndarray) -> list[np.ndarray]:
        size = max(1, min(_AT_ONCE // self.rollouts, 64))
        return [indices[start : start + size] for start in range(0, len(indices), size)]

    def _halve(self, observations: np.ndarray, masks: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        policy = self.base_policy()
        keys = streams(self.seed, SEARCH, 0) ^ keys_of_rows(observations)
        posterior = Posterior(self.rules, observations, policy, self.tremble)
        alive = np.pad(masks.astype(np.bool_), ((0, 0), (0, 1)))  # a last column for `FOLLOW`, which is not tried
        stages = np.ceil(np.log2(alive.sum(axis=1))).astype(int)
        totals = np.zeros(alive.shape)
        tries = np.zeros(alive.shape)
        for stage in range(stages.max()):
            tried = alive & (stage < stages)[:, None]
            counts = np.maximum(self.rollouts // (stages * alive.sum(axis=1)), 1) * (stage < stages)
            found = action_values(
                posterior,
                tried,
                np.maximum(counts, 1),
                streams(keys, SEARCH, stage),
                policy,
                self.values,
                self.own_play,
            )
            totals += found * counts[:, None]
            tries += tried * counts[:, None]
            values = (totals / np.maximum(tries, 1))[:, :NUM_ACTIONS]
            # Equal values go to the policy's own choice.
            ranks = np.where(alive[:, :NUM_ACTIONS], -values - 1e-9 * prior, np.inf).argsort(kind="stable").argsort()
            alive[:, :NUM_ACTIONS] &= ranks < -(-alive.sum(axis=1, keepdims=True) // 2)
        return values, alive.argmax(axis=1)
