"""`distill`: policy distillation (Rusu et al., 2016, arXiv:1511.06295), which fits a network to another agent's policy.

The teacher holds every seat. One seat in each game explores, and the network learns from the other seats, so that it
also learns the teacher's answers to moves that the teacher would never make.
"""

from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from donburiko_agents.base.policy import policy_of
from donburiko_agents.base.repeats import distinct
from donburiko_agents.registry import load, name_of
from donburiko_agents.settings import AgentSetting, Share
from donburiko_agents.training.baselines.base import Baseline, BaselineSettings, Count
from donburiko_agents.training.baselines.episodes import play_episodes
from donburiko_agents.training.baselines.model import Model, masked, scores
from donburiko_agents.training.learner import Metrics
from donburiko_agents.training.start import identity


class DistillSettings(BaselineSettings):
    """For `distill`.

    Attributes:
        teacher: an agent with a policy, or anything that `load` takes for one.
        exploration: the share of the exploring seat's moves that are made at random.
        batch_size: observations in each minibatch.
    """

    teacher: AgentSetting = "nash"
    rollout: Annotated[int, Field(ge=64, le=1 << 22)] = 65_536
    learning_rate: Share = 0.01
    weight_decay: Share = 0.01
    exploration: Share = 0.3
    batch_size: Count = 1024


class Distill(Baseline):
    name, Settings = "distill", DistillSettings
    settings: DistillSettings

    def set_up(self) -> None:
        self.teacher = load(self.settings.teacher, self.rules, self.seed)
        self.targets = policy_of(self.teacher, self.rules, name_of(self.settings.teacher), "distill")
        self.student = Model(self.rules, self.settings, self.device)
        self.policy = self.student.layers

    def learn(self, random: np.random.Generator) -> Metrics:
        settings, student, players = self.settings, self.student, self.rules.players
        explores = random.integers(players, size=(self.games, 1)) == np.arange(players)
        how = np.zeros(explores.shape, int), random, settings.exploration * explores
        played = play_episodes(self.rules, settings.reward, [self.targets], *how)
        kept, errors = np.flatnonzero(~explores[played.games, played.seats]), []
        # A repeated observation counts by a square root, to leave room for the rare ones that a best response seeks.
        first, which = distinct(played.observations[kept])
        weights = np.sqrt(np.bincount(which))
        for _ in range(-(-int(weights.sum()) // settings.batch_size)):
            some = random.choice(kept[first], settings.batch_size, p=weights / weights.sum())
            logits = scores(student.layers, student.features(played.observations[some]))
            log_probs = masked(logits, student.tensor(played.masks[some])).log_softmax(1)
            divergence = torch.nn.functional.kl_div(
                log_probs, student.tensor(played.probs[some]), reduction="batchmean"
            )
            errors.append(student.descend(divergence, self.done))
        return {"env_steps": played.env_steps} | ({"policy_loss": float(np.mean(errors))} if errors else {})

    def known_by_hash(self, config: dict[str, Any]) -> dict[str, Any]:
        return {"teacher": identity(self.teacher, config["teacher"])}

    def parts(self) -> dict[str, Any]:
        return self.student.parts("student")
