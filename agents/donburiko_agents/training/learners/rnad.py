"""`rnad`: regularised Nash dynamics, as in DeepNash (Perolat et al., 2022, arXiv:2206.15378), for two players.

A seat pays its opponent for straying from a regularisation policy. Neural replicator dynamics (NeuRD) seeks the
equilibrium of that game, which then becomes the next regularisation policy. The agent is the target network, a moving
average of the weights.

It departs from the paper in four ways. Each update learns once from games of the latest weights, with some moves made
at random, which V-trace corrects for. A move's penalty enters the returns as its mean over the policy. The settings
suit a run of minutes. And there is no fine-tuning, in which the paper drops the moves that have small probabilities.
"""

import copy
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import Field

from donburiko_agents.training import common
from donburiko_env import fields
from donburiko_env.jit import Array, entry_point

_STEPS_FOR_ONE_ITERATION = 250_000


class RNaDSettings(common.BaseSettings):
    """For `rnad`. `regularisation` and `advantage_clip` are in wins, or in sixes of points.

    Attributes:
        iterations: how many regularisation policies follow each other, each for an equal part of the steps. By default
            they are the square root of the steps over 250,000, which is 4 in 5,000,000 steps, and at least 2.
        regularisation: η, the weight of the log ratio of the policy to the regularisation policy.
        logit_threshold: β. NeuRD moves no logit further than this from the mean of the legal ones.
        advantage_clip: the largest advantage that NeuRD follows. A sampled one is divided by its action's probability,
            so a low limit would mute the rare actions.
        exploration: the share of moves that are made at random. It bounds that division, whose noise would otherwise
            swamp batches of this size. At 0 the games are the policy's own, as in the paper.
        trace_decay: λ, or how far a return looks ahead before it trusts the values.
        target_rate: each update moves the target network this part of the way to the latest weights. The first
            updates move it further, so that a short run forgets its untrained weights.
        momentum: of Muon.
    """

    rollout: common.Rollout = 512
    learning_rate: common.Share = 0.02
    iterations: Annotated[int, Field(ge=1, le=10_000)] | None = None
    regularisation: common.Weight = 0.05
    logit_threshold: Annotated[float, Field(gt=0, le=20)] = 3.0
    advantage_clip: Annotated[float, Field(gt=0)] = 10_000.0
    exploration: common.Share = 0.5
    trace_decay: common.Share = 0.7
    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.007
    momentum: common.Momentum = 0.7


class RNaD(common.BaseLearner):
    Settings = RNaDSettings
    two_players_only = True
    settings: RNaDSettings

    def set_up(self) -> None:
        settings = self.settings
        self.iterations = settings.iterations or common.fitted_iterations(settings.steps, _STEPS_FOR_ONE_ITERATION)
        self.model = common.RowActorCritic(self.rules, settings, self.device, settings.momentum)
        self.target = copy.deepcopy(self.model.layers)
        self.newer = copy.deepcopy(self.model.layers)  # the last two regularisation policies
        self.older = copy.deepcopy(self.model.layers)
        self.policy = self.target
        self.iteration = np.zeros(1, np.int64)

    def learn(self, random: np.random.Generator) -> common.Metrics:
        iteration, part = divmod(self.done * self.iterations, 1)
        if iteration > self.iteration[0]:
            self.older.load_state_dict(self.newer.state_dict())
            self.newer.load_state_dict(self.target.state_dict())
            self.iteration[0] = iteration
        policies = [self.model.network().probabilities]
        exploration = self.settings.exploration
        played = common.self_play(
            self.rules, policies, self.games, random, self.settings.reward, exploration=exploration
        )
        if not len(played.games):
            return {"env_steps": played.env_steps}
        loss, metrics = self._loss(played, min(2 * part, 1.0))
        self.model.descend(loss, self.done)
        early_rate = 3 / (3 + self.updates)
        common.update_average(self.target, self.model.layers, max(self.settings.target_rate, early_rate))
        return metrics | {"env_steps": played.env_steps}

    def _loss(self, played: common.Experience, blend: float) -> tuple[torch.Tensor, common.Metrics]:
        """`blend` is how far the regularisation policy has turned from the older into the newer."""
        settings = self.settings
        model = self.model
        features = model.features(played.observations)
        masks = model.tensor(played.masks)
        tables, moves = common.embed(model.layers, features)
        logits = common.logits_of(model.layers, features, moves)
        values = common.values_of(model.layers, tables)

        with torch.no_grad():
            log_probs = common.masked(logits, masks).log_softmax(1)
            probs = log_probs.softmax(1)
            anchor = common.log_probs_of(self.newer, features, masks)
            if blend < 1:
                anchor = common.log_probs_of(self.older, features, masks).lerp(anchor, blend)
            penalties = settings.regularisation * (log_probs - anchor) * masks
            paid = (probs * penalties).sum(1)
            target_tables, _ = common.embed(self.target, features)
            estimates = common.values_of(self.target, target_tables)
            returns = v_trace(played, paid.cpu().numpy(), estimates.cpu().numpy(), settings.trace_decay)
            errors = model.tensor(played.ratios) * (model.tensor(returns) - estimates)
            advantages = common.sampled_advantages(probs, penalties, model.tensor(played.actions), errors)
            clipped = advantages.clamp(-settings.advantage_clip, settings.advantage_clip)
            weights = model.tensor(opponent_ratios(played))

        value_loss = (weights * (values - (estimates + errors - paid)).square()).mean()
        policy_loss = common.neurd_loss(logits, masks, clipped * weights[:, None], settings.logit_threshold)
        return value_loss + policy_loss, {
            "value_loss": value_loss.item(),
            "entropy": common.entropy_of(log_probs).item(),
        }

    def parts(self) -> dict[str, Any]:
        slow = {"target": self.target, "newer": self.newer, "older": self.older, "iteration": self.iteration}
        return self.model.parts("policy") | slow


class _Moves(NamedTuple):
    """What the kernels read of an `Experience`."""

    games: Array
    seats: Array
    rewards: Array
    ratios: Array


def _moves_of(played: common.Experience) -> _Moves:
    return _Moves(played.games, played.seats, played.rewards, played.ratios)


def v_trace(played: common.Experience, paid: np.ndarray, values: np.ndarray, trace: float) -> np.ndarray:
    """Each decision's return in the regularised game, after the penalty that it `paid` to the opponent.

    A seat trusts only the `values` of its own decisions. Later moves of both seats count by their importance ratios.
    """
    returns = np.empty(len(paid))
    later = np.zeros(played.returns.shape)
    later_ratios = np.ones(played.returns.shape)
    _v_trace(_moves_of(played), paid, values, trace, later, later_ratios, returns)
    return returns


@entry_point
def _v_trace(
    moves: _Moves, paid: Array, values: Array, trace: float, later: Array, later_ratios: Array, returns: Array
) -> None:
    games, seats, rewards, ratios = moves
    for move in range(len(games) - 1, -1, -1):
        game = games[move]
        seat = seats[move]
        error = later_ratios[game, seat] * (rewards[move] + later[game, seat] - values[move])
        returns[move] = values[move] + error
        later[game, seat] = values[move] + trace * (ratios[move] * error - paid[move])
        later_ratios[game, seat] = 1
        later[game, 1 - seat] += paid[move]
        later_ratios[game, 1 - seat] *= ratios[move]


def opponent_ratios(played: common.Experience) -> np.ndarray:
    """For each decision, the product of the opponent's importance ratios so far in the round.

    Without these weights, a seat would learn to read cards that were hidden at random.
    """
    rounds = fields(played.observations)["round"].astype(np.int64)
    weights = np.empty(len(rounds))
    products = np.ones((len(played.returns), rounds.max() + 1, 2))
    _opponent_ratios(_moves_of(played), rounds, products, weights)
    return weights


@entry_point
def _opponent_ratios(moves: _Moves, rounds: Array, products: Array, weights: Array) -> None:
    games, seats, _, ratios = moves
    for move in range(len(games)):
        weights[move] = products[games[move], rounds[move], seats[move]]
        products[games[move], rounds[move], 1 - seats[move]] *= ratios[move]
