"""Networks that learn an average, from a reservoir of samples."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from donburiko_agents.training.common.base_learner import BufferSettings
from donburiko_agents.training.common.buffers import ReservoirBuffer
from donburiko_agents.training.common.row_layers import entropy_of, masked
from donburiko_agents.training.common.row_model import RowModel
from donburiko_agents.training.learner import Metrics
from donburiko_env.rules import Rules


class ReservoirModel(RowModel, ABC):
    """It fits a target for each action of the samples in its reservoir. A subclass says how errors are measured."""

    settings: BufferSettings

    def __init__(self, rules: Rules, settings: BufferSettings, device: torch.device) -> None:
        super().__init__(rules, settings, device)
        self.reservoir = ReservoirBuffer(settings.capacity)

    def remember(
        self,
        observations: np.ndarray,
        masks: np.ndarray,
        targets: np.ndarray,
        random: np.random.Generator,
        weight: float = 1.0,
    ) -> None:
        """Add samples with (n, actions) `targets`, each of which counts for `weight` in the loss."""
        self.reservoir.add(
            random,
            observations=observations,
            masks=masks.astype(np.bool_),
            targets=targets.astype(np.float16),
            weights=np.full(len(masks), weight, np.float32),
        )

    def learn(self, random: np.random.Generator, done: float) -> Metrics:
        """A gradient step for each of the settings' `batches`."""
        metrics: Metrics = {}
        for _ in range(self.settings.batches if len(self.reservoir) else 0):
            drawn = self.reservoir.sample(random, self.settings.batch_size)
            scores = self.scores(drawn["observations"])
            errors, metrics = self.errors(scores, self.tensor(drawn["masks"]), self.tensor(drawn["targets"]))
            weights = self.tensor(drawn["weights"])
            self.descend((weights * errors).sum() / weights.sum(), done)
        return metrics

    @abstractmethod
    def errors(self, scores: torch.Tensor, masks: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, Metrics]:
        """Each sample's loss, and figures for the log."""

    def parts(self, name: str) -> dict[str, Any]:
        return super().parts(name) | {f"{name}_reservoir": self.reservoir}


class AveragePolicy(ReservoirModel):
    """Many policies as one, by cross-entropy.

    A policy leaves samples where its own moves lead, so the best fit weighs the policies by their reach. That makes it
    equivalent to drawing one of them before the round (Kuhn's theorem).
    """

    def errors(self, scores: torch.Tensor, masks: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, Metrics]:
        log_probs = masked(scores, masks).log_softmax(1)
        errors = -(targets * log_probs).sum(1)
        return errors, {"policy_loss": errors.mean().item(), "entropy": entropy_of(log_probs.detach()).item()}
