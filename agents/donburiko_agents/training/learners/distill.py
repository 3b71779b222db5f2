"""`distill`: policy distillation (Rusu et al., 2016, arXiv:1511.06295), which fits a network to another agent's policy.

The teacher holds every seat. One seat in each game explores, and the network learns from the other seats, so that it
also learns the teacher's answers to moves that the teacher would never make.
"""

import math
from typing import Any

import numpy as np
import torch

from donburiko_agents import enter
from donburiko_agents.training import common


class DistillSettings(common.BaseSettings):
    """For `distill`.

    Attributes:
        teacher: an agent with a policy, or anything that `load` takes for one.
        exploration: the share of the exploring seat's moves that are made at random.
        batch_size: observations in each minibatch.
    """

    teacher: common.AgentSetting = "nash"
    rollout: common.Rollout = 65_536
    learning_rate: common.Share = 0.01
    weight_decay: common.Share = 0.01
    exploration: common.Share = 0.3
    batch_size: common.Count = 1024


class Distill(common.BaseLearner):
    Settings = DistillSettings
    settings: DistillSettings

    def set_up(self) -> None:
        teacher = enter(self.settings.teacher, self.rules, self.seed)
        self.targets = common.policy_of(teacher.agent, self.rules, teacher.name, "distill")
        self.student = common.RowModel(self.rules, self.settings, self.device)
        self.policy = self.student.layers

    def learn(self, random: np.random.Generator) -> common.Metrics:
        settings = self.settings
        student = self.student
        explores = random.integers(self.rules.players, size=(self.games, 1)) == np.arange(self.rules.players)
        exploration = settings.exploration * explores
        played = common.self_play(
            self.rules, [self.targets], self.games, random, settings.reward, exploration=exploration
        )
        kept = np.flatnonzero(~explores[played.games, played.seats])

        # A repeated observation counts by a square root, to leave room for the rare ones that a best response seeks.
        first, which = common.distinct(played.observations[kept])
        weights = np.sqrt(np.bincount(which))
        losses = []
        for _ in range(math.ceil(int(weights.sum()) / settings.batch_size)):
            rows = random.choice(kept[first], settings.batch_size, p=weights / weights.sum())
            log_probs = student.log_probs(played.observations[rows], played.masks[rows])
            targets = student.tensor(played.probs[rows])
            divergence = torch.nn.functional.kl_div(log_probs, targets, reduction="batchmean")
            losses.append(student.descend(divergence, self.done))
        return {"env_steps": played.env_steps} | ({"policy_loss": float(np.mean(losses))} if losses else {})

    def parts(self) -> dict[str, Any]:
        return self.student.parts("student")
