"""`rnad`: regularised Nash dynamics, as in DeepNash (Perolat et al., 2022, arXiv:2206.15378), for two players.

A seat pays its opponent for straying from a regularisation policy. Neural replicator dynamics (NeuRD) seeks the
equilibrium of that game, which then becomes the next regularisation policy. The agent is the target network, a moving
average of the weights.

It departs from the paper in four ways. Each update learns once from games of the latest weights, so the importance
ratios of V-trace are all 1. A move's penalty enters the returns as its mean over the policy. The settings suit a run of
minutes. And there is no fine-tuning, in which the paper drops the moves that have small probabilities.
"""

import copy
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from donburiko_agents.training.common import (
    BaseLearner,
    BaseSettings,
    Experience,
    Metrics,
    RowActorCritic,
    Share,
    Weight,
    embed,
    entropy_of,
    log_probs_of,
    logits_of,
    masked,
    self_play,
    update_average,
    values_of,
)
from donburiko_env.jit import Array, entry_point


class RNaDSettings(BaseSettings):
    """For `rnad`. `regularisation` and `advantage_clip` are in wins, or in sixes of points.

    Attributes:
        iterations: how many regularisation policies follow each other, each for an equal part of the steps.
        regularisation: η, the weight of the log ratio of the policy to the regularisation policy.
        logit_threshold: β. NeuRD moves no logit further than this from the mean of the legal ones.
        advantage_clip: the largest advantage that NeuRD follows. A sampled one is divided by its action's probability,
            so a low limit would mute the rare actions.
        trace_decay: λ, or how far a return looks ahead before it trusts the values.
        target_rate: each update moves the target network this part of the way to the latest weights.
    """

    rollout: Annotated[int, Field(ge=64, le=1 << 22)] = 2048
    iterations: Annotated[int, Field(ge=1, le=10_000)] = 5
    regularisation: Weight = 0.08
    logit_threshold: Annotated[float, Field(gt=0, le=20)] = 4.0
    advantage_clip: Annotated[float, Field(gt=0)] = 10_000.0
    trace_decay: Share = 1.0
    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.1


class RNaD(BaseLearner):
    Settings = RNaDSettings
    two_players_only = True
    settings: RNaDSettings

    def set_up(self) -> None:
        self.model = RowActorCritic(self.rules, self.settings, self.device)
        self.target = copy.deepcopy(self.model.layers)
        self.newer = copy.deepcopy(self.model.layers)  # the last two regularisation policies
        self.older = copy.deepcopy(self.model.layers)
        self.policy = self.target
        self.iteration = np.zeros(1, np.int64)

    def learn(self, random: np.random.Generator) -> Metrics:
        iteration, part = divmod(self.done * self.settings.iterations, 1)
        if iteration > self.iteration[0]:
            self.older.load_state_dict(self.newer.state_dict())
            self.newer.load_state_dict(self.target.state_dict())
            self.iteration[0] = iteration
        played = self_play(self.rules, [self.model.network().probabilities], self.games, random, self.settings.reward)
        if not len(played.games):
            return {"env_steps": played.env_steps}
        loss, metrics = self._loss(played, min(2 * part, 1.0))
        self.model.descend(loss, self.done)
        update_average(self.target, self.model.layers, self.settings.target_rate)
        return metrics | {"env_steps": played.env_steps}

    def _loss(self, played: Experience, blend: float) -> tuple[torch.Tensor, Metrics]:
        """`blend` is how far the regularisation policy has turned from the older into the newer."""
        settings = self.settings
        model = self.model
        features = model.features(played.observations)
        masks = model.tensor(played.masks)
        tables, moves = embed(model.layers, features)
        logits = logits_of(model.layers, features, moves)
        values = values_of(model.layers, tables)

        with torch.no_grad():
            log_probs = masked(logits, masks).log_softmax(1)
            probs = log_probs.softmax(1)
            anchor = log_probs_of(self.newer, features, masks)
            if blend < 1:
                anchor = log_probs_of(self.older, features, masks).lerp(anchor, blend)
            penalties = settings.regularisation * (log_probs - anchor) * masks
            paid = (probs * penalties).sum(1)
            target_tables, _ = embed(self.target, features)
            estimates = values_of(self.target, target_tables)
            returns = model.tensor(self._returns(played, paid.cpu().numpy(), estimates.cpu().numpy()))
            advantages = sampled_advantages(probs, penalties, model.tensor(played.actions), returns - estimates)
            clipped = advantages.clamp(-settings.advantage_clip, settings.advantage_clip)

        value_loss = (values - (returns - paid)).square().mean()
        metrics = {"value_loss": value_loss.item(), "entropy": entropy_of(log_probs).item()}
        return value_loss + neurd_loss(logits, masks, clipped, settings.logit_threshold), metrics

    def _returns(self, played: Experience, paid: np.ndarray, values: np.ndarray) -> np.ndarray:
        returns = np.empty(len(paid))
        later = np.zeros(played.returns.shape)
        v_trace(played.games, played.seats, played.rewards, paid, values, self.settings.trace_decay, later, returns)
        return returns

    def parts(self) -> dict[str, Any]:
        slow = {"target": self.target, "newer": self.newer, "older": self.older, "iteration": self.iteration}
        return self.model.parts("policy") | slow


@entry_point
def v_trace(
    games: Array, seats: Array, rewards: Array, paid: Array, values: Array, trace: float, later: Array, after: Array
) -> None:
    """Write each decision's return in the regularised game, `after` the penalty that it `paid` to the opponent.

    A seat trusts only the values of its own decisions. `later` is (games, 2) zeros, for working space.
    """
    for move in range(len(games) - 1, -1, -1):
        game = games[move]
        seat = seats[move]
        after[move] = rewards[move] + later[game, seat]
        later[game, seat] = (1 - trace) * values[move] + trace * (after[move] - paid[move])
        later[game, 1 - seat] += paid[move]


def sampled_advantages(
    probs: torch.Tensor, penalties: torch.Tensor, actions: torch.Tensor, errors: torch.Tensor
) -> torch.Tensor:
    """Unbiased for every action, from the return less the value, `errors`, of the one that was drawn."""
    made = actions[:, None]
    values = (-penalties).scatter_add(1, made, errors[:, None] / probs.gather(1, made))
    return values - (probs * values).sum(1, keepdim=True)


def neurd_loss(logits: torch.Tensor, masks: torch.Tensor, advantages: torch.Tensor, threshold: float) -> torch.Tensor:
    """Its gradient moves each logit by its advantage, however rare the action, up to `threshold` from the mean."""
    centred = logits - (logits * masks).sum(1, keepdim=True) / masks.sum(1, keepdim=True)
    may_move = masks & (centred.detach() * advantages.sign() < threshold)
    return -(centred * advantages * may_move).sum(1).mean()
