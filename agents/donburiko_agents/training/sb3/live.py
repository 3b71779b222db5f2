"""A MaskablePPO model as an agent, with the inputs that it learnt from."""

from typing import Any

import numpy as np
import torch

from donburiko_agents.base.no_hiding import without_hiding
from donburiko_agents.base.policy import PolicyAgent, masked_softmax
from donburiko_agents.networks.features import NUM_FEATURES, expand
from donburiko_agents.results.tensor_files import digest
from donburiko_agents.training.common.row_layers import arrays_of
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.agent import AnyAgent
from donburiko_env.core.observation import OBSERVATION_SIZE
from donburiko_env.rules import RulesLike


class LiveModel(PolicyAgent):
    """Plays a Stable-Baselines3 model of a seat environment, with the weights that it has at each call."""

    def __init__(self, model: Any, rules: RulesLike = "standard", seed: int | None = 0) -> None:
        super().__init__(rules, seed)
        shape = model.observation_space.shape
        actions = getattr(model.action_space, "n", 0)
        if shape not in ((OBSERVATION_SIZE,), (NUM_FEATURES,)) or actions != NUM_ACTIONS:
            raise ValueError(
                f"the model has spaces {model.observation_space} and {model.action_space}, which are not SeatEnv's"
            )
        self.network = model.policy
        self._takes_features = shape == (NUM_FEATURES,)
        normalizer: Any = getattr(model, "_vec_normalize_env", None)
        if normalizer is None and _learnt_normalised(model):
            raise ValueError(
                "the model learnt from normalised inputs, but comes without their statistics: load it with its "
                "VecNormalize as env, or save that beside MODEL.zip as MODEL_vecnormalize.pkl, or as "
                "CheckpointCallback(save_vecnormalize=True) does"
            )
        normalises = normalizer is not None and normalizer.norm_obs
        self._statistics = (normalizer.obs_rms, normalizer.epsilon, normalizer.clip_obs) if normalises else None

    @property
    def sha256(self) -> str:
        """A hash of the weights and any statistics as they are now, which a result can cite."""
        tensors = arrays_of(self.network)
        if self._statistics is not None:
            tensors |= {"input mean": self._statistics[0].mean, "input variance": self._statistics[0].var}
        return digest(tensors)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        inputs = expand(self.rules, observations) if self._takes_features else observations
        if self._statistics is not None:
            moments, epsilon, most = self._statistics
            inputs = np.clip((inputs - moments.mean) / np.sqrt(moments.var + epsilon), -most, most).astype(np.float32)
        was_training = self.network.training
        self.network.set_training_mode(False)
        with torch.no_grad():
            logits = self.network.get_distribution(self.network.obs_to_tensor(inputs)[0]).distribution.logits
        self.network.set_training_mode(was_training)
        return masked_softmax(logits.cpu().numpy(), masks)


def _learnt_normalised(model: Any) -> bool:
    """A zip holds no statistics, but it keeps the last observations from before and after them."""
    original = getattr(model, "_last_original_obs", None)
    return original is not None and not np.array_equal(original, model._last_obs)


def model_as_agent(model: Any, rules: RulesLike, seed: int | None) -> AnyAgent:
    live = LiveModel(model, rules, seed)
    return without_hiding(live, rules, seed) if getattr(model, "honest", False) is True else live
