"""The weights file of a trained agent, and `Network`, the plainest such agent."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from donburiko_agents.base.policy import OtherRulesWarning, PolicyAgent, masked_softmax
from donburiko_agents.networks.features import FEATURES_VERSION, NUM_FEATURES, expand
from donburiko_agents.results import tensor_files
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.core.observation import OBSERVATION_VERSION
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils import PathLike

_SHARPNESS = 1000

Layer = tuple[np.ndarray, np.ndarray]  # an (outputs, inputs) weight and its bias


class TrainedAgent(PolicyAgent):
    """An agent made of weights, whose class takes them first. `training` is any JSON that says how they were made."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]
    FEATURES_VERSION: ClassVar[int]

    def __init__(self, rules: RulesLike, seed: int | None, training: dict[str, Any] | None) -> None:
        super().__init__(rules, seed)
        self.training = training or {}

    @abstractmethod
    def tensors(self) -> dict[str, np.ndarray]:
        """The weights, by their names in a file."""

    @classmethod
    def _weights_in(cls, tensors: dict[str, np.ndarray]) -> Any:
        """The reverse of `tensors`."""
        return tensors

    @abstractmethod
    def _last_layer(self) -> Layer: ...

    def _check_weights(self) -> None:
        for name, tensor in self.tensors().items():
            if not np.isfinite(tensor).all():
                raise ValueError(f"{name} holds NaN or infinity")

    def sharpened(self) -> Self:
        """A copy that all but always makes its likeliest move: a better response to a fixed agent, but readable."""
        sharp = copy.deepcopy(self)
        for tensor in sharp._last_layer():
            tensor *= _SHARPNESS
        return sharp

    @property
    def sha256(self) -> str:
        """A hash of the weights, which a result can cite."""
        return tensor_files.digest(self.tensors())

    def save(self, path: PathLike) -> None:
        header = {
            "format": self.FORMAT,
            "version": self.VERSION,
            "observation_version": OBSERVATION_VERSION,
            "features_version": self.FEATURES_VERSION,
            "rules": self.rules.to_dict(),
            "training": self.training,
        }
        tensor_files.write_tensors(path, header, self.tensors())

    @classmethod
    def load(cls, path: PathLike, rules: RulesLike | None = None, seed: int | None = 0) -> Self:
        """Read weights, to play under `rules`; by default, those that they were trained for."""
        return cls.from_tensors(path, *tensor_files.read_tensors(path), rules, seed)

    @classmethod
    def from_tensors(
        cls, path: PathLike, header: dict[str, Any], tensors: dict, rules: RulesLike | None, seed: int | None
    ) -> Self:
        check_format(path, header, cls.FORMAT, cls.VERSION)
        check_version(path, header, "observation_version", OBSERVATION_VERSION)
        check_version(path, header, "features_version", cls.FEATURES_VERSION)
        rules = None if rules is None else as_rules(rules)
        with blame_file(path):
            trained_for = as_rules(header["rules"])
            agent = cls(cls._weights_in(tensors), rules or trained_for, seed, header.get("training"))  # type: ignore[call-arg, arg-type]
        if agent.rules != trained_for:
            message = f"{path} was trained for other rules: {trained_for.differences(agent.rules)}"
            warnings.warn(message, OtherRulesWarning, stacklevel=2)
        return agent


class Network(TrainedAgent):
    """`featurize`, dense layers with ReLU between them, and a softmax over the legal actions."""

    FORMAT = "network"
    VERSION = 1
    FEATURES_VERSION = FEATURES_VERSION

    def __init__(
        self,
        layers: Sequence[Layer],
        rules: RulesLike = "standard",
        seed: int | None = 0,
        training: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(rules, seed, training)
        self.layers = [(np.array(weight, np.float32), np.array(bias, np.float32)) for weight, bias in layers]
        width = NUM_FEATURES
        for index, (weight, bias) in enumerate(self.layers):
            if bias.ndim != 1 or weight.shape != (len(bias), width):
                raise ValueError(f"layer {index} has shapes {weight.shape} and {bias.shape}, for {width} inputs")
            width = len(bias)
        if width != NUM_ACTIONS:
            raise ValueError(f"the last layer has {width} outputs, not {NUM_ACTIONS}")
        self._check_weights()

    @classmethod
    def _weights_in(cls, tensors: dict[str, np.ndarray]) -> list[Layer]:
        return [(tensors[f"layers.{n}.weight"], tensors[f"layers.{n}.bias"]) for n in range(len(tensors) // 2)]

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"layers.{index}.{part}": tensor
            for index, layer in enumerate(self.layers)
            for part, tensor in zip(("weight", "bias"), layer, strict=True)
        }

    def _last_layer(self) -> Layer:
        return self.layers[-1]

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        values = expand(self.rules, observations)
        for weight, bias in self.layers[:-1]:
            values = np.maximum(values @ weight.T + bias, 0)
        weight, bias = self.layers[-1]
        return masked_softmax(values @ weight.T + bias, masks)
