"""The agents that played some games, and what each can be asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from donburiko_agents.arena.positions import full_states_of, observations_of
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.oracle import ask_oracle, sees_all_cards
from donburiko_agents.base.policy import Policy, policy_of
from donburiko_agents.entrants import searches
from donburiko_agents.solver.subgames.resolver import Resolver
from donburiko_env.agent import AnyAgent, has_policy
from donburiko_env.core.legal import masks_of
from donburiko_env.rules import Rules


@dataclass(frozen=True)
class Lineup:
    """`agents` has None for one that can't be asked, such as a person."""

    rules: Rules
    names: Sequence[str]
    agents: Sequence[AnyAgent | None]

    def quick(self) -> list[int]:
        """The places of the agents whose probabilities are known, and cheap to ask for."""
        return [place for place, agent in enumerate(self.agents) if agent is not None and _is_quick(agent)]

    def with_probabilities(self) -> list[int]:
        """`quick`, and those that search, re-solve or see all cards."""
        return [place for place, agent in enumerate(self.agents) if has_policy(agent) or sees_all_cards(agent)]

    def policies(self) -> dict[int, Policy]:
        """Of the `quick` agents, by place."""
        return {place: self._policy(place) for place in self.quick()}

    def ask(self, place: int, states: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """The probabilities of an agent that has them, as the mover in these of the engine's states."""
        movers = states["mover"][indices]
        masks = masks_of(states["legal"][indices])
        if sees_all_cards(self.agents[place]):
            return ask_oracle(self.agents[place], full_states_of(states, indices, movers), masks)
        return self._policy(place)(observations_of(states, indices, movers), masks)

    def _policy(self, place: int) -> Policy:
        agent = cast(AnyAgent, self.agents[place])
        return policy_of(agent, self.rules, self.names[place], "measuring deception")


def _is_quick(agent: AnyAgent) -> bool:
    return has_policy(agent) and not searches(agent) and not isinstance(unwrapped(agent), Resolver)
