"""The setting `start`: training that begins from an agent's weights."""

from collections.abc import Callable

import numpy as np
import torch

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import AgentLike, enter
from donburiko_agents.networks.row_network import RowNetwork, layer_sizes
from donburiko_agents.training.common.row_layers import NEVER
from donburiko_env.agent import AnyAgent
from donburiko_env.rules import Rules

Pairs = list[tuple[torch.Tensor, np.ndarray]]  # each of the learner's tensors, and the agent's for it


def start_from(start: AgentLike, rules: Rules, seed: int, pair: Callable[[AnyAgent], Pairs]) -> AnyAgent:
    """Load an agent, copy its weights as `pair` says, and return it.

    `pair` takes the agent, and gives each of the learner's tensors with the agent's array for it, as `row_pairs` does.
    """
    entrant = enter(start, rules, seed)
    if not (pairs := pair(unwrapped(entrant.agent))):
        raise ValueError(f"start must be weights that this policy trained, which {entrant.name} is not")
    for own, given in pairs:
        if own.shape != given.shape:
            raise ValueError(f"start has a layer of shape {given.shape}, not {tuple(own.shape)}: give the same width")
        # An agent that was barred from hiding may learn to.
        own.data.copy_(torch.from_numpy(np.where(given < NEVER / 2, 0, given)))
    return entrant.agent


def row_pairs(layers: torch.nn.Module, network: type[RowNetwork], agent: AnyAgent) -> Pairs:
    """For the layers of a `network`, and a critic's where the agent has kept them. Empty if it is of another kind.

    The agent may be narrower than the layers. Its critic is then left out.
    """
    if not isinstance(agent, RowNetwork) or agent.MOVE_FEATURES > network.MOVE_FEATURES:
        return []
    policy_layers = layer_sizes(agent.width)
    policy: Pairs = []
    critic: Pairs = []
    for name, own in layers.state_dict().items():
        if name.partition(".")[0] in policy_layers:
            policy.append(_fitted(own, agent.weights[name]))
        elif name in agent.weights:
            critic.append((own, agent.weights[name]))
    critic_fits = all(own.shape == given.shape for own, given in critic)
    return policy + critic if critic_fits else policy


def _fitted(own: torch.Tensor, given: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
    """Units and features that the agent never had start with no say in its own, so that it plays as before."""
    if np.less(own.shape, given.shape).any():
        return own, given
    if given.ndim == 2:
        given = np.pad(given, ((0, 0), (0, own.shape[1] - given.shape[1])))
    return own[: len(given)], given
