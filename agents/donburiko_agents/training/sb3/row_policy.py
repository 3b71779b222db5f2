"""`RowPolicy`: the torch twin of `RowNetwork`, with a critic that may see the whole state."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from donburiko_agents.networks.row_network import LookaheadNetwork, RowNetwork, layer_sizes
from donburiko_agents.training.common.privileged import NUM_PRIVILEGED, privileged_features
from donburiko_agents.training.common.row_layers import as_tensors, embed, logits_of, make_layers
from donburiko_env.core.observation import FULL_STATE_SIZE, as_observations
from donburiko_env.core.worlds import check_fit
from donburiko_env.rules import Rules

_BARRED = -1e8  # as in sb3-contrib: finite, so that a barred action adds nothing to the entropy


class RowPolicy(MaskableActorCriticPolicy):
    """It takes observations; or in training whole states, of which only the critic reads the privileged features.

    A subclass may compute otherwise, so it inherits none of the three claims below, and must make them itself.
    """

    takes_whole_states = True  # its actor reads no hidden card
    treats_rows_alike = True  # swapping two rows swaps their moves
    is_row_network = True  # `think` gives its logits and values, and `network` plays its `layers`
    network: type[RowNetwork] = RowNetwork

    def __init__(
        self, *spaces: Any, rules: Rules, width: int = 48, secrets: bool = True, barrier: float = 0.0, **more: Any
    ) -> None:
        for name in more.keys() & {"features_extractor_class", "net_arch", "activation_fn"}:
            raise ValueError(f"the policy rows has no use for {name}: choose the policy raw, or flat")
        self.rules, self.width, self.sees_secrets, self.barrier = rules, width, secrets, barrier
        super().__init__(*spaces, **more)

    def _build(self, lr_schedule: Any) -> None:
        width = self.width
        critic = {"critic": (2 * width + NUM_PRIVILEGED, width), "value": (width, 1)}
        self.layers = make_layers(layer_sizes(width, self.network.MOVE_FEATURES) | critic)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"rules": self.rules, "width": self.width, "secrets": self.sees_secrets, "barrier": self.barrier}
        return super()._get_constructor_parameters() | own

    def think(self, seen: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Unmasked logits, and values."""
        array, layers = seen.to("cpu", torch.int8).contiguous().numpy(), self.layers
        if array.shape[1] != FULL_STATE_SIZE:
            check_fit(self.rules, as_observations(array))
        features = as_tensors([self.network.describe(self.rules, array)], seen.device)
        tables, moves = embed(layers, features)
        return logits_of(layers, features, moves), self.values(tables, array)

    def values(self, tables: torch.Tensor, seen: np.ndarray) -> torch.Tensor:
        """From the actor's vectors for the tables."""
        knows = self.sees_secrets and seen.shape[1] == FULL_STATE_SIZE
        known = privileged_features(self.rules, seen) if knows else np.zeros((len(seen), NUM_PRIVILEGED), "f4")
        inputs = torch.cat([tables, torch.from_numpy(known).to(tables)], 1)
        return self.layers["value"](self.layers["critic"](inputs).relu_())

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        logits, values = self.think(obs)
        distribution = self._distribution(logits, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        logits, values = self.think(obs)
        if action_masks is not None:
            masks = torch.as_tensor(action_masks, device=logits.device).bool().view_as(logits)
            logits = torch.where(masks, logits, _BARRED)
        probs = logits.softmax(1)
        log_probs = logits.log_softmax(1)
        entropy = -(probs * log_probs).sum(1)
        if self.barrier:
            legal = log_probs > _BARRED / 2
            mean_log_prob = (log_probs * legal).sum(1) / legal.sum(1)
            # Only its gradient, so that the log shows the entropy.
            entropy = entropy + self.barrier * (mean_log_prob - mean_log_prob.detach())
        return values, log_probs.gather(1, actions[:, None])[:, 0], entropy

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        return self._distribution(self.think(obs)[0], action_masks)

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self.think(obs)[1]

    def _distribution(self, logits: torch.Tensor, masks: Any) -> MaskableDistribution:
        distribution = self.action_dist.proba_distribution(action_logits=logits)
        if masks is not None:
            distribution.apply_masking(masks)
        return distribution


class LookaheadPolicy(RowPolicy):
    """The twin of `LookaheadNetwork`."""

    takes_whole_states = treats_rows_alike = is_row_network = True
    network = LookaheadNetwork
