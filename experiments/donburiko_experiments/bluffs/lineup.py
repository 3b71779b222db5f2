"""The agents that played some games, and what each can be asked."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from donburiko_agents.arena.positions import full_states_of, observations_of
from donburiko_agents.base.oracle import ask_oracle, check_named_as_oracle, sees_all_cards
from donburiko_agents.base.policy import Policy, policy_of
from donburiko_agents.base.repeats import distinct
from donburiko_agents.entrants import resolves, searches
from donburiko_env.actions import NUM_ACTIONS, TAKE
from donburiko_env.agent import AnyAgent, has_policy
from donburiko_env.core.legal import masks_of
from donburiko_env.rules import Rules
from donburiko_experiments.bluffs.cards import HiddenCards
from donburiko_experiments.runs.recorded import Players


@dataclass(frozen=True)
class Lineup:
    """`agents` has None for one that can't be asked, such as a person."""

    rules: Rules
    names: Sequence[str]
    agents: Sequence[AnyAgent | None]

    @classmethod
    def of(cls, players: Players) -> "Lineup":
        agents = {label: entrant.agent if entrant else None for label, entrant in players.entrants.items()}
        for label, agent in agents.items():
            check_named_as_oracle(label, agent)
        return cls(players.rules, list(agents), list(agents.values()))

    def quick(self) -> list[int]:
        """The places of the agents whose probabilities are known, and cheap to ask for."""
        return [place for place, agent in enumerate(self.agents) if agent is not None and _is_quick(agent)]

    def with_probabilities(self) -> list[int]:
        """`quick`, and those that search, re-solve or see all cards."""
        return [place for place, agent in enumerate(self.agents) if has_policy(agent) or sees_all_cards(agent)]

    def policies(self) -> dict[int, Policy]:
        """Of the `quick` agents, by place."""
        return {place: self._policy(place) for place in self.quick()}

    def ask(self, place: int, states: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An agent's probabilities as the mover in these of the engine's states, and which row each state has."""
        if not len(indices):
            return np.empty((0, NUM_ACTIONS)), indices
        is_oracle = sees_all_cards(self.agents[place])
        seen = (full_states_of if is_oracle else observations_of)(states, indices, states["mover"][indices])
        first, which = distinct(seen)
        policy = functools.partial(ask_oracle, self.agents[place]) if is_oracle else self._policy(place)
        return policy(seen[first], masks_of(states["legal"][indices[first]])), which

    def measure_action(self, cards: HiddenCards, victim: int) -> None:
        """Fill in how likely the agent in this place is to take the row, with the card hidden and with it shown."""
        table = cards.table
        own = np.flatnonzero(table["free_choice"] & (cards.games.seating[table["game"], table["victim"]] == victim))
        hidden, hidden_rows = self.ask(victim, cards.hidden, own)
        shown, shown_rows = self.ask(victim, cards.shown, own)
        table["taken_if_hidden"][own] = hidden[hidden_rows, TAKE + table["row"][own]]
        table["taken_if_shown"][own] = shown[shown_rows, TAKE + table["row"][own]]

    def _policy(self, place: int) -> Policy:
        agent = cast(AnyAgent, self.agents[place])
        return policy_of(agent, self.rules, self.names[place], "measuring deception")


def _is_quick(agent: AnyAgent) -> bool:
    return has_policy(agent) and not searches(agent) and not resolves(agent)
