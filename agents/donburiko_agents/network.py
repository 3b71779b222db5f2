"""A trained policy that plays with NumPy alone, and its weights file."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.features import FEATURES_VERSION, NUM_FEATURES, expand
from donburiko_agents.policy import PolicyAgent, masked_softmax
from donburiko_agents.tensor_files import blame_file, check_format, check_version, digest, read_tensors, write_tensors
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.files import PathLike
from donburiko_env.observation import OBSERVATION_VERSION
from donburiko_env.rules import RulesLike, as_rules

FORMAT = "network"
VERSION = 1

Layer = tuple[np.ndarray, np.ndarray]  # an (outputs, inputs) weight and its bias


class Network(PolicyAgent):
    """Features, dense layers with ReLU between them, and a softmax over the legal actions.

    `training` is any JSON that says how the weights were made.
    """

    def __init__(
        self,
        layers: Sequence[Layer],
        rules: RulesLike = "standard",
        seed: int | None = 0,
        training: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(rules, seed)
        self.layers = [(np.array(weight, np.float32), np.array(bias, np.float32)) for weight, bias in layers]
        self.training = training or {}
        width = NUM_FEATURES
        for index, (weight, bias) in enumerate(self.layers):
            if bias.ndim != 1 or weight.shape != (len(bias), width):
                raise ValueError(f"layer {index} has shapes {weight.shape} and {bias.shape}, for {width} inputs")
            if not (np.isfinite(weight).all() and np.isfinite(bias).all()):
                raise ValueError(f"layer {index} holds NaN or infinity")
            width = len(bias)
        if width != NUM_ACTIONS:
            raise ValueError(f"the last layer has {width} outputs, not {NUM_ACTIONS}")

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = expand(self.rules, observations)
        for weight, bias in self.layers[:-1]:
            values = np.maximum(values @ weight.T + bias, 0)
        weight, bias = self.layers[-1]
        return masked_softmax(values @ weight.T + bias, masks)

    @property
    def sha256(self) -> str:
        """A hash of the weights, which a result can cite."""
        return digest(self._tensors())

    def _tensors(self) -> dict[str, np.ndarray]:
        return {
            f"layers.{index}.{part}": tensor
            for index, layer in enumerate(self.layers)
            for part, tensor in zip(("weight", "bias"), layer, strict=True)
        }

    def save(self, path: PathLike) -> None:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "observation_version": OBSERVATION_VERSION,
            "features_version": FEATURES_VERSION,
            "rules": self.rules.to_dict(),
            "training": self.training,
        }
        write_tensors(path, header, self._tensors())

    @classmethod
    def load(cls, path: PathLike, rules: RulesLike | None = None, seed: int | None = 0) -> "Network":
        """Read weights, to play under `rules`; by default, those that they were trained for."""
        return cls.from_tensors(path, *read_tensors(path), rules, seed)

    @classmethod
    def from_tensors(
        cls,
        path: PathLike,
        header: dict[str, Any],
        tensors: dict[str, np.ndarray],
        rules: RulesLike | None,
        seed: int | None,
    ) -> "Network":
        check_format(path, header, FORMAT, VERSION)
        check_version(path, header, "observation_version", OBSERVATION_VERSION)
        check_version(path, header, "features_version", FEATURES_VERSION)
        rules = None if rules is None else as_rules(rules)
        with blame_file(path):
            trained_for = as_rules(header["rules"])
            layers = [(tensors[f"layers.{n}.weight"], tensors[f"layers.{n}.bias"]) for n in range(len(tensors) // 2)]
            network = cls(layers, rules or trained_for, seed, header.get("training"))
        if network.rules != trained_for:
            warnings.warn(f"{path} was trained for other rules: {trained_for.differences(network.rules)}", stacklevel=2)
        return network
