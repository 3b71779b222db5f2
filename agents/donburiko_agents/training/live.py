"""A MaskablePPO model in memory, as an agent."""

import os
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from donburiko_agents.base.policy import PolicyAgent, masked_softmax
from donburiko_agents.base.tensor_files import digest
from donburiko_env import NUM_ACTIONS, OBSERVATION_SIZE
from donburiko_env.rules import RulesLike


class LiveModel(PolicyAgent):
    """Plays a Stable-Baselines3 model that was made for `SeatEnv`, with whatever weights it has at each call."""

    def __init__(self, model: Any, rules: RulesLike = "standard", seed: int | None = 0) -> None:
        super().__init__(rules, seed)
        if model.observation_space.shape != (OBSERVATION_SIZE,) or getattr(model.action_space, "n", 0) != NUM_ACTIONS:
            raise ValueError(
                f"the model has spaces {model.observation_space} and {model.action_space}, which are not SeatEnv's"
            )
        self.network = model.policy

    @property
    def sha256(self) -> str:
        """A hash of the weights as they are now, which a result can cite."""
        return digest({name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()})

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        was_training = self.network.training
        self.network.set_training_mode(False)
        with torch.no_grad():
            logits = self.network.get_distribution(self.network.obs_to_tensor(observations)[0]).distribution.logits
        self.network.set_training_mode(was_training)
        return masked_softmax(logits.cpu().numpy(), masks)


def unpickle(path: str) -> MaskablePPO:
    """A model from a Stable-Baselines3 zip. It runs whatever code the file holds."""
    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        raise ValueError(f"there is no model at {path}")
    try:
        return MaskablePPO.load(path, device="cpu")
    except Exception as error:
        raise ValueError(f"{path} won't open as a MaskablePPO: {type(error).__name__}: {error}") from error
