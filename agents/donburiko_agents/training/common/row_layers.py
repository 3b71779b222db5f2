"""The layers of a `RowNetwork` in torch, for every method that trains one."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import torch
from torch import nn

from donburiko_agents.networks.row_features import RowFeatures, joined
from donburiko_agents.networks.row_layout import COLUMNS
from donburiko_env.actions import NUM_ACTIONS

NEVER = -1e6  # a logit whose probability is exactly zero


def make_layers(sizes: Mapping[str, tuple[int, int]]) -> nn.ModuleDict:
    """Orthogonal, as in Stable-Baselines3. Scores and values start small, so that the first policy is near uniform."""
    layers = {name: nn.Linear(*shape) for name, shape in sizes.items()}
    for name, layer in layers.items():
        nn.init.orthogonal_(layer.weight, 0.01 if name == "score" else 0.1 if name.endswith("value") else 1.0)
        nn.init.zeros_(layer.bias)
    return nn.ModuleDict(layers)


def embed(layers: nn.ModuleDict, features: RowFeatures) -> tuple[torch.Tensor, torch.Tensor]:
    """A vector for each table, and one for each move."""
    table, rows, moves, move_rows, _ = features
    move = cast(nn.Linear, layers["move"])
    by_table = (*rows.shape[:2], move.out_features)
    rows = layers["row"](rows.flatten(0, 1)).relu_()
    table = layers["table"](torch.cat([table, rows.view(by_table).sum(1)], 1)).relu_()
    table = table + layers["think"](table).relu_()
    rows = layers["row_to_move"](rows).view(by_table) + (layers["table_to_row"](table) + move.bias)[:, None]
    # Moves are ten times as many as tables, so their layer is summed in place.
    return table, rows.flatten(0, 1).index_select(0, move_rows).addmm_(moves, move.weight.T).relu_()


def logits_of(layers: nn.ModuleDict, features: RowFeatures, moves: torch.Tensor) -> torch.Tensor:
    """(n, actions), unmasked, from the moves' vectors."""
    return by_action(features, layers["score"](layers["weigh"](moves).relu_()))


def log_probs_of(layers: nn.ModuleDict, features: RowFeatures, masks: torch.Tensor) -> torch.Tensor:
    """(n, actions): the whole way from the features to the policy."""
    _, moves = embed(layers, features)
    return masked(logits_of(layers, features, moves), masks).log_softmax(1)


def values_of(layers: nn.ModuleDict, tables: torch.Tensor) -> torch.Tensor:
    """(n,), from the tables' vectors, for layers that have a `critic` and a `value`."""
    return layers["value"](layers["critic"](tables).relu_())[:, 0]


def masked(logits: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """The same logits, with `NEVER` for each illegal action."""
    return torch.where(masks.bool(), logits, NEVER)


def entropy_of(log_probs: torch.Tensor) -> torch.Tensor:
    """The mean entropy, in nats, of (n, actions) log probabilities that were `masked`."""
    return -(log_probs.softmax(1) * log_probs).sum(1).mean()


def by_action(features: RowFeatures, scores: torch.Tensor) -> torch.Tensor:
    """(n, actions), from each move's scores face up and face down."""
    spread = scores.new_zeros(len(features.table) * COLUMNS).scatter_(0, features.columns.ravel(), scores.ravel())
    return spread.view(-1, COLUMNS)[:, :NUM_ACTIONS]


def as_tensor(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """An array on the device, with any floats as float32."""
    return torch.as_tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=device)


def as_tensors(parts: Sequence[RowFeatures], device: torch.device) -> RowFeatures:
    """Several batches' features as one."""
    return RowFeatures(*(torch.from_numpy(array).to(device) for array in joined(parts)))


def arrays_of(layers: nn.Module) -> dict[str, np.ndarray]:
    """The weights as a `RowNetwork` takes them."""
    tensors = layers.state_dict().items()
    return {name: (one.float() if one.dtype == torch.bfloat16 else one).cpu().numpy() for name, one in tensors}
