"""From settings to a torch policy, and from its weights to an agent."""

import copy
from types import SimpleNamespace
from typing import Any, cast

import torch
from gymnasium.spaces import Space
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from donburiko_agents.base.no_hiding import without_hiding
from donburiko_agents.methods import find_class
from donburiko_agents.networks.features import NUM_FEATURES, featurize
from donburiko_agents.networks.network import Network
from donburiko_agents.settings import SB3Settings
from donburiko_agents.training.common.optimizer import MuonWithAdam
from donburiko_agents.training.common.row_layers import NEVER, arrays_of, masked
from donburiko_agents.training.common.start import Pairs, row_pairs
from donburiko_agents.training.sb3.live import LiveModel
from donburiko_agents.training.sb3.row_policy import LookaheadPolicy, RowPolicy
from donburiko_env.actions import FACE_DOWN
from donburiko_env.agent import Agent, AnyAgent
from donburiko_env.rules import Rules, RulesLike, as_rules

_BUILT_IN: dict[Any, Any] = {"rows": RowPolicy, "lookahead": LookaheadPolicy} | dict.fromkeys(
    ("flat", "raw"), MaskableActorCriticPolicy
)


class Features(BaseFeaturesExtractor):
    """`featurize` as a features extractor, so that a model takes plain observations."""

    def __init__(self, observation_space: Space, rules: RulesLike) -> None:
        super().__init__(observation_space, NUM_FEATURES)
        self.rules = as_rules(rules)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(featurize(observations.to("cpu", torch.int8), self.rules)).to(observations.device)


def policy_for(settings: SB3Settings, rules: Rules, row_arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The class, and its arguments."""
    arguments: dict[str, Any] = {
        "optimizer_class": MuonWithAdam if settings.optimizer == "muon" else torch.optim.AdamW,
        "optimizer_kwargs": {"weight_decay": settings.weight_decay},
    }
    policy = _BUILT_IN.get(settings.policy) or _own_class(settings.policy)
    if issubclass(policy, RowPolicy):
        return policy, arguments | {"rules": rules, "width": settings.width} | row_arguments
    if row_arguments.get("barrier"):
        raise ValueError("only the policy rows has a barrier: leave it out")
    if settings.policy == "flat":
        arguments |= {"features_extractor_class": Features, "features_extractor_kwargs": {"rules": rules}}
    if settings.policy in ("flat", "raw"):
        arguments |= {"net_arch": [2 * settings.width] * 2, "activation_fn": torch.nn.ReLU}
    return policy, arguments


def declares(policy: Any, claim: str) -> bool:
    """Whether the policy's own class, and not only one that it inherits from, makes one of `RowPolicy`'s claims."""
    return bool(vars(type(policy)).get(claim))


def _own_class(policy: Any) -> type:
    found = find_class(policy, "policy")
    if not (isinstance(found, type) and issubclass(found, MaskableActorCriticPolicy)):
        raise ValueError(f"policy must be a subclass of sb3-contrib's MaskableActorCriticPolicy, not {policy!r}")
    return found


def log_probs_and_values(policy: Any, seen: torch.Tensor, masks: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """(n, actions) and (n, 1), from a Stable-Baselines3 policy of any class."""
    if declares(policy, "is_row_network"):
        logits, values = policy.think(seen)
    else:
        logits = policy.get_distribution(seen).distribution.logits
        values = policy.predict_values(seen)
    return masked(logits, masks).log_softmax(1), values


def as_agent(policy: Any, rules: Rules, honest: bool, training: dict[str, Any]) -> Agent:
    """A copy of the policy that plays: without torch, and so fit to be saved, if it is of a kind that we can."""
    seed = training["seed"]
    if declares(policy, "is_row_network"):
        rows = policy.network(arrays_of(policy.layers), rules, seed, training)
        if honest:
            rows.weights["score.bias"][1] += NEVER
        return rows
    if dense := _dense_layers(policy):
        layers = [(layer.weight.detach().cpu().numpy(), layer.bias.detach().cpu().numpy()) for layer in dense]
        flat = Network(layers, rules, seed, training)
        if honest:
            flat.layers[-1][1][FACE_DOWN] += NEVER
        return flat
    spaces = {"observation_space": policy.observation_space, "action_space": policy.action_space}
    live = LiveModel(SimpleNamespace(policy=copy.deepcopy(policy), **spaces), rules, seed)
    return cast(Agent, without_hiding(live, rules, seed)) if honest else live


def _dense_layers(policy: Any) -> list[Any]:
    """The actor's layers, if it is what `Network` plays."""
    is_flat = type(policy) is MaskableActorCriticPolicy and type(policy.features_extractor) is Features
    if not is_flat or policy.activation_fn is not torch.nn.ReLU:
        return []
    return [*policy.mlp_extractor.policy_net[::2], policy.action_net]


def pairs_of(policy: Any, agent: AnyAgent) -> Pairs:
    """For `start_from`."""
    if isinstance(policy, RowPolicy):
        return row_pairs(policy.layers, policy.network, agent)
    if isinstance(agent, Network) and len(dense := _dense_layers(policy)) == len(agent.layers):
        own = [tensor for layer in dense for tensor in (layer.weight, layer.bias)]
        return list(zip(own, [tensor for layer in agent.layers for tensor in layer], strict=True))
    return []
