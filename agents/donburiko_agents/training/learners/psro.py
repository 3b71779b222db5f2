"""`psro`: policy-space response oracles (Lanctot et al., 2017, arXiv:1711.00832), for two players.

Each iteration estimates the payoffs between the members of a population, solves that meta-game, and trains a best
response to its solution by Q-learning, which becomes the next member. Games for the payoffs count as steps too.

It departs from the paper in four ways. The default meta-solver is a Nash equilibrium, as in the double oracle method,
with a tenth of uniform play mixed in. One network holds the responses for both seats. It starts from the last
response's weights. And the agent is not the mixture itself, but one network that imitates it while the next response
trains. That agent is as fast as any other, but can't remember from one round to the next which member it plays. Its
Q-learning is that of `nfsp`.
"""

import warnings
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field
from scipy import optimize

from donburiko_agents import RowNetwork
from donburiko_agents.training import common

_STEPS_FOR_ONE_ITERATION = 1000
_MOST_FITTED_ITERATIONS = 32  # with more, each pair of members would play too few games
_UPDATES_AN_ITERATION = 12  # at least, where `rollout` would give fewer
_SMALLEST_ROLLOUT = 64


class PSROSettings(common.DQNSettings):
    """For `psro`.

    Attributes:
        iterations: each has an equal part of the steps, and the learning rate falls to zero within each. By default
            they are the square root of the steps over 1,000, which is 10 in 100,000 steps, and at most 32.
        rollout: about how many steps each update plays, or fewer if an iteration would have under 12 updates.
        payoff_share: of an iteration's steps, those that estimate the new member's payoffs.
        meta_solver: `nash`, or `uniform`, which is fictitious play, and spends no steps on payoffs.
        uniform_share: the part of the meta-strategy that is spread evenly over the population.
    """

    iterations: Annotated[int, Field(ge=2, le=500)] | None = None
    payoff_share: Annotated[float, Field(gt=0, le=0.9)] = 0.5
    meta_solver: Literal["nash", "uniform"] = "nash"
    uniform_share: common.Share = 0.1


class PSRO(common.BaseLearner):
    Settings = PSROSettings
    two_players_only = True
    can_spread = False  # each worker would solve a meta-game of its own
    settings: PSROSettings

    def set_up(self) -> None:
        settings = self.settings
        fitted = common.fitted_iterations(settings.steps, _STEPS_FOR_ONE_ITERATION)
        self.iterations = settings.iterations or min(fitted, _MOST_FITTED_ITERATIONS)
        fewest_steps = self.iterations * _UPDATES_AN_ITERATION * _SMALLEST_ROLLOUT
        if settings.steps < fewest_steps:
            fault = (
                f"psro needs {fewest_steps:,} steps to train {self.iterations} responses, and has {settings.steps:,}"
            )
            warnings.warn(f"{fault}: it will learn little or nothing", common.ShortRunWarning, stacklevel=2)
        longest_rollout = max(settings.steps // (self.iterations * _UPDATES_AN_ITERATION), _SMALLEST_ROLLOUT)
        self.rollout = min(settings.rollout, longest_rollout)

        self.response = common.DQN(self.rules, settings, self.device)
        self.mixture = common.AveragePolicy(self.rules, settings, self.device)
        self.policy = self.mixture.layers
        self.population: list[dict[str, torch.Tensor]] = []
        self._members: list[common.Policy] = []
        # Seat 0's total return and number of games, by its member and then by seat 1's.
        self.totals = np.zeros((self.iterations, self.iterations))
        self.counts = np.zeros((self.iterations, self.iterations))

    def learn(self, random: np.random.Generator) -> common.Metrics:
        iteration, part = divmod(self.done * self.iterations, 1)
        if len(self.population) < min(iteration + 1, self.iterations):
            self._add_member()
        size = len(self.population)
        if size == 1 or self.settings.meta_solver == "uniform":
            return self._respond(random, part)
        share = self.settings.payoff_share
        if part < share or not self.counts[:size, :size].all():
            return self._estimate_payoffs(random)
        return self._respond(random, (part - share) / (1 - share))

    def _add_member(self) -> None:
        """The first is untrained, and plays all moves about alike."""
        network = self.response.network().sharpened() if self.population else self.mixture.network()
        self.population.append({name: torch.from_numpy(array) for name, array in network.weights.items()})
        self.response.replay.clear()
        self.mixture.reservoir.clear()

    def members(self) -> list[common.Policy]:
        for weights in self.population[len(self._members) :]:
            arrays = {name: tensor.cpu().numpy() for name, tensor in weights.items()}
            self._members.append(RowNetwork(arrays, self.rules).probabilities)
        return self._members

    def _estimate_payoffs(self, random: np.random.Generator) -> common.Metrics:
        """Play the newest member against each, in both seats. The pairs with the fewest games come first."""
        size = len(self.population)
        pairs = np.array([pair for pair in np.ndindex(size, size) if size - 1 in pair or not self.counts[pair]])
        seating = np.resize(pairs[self.counts[*pairs.T].argsort(kind="stable")], (self.games, 2))
        played = common.self_play(self.rules, self.members(), self.games, random, self.settings.reward, seating)
        np.add.at(self.totals, tuple(seating.T), played.returns[:, 0])
        np.add.at(self.counts, tuple(seating.T), 1)
        return {"env_steps": played.env_steps}

    def meta_strategies(self) -> np.ndarray:
        """(seats, members) probabilities."""
        size = len(self.population)
        if self.settings.meta_solver == "uniform":
            return np.full((2, size), 1 / size)
        payoffs = self.totals[:size, :size] / np.maximum(self.counts[:size, :size], 1)
        equilibrium = np.array([maximin(payoffs), maximin(-payoffs.T)])
        return (1 - self.settings.uniform_share) * equilibrium + self.settings.uniform_share / size

    def _respond(self, random: np.random.Generator, done: float) -> common.Metrics:
        settings = self.settings
        size = len(self.population)
        policies = *self.members(), self.response.network().sharpened().probabilities
        drawn = np.transpose([random.choice(size, self.games, p=probs) for probs in self.meta_strategies()])
        responds = np.arange(self.games)[:, None] % 2 == np.arange(2)
        seating = np.where(responds, size, drawn)
        exploration = settings.exploration * responds
        played = common.self_play(
            self.rules, policies, self.games, random, settings.reward, seating, exploration=exploration
        )

        own = responds[played.games, played.seats]
        self.response.remember(played, own, random)
        self.mixture.remember(played.observations[~own], played.masks[~own], played.probs[~own], random)
        metrics = self.response.learn(random, done)
        # The first member is the mixture's own network, and steps on a gradient of mere noise can kill its units.
        if size > 1:
            metrics |= self.mixture.learn(random, done)
        return metrics | {"env_steps": played.env_steps, "response_return": played.returns[responds].mean()}

    def parts(self) -> dict[str, Any]:
        meta_game = {"population": self.population, "totals": self.totals, "counts": self.counts}
        return self.response.parts("response") | self.mixture.parts("mixture") | meta_game

    def load_state_dict(self, state: common.State) -> None:
        super().load_state_dict(state)
        self._members = []


def maximin(payoffs: np.ndarray) -> np.ndarray:
    """The row player's equilibrium strategy in a zero-sum game, by a linear program."""
    positive = payoffs - payoffs.min() + 1
    weights = optimize.linprog(np.ones(len(payoffs)), -positive.T, -np.ones(payoffs.shape[1])).x.clip(0)
    return weights / weights.sum()
