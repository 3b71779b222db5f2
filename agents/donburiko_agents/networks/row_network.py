"""`RowNetwork`: what self-play trains, played with NumPy alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from donburiko_agents.base.policy import masked_softmax
from donburiko_agents.networks.network import Layer, TrainedAgent
from donburiko_agents.networks.row_features import describe
from donburiko_agents.networks.row_layout import COLUMNS, FEATURES_VERSION, SIZES
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.rules import RulesLike

_AT_ONCE = 512  # observations; the layers of more would not fit the processor's cache


def layer_sizes(width: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs."""
    return {
        "row": (SIZES["row"], width),
        "table": (SIZES["table"] + width, 2 * width),
        "think": (2 * width, 2 * width),
        "table_to_row": (2 * width, width),
        "row_to_move": (width, width),
        "move": (SIZES["move"], width),
        "weigh": (width, width // 2),
        "score": (width // 2, 2),  # face up and face down
    }


class RowNetwork(TrainedAgent):
    """One set of weights reads every row, and one scores every move, so what is learnt of one serves for all.

    `weights` has a `NAME.weight` and a `NAME.bias` for each layer. Any others, such as a critic's, are only kept.
    """

    FORMAT, VERSION, FEATURES_VERSION = "row_network", 1, FEATURES_VERSION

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
        for name, (inputs, outputs) in layer_sizes(self.width).items():
            shapes = self.weights[f"{name}.weight"].shape, self.weights[f"{name}.bias"].shape
            if shapes != ((outputs, inputs), (outputs,)):
                raise ValueError(f"layer {name} has shapes {shapes}, for {inputs} inputs and {outputs} outputs")
        for name, tensor in self.weights.items():
            if not np.isfinite(tensor).all():
                raise ValueError(f"{name} holds NaN or infinity")

    @classmethod
    def _weights_in(cls, tensors: dict[str, np.ndarray]) -> Any:
        return tensors

    def tensors(self) -> dict[str, np.ndarray]:
        return self.weights

    def _last_layer(self) -> Layer:
        return self.weights["score.weight"], self.weights["score.bias"]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probs, choices = masks.astype(np.float64), np.flatnonzero(np.count_nonzero(masks, axis=1) > 1)
        for start in range(0, len(choices), _AT_ONCE):
            some = choices[start : start + _AT_ONCE]
            probs[some] = masked_softmax(self._logits(observations[some]), masks[some])
        return probs

    def _logits(self, observations: np.ndarray) -> np.ndarray:
        table, rows, moves, move_rows, columns = describe(self.rules, observations)
        count, dense = len(observations), self._dense
        rows = _relu(dense("row", rows.reshape(-1, SIZES["row"])))
        table = _relu(dense("table", np.hstack([table, rows.reshape(count, -1, self.width).sum(axis=1)])))
        table += _relu(dense("think", table))
        rows = dense("row_to_move", rows) + dense("table_to_row", table).repeat(self.rules.rows, axis=0)
        moves = _relu(dense("weigh", _relu(dense("move", moves) + rows[move_rows])))
        logits = np.zeros((count, COLUMNS), np.float32)
        logits.put(columns, dense("score", moves))
        return logits[:, :NUM_ACTIONS]

    def _dense(self, name: str, inputs: np.ndarray) -> np.ndarray:
        outputs = inputs @ self.weights[f"{name}.weight"].T
        outputs += self.weights[f"{name}.bias"]
        return outputs


def _relu(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, 0, out=values)
