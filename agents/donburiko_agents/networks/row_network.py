"""`RowNetwork`: what self-play trains, played without torch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from donburiko_agents.networks.lookahead import NUM_LOOKAHEAD, look_ahead
from donburiko_agents.networks.network import Layer, TrainedAgent
from donburiko_agents.networks.row_features import RowFeatures, describe
from donburiko_agents.networks.row_layout import COLUMNS, FEATURES_VERSION, SIZES
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.jit import Array, copy_into, entry_point, kernel
from donburiko_env.jit.dense import aligned_zeros, dense
from donburiko_env.rules import MAX_ROWS, Rules, RulesLike

_AT_ONCE = 256  # observations; the features of more would not fit the processor's cache
_BUFFERS = 5  # of `_forward`, beside two for each row


def layer_sizes(width: int, move_features: int = SIZES["move"]) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs."""
    return {
        "row": (SIZES["row"], width),
        "table": (SIZES["table"] + width, 2 * width),
        "think": (2 * width, 2 * width),
        "table_to_row": (2 * width, width),
        "row_to_move": (width, width),
        "move": (move_features, width),
        "weigh": (width, width // 2),
        "score": (width // 2, 2),  # face up and face down
    }


class RowNetwork(TrainedAgent):
    """One set of weights reads every row, and one scores every move, so what is learnt of one serves for all.

    `weights` has a `NAME.weight` and a `NAME.bias` for each layer. Any others, such as a critic's, are only kept.
    """

    FORMAT, VERSION, FEATURES_VERSION = "row_network", 1, FEATURES_VERSION
    MOVE_FEATURES = SIZES["move"]
    describe = staticmethod(describe)
    _packed: tuple[tuple[np.ndarray, ...], dict[str, np.ndarray]] | None = None  # the layers, and views of them

    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        rules: RulesLike = "standard",
        seed: int | None = 0,
        training: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(rules, seed, training)
        self.weights = {name: np.array(tensor, np.float32) for name, tensor in weights.items()}
        self.width = self.weights["row.bias"].size
        for name, (inputs, outputs) in layer_sizes(self.width, self.MOVE_FEATURES).items():
            shapes = self.weights[f"{name}.weight"].shape, self.weights[f"{name}.bias"].shape
            if shapes != ((outputs, inputs), (outputs,)):
                raise ValueError(f"layer {name} has shapes {shapes}, for {inputs} inputs and {outputs} outputs")
        self._check_weights()

    def tensors(self) -> dict[str, np.ndarray]:
        return self.weights

    def _last_layer(self) -> Layer:
        return self.weights["score.weight"], self.weights["score.bias"]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probs = np.empty(masks.shape)
        for start in range(0, len(masks), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            probs[some] = self.from_features(self.describe(self.rules, observations[some]), masks[some])
        return probs

    def from_features(self, features: RowFeatures, masks: np.ndarray) -> np.ndarray:
        probs = np.zeros(masks.shape)
        scratch = aligned_zeros(_BUFFERS + 2 * MAX_ROWS, SIZES["table"] + 2 * self.width)
        _forward(features, self._layers(), self.width, np.require(masks, np.int8, ["C", "W"]), scratch, probs)
        return probs

    def _layers(self) -> tuple[np.ndarray, ...]:
        """Each layer as `dense` reads it, with its bias as a last row. `weights` are views, so edits to them count."""
        if not self._packed or any(self.weights[name] is not view for name, view in self._packed[1].items()):
            layers, views = [], dict[str, np.ndarray]()
            for name, (inputs, outputs) in layer_sizes(self.width, self.MOVE_FEATURES).items():
                layer = aligned_zeros(inputs + 1, outputs)
                layers.append(layer)
                views |= {f"{name}.weight": layer[:-1, :outputs].T, f"{name}.bias": layer[-1, :outputs]}
            for name, view in views.items():
                view[...] = self.weights[name]
            self.weights.update(views)
            self._packed = tuple(layers), views
        return self._packed[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_packed": None}  # a copy's weights are views no longer


class LookaheadNetwork(RowNetwork):
    """A `RowNetwork` that is also shown what a short search makes of each move. It is what `mmd` trains."""

    FORMAT, MOVE_FEATURES = "lookahead_network", SIZES["move"] + NUM_LOOKAHEAD

    @staticmethod
    def describe(rules: Rules, observations: np.ndarray) -> RowFeatures:
        features = describe(rules, observations)
        return features._replace(moves=np.hstack([features.moves, look_ahead(rules, observations, features)]))


@entry_point
def _forward(features: RowFeatures, layers: tuple, width: int, masks: Array, scratch: Array, probs: Array) -> None:
    """The same sums as `row_layers.embed` and `logits_of`, one observation at a time, and then the masked softmax."""
    tables, rows, moves, move_rows, columns = features
    row, table, think, table_to_row, row_to_move, move, weigh, score = layers
    given, pooled, first, second, last = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    by_row, listed = scratch[_BUFFERS:], 0
    for index in range(len(masks)):
        copy_into(pooled[: tables.shape[1]], tables[index])
        sums = pooled[tables.shape[1] : tables.shape[1] + width]
        sums[:] = 0
        for place in range(rows.shape[1]):
            copy_into(given[: rows.shape[2]], rows[index, place])
            dense(given, row[:-1], row[-1], True, by_row[place])
            _add(sums, by_row[place])
        dense(pooled, table[:-1], table[-1], True, first)
        dense(first, think[:-1], think[-1], True, second)
        _add(first[: 2 * width], second)
        dense(first, table_to_row[:-1], table_to_row[-1], False, second)
        _add(second[:width], row_to_move[-1])
        _add(second[:width], move[-1])
        for place in range(rows.shape[1]):
            dense(by_row[place], row_to_move[:-1], second, False, by_row[MAX_ROWS + place])
        while listed < len(moves) and move_rows[listed] < (index + 1) * rows.shape[1]:
            copy_into(given[: moves.shape[1]], moves[listed])
            dense(given, move[:-1], by_row[MAX_ROWS + move_rows[listed] - index * rows.shape[1]], True, first)
            dense(first, weigh[:-1], weigh[-1], True, second)
            dense(second, score[:-1], score[-1], False, last)
            for face in range(2):
                if columns[listed, face] - index * COLUMNS < NUM_ACTIONS:
                    probs[index, columns[listed, face] - index * COLUMNS] = last[face]
            listed += 1
        _softmax(probs[index], masks[index])


@kernel
def _add(sums: Array, more: Array) -> None:
    for unit in range(len(sums)):
        sums[unit] += more[unit]


@kernel
def _softmax(logits: Array, mask: Array) -> None:
    """In place."""
    most, total = -np.inf, 0.0
    for action in range(NUM_ACTIONS):
        most = max(most, logits[action] if mask[action] else -np.inf)
    for action in range(NUM_ACTIONS):
        logits[action] = np.exp(logits[action] - most) if mask[action] else 0.0
        total += logits[action]
    for action in range(NUM_ACTIONS):
        logits[action] *= 1 / total
