"""A `RowNetwork` that learns."""

from typing import Any

import numpy as np
import torch
from torch import nn

from donburiko_agents.networks.row_features import RowFeatures, describe
from donburiko_agents.networks.row_network import RowNetwork, layer_sizes
from donburiko_agents.settings import NetworkSettings
from donburiko_agents.training.common.optimizer import MOMENTUM, MuonWithAdam, descend
from donburiko_agents.training.common.row_layers import (
    arrays_of,
    as_tensor,
    as_tensors,
    embed,
    logits_of,
    make_layers,
    masked,
    values_of,
)
from donburiko_env.rules import Rules


class RowModel:
    """The row network's `layers` in torch, with their optimiser. A score may stand for a logit, a value or a regret.

    `momentum` is Muon's. `heads` are further modules that learn with the layers, such as a `Critic`.
    """

    def __init__(
        self,
        rules: Rules,
        settings: NetworkSettings,
        device: torch.device,
        momentum: float = MOMENTUM,
        **heads: nn.Module,
    ) -> None:
        self.rules = rules
        self.settings = settings
        self.device = device
        self.layers = make_layers(layer_sizes(settings.width))
        self.layers.update(heads)
        self.layers.to(device)
        self.optimizer = MuonWithAdam(self.layers.parameters(), settings.learning_rate, settings.weight_decay, momentum)

    def features(self, observations: np.ndarray) -> RowFeatures:
        """The layers' inputs, for observations that the engine gave."""
        return as_tensors([describe(self.rules, observations)], self.device)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        """The array on the model's device."""
        return as_tensor(array, self.device)

    def scores(self, observations: np.ndarray) -> torch.Tensor:
        """(n, actions), unmasked."""
        features = self.features(observations)
        _, moves = embed(self.layers, features)
        return logits_of(self.layers, features, moves)

    def log_probs(self, observations: np.ndarray, masks: np.ndarray) -> torch.Tensor:
        """(n, actions): the log softmax of the legal actions' scores."""
        return masked(self.scores(observations), self.tensor(masks)).log_softmax(1)

    def network(self) -> RowNetwork:
        """A copy that plays the softmax of the scores. Its `probabilities` is a policy for `self_play`."""
        return RowNetwork(arrays_of(self.layers), self.rules)

    def descend(self, loss: torch.Tensor, done: float) -> float:
        """One gradient step, at the learning rate that is left once the part `done` is over. Returns the loss."""
        return descend(self.optimizer, loss, self.settings.learning_rate * (1 - done))

    def parts(self, name: str) -> dict[str, Any]:
        """For `pack` and `unpack`, under names that start with this one."""
        return {name: self.layers, f"{name}_optimizer": self.optimizer}


class RowActorCritic(RowModel):
    """A `RowModel` that also values each observation for its mover. Unlike `Critic`, it sees no hidden card."""

    def __init__(
        self, rules: Rules, settings: NetworkSettings, device: torch.device, momentum: float = MOMENTUM
    ) -> None:
        heads = make_layers({"critic": (2 * settings.width, settings.width), "value": (settings.width, 1)})
        super().__init__(rules, settings, device, momentum, **heads)

    def logits_and_values(self, observations: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """(n, actions) unmasked logits, and (n,) values."""
        features = self.features(observations)
        tables, moves = embed(self.layers, features)
        return logits_of(self.layers, features, moves), values_of(self.layers, tables)

    def evaluate(self, observations: np.ndarray, masks: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """(n, actions) log probabilities, and (n,) values."""
        logits, values = self.logits_and_values(observations)
        return masked(logits, self.tensor(masks)).log_softmax(1), values
