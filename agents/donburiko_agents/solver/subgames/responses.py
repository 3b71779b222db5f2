"""Exact responses from one seat's observation to the end of its round, for the attack that foresees re-solving."""

from typing import NamedTuple

import numpy as np

from donburiko_agents.base.policy import policy_of
from donburiko_agents.solver.subgames.analysis import policy_where_reached
from donburiko_agents.solver.subgames.public_tree import public_trees
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.subgames.resolver import Resolver, size_of
from donburiko_agents.solver.subgames.worlds import PublicStates, cards_in_hands
from donburiko_agents.solver.values import best_values, plan_of, values_of
from donburiko_env.core.observation import fields
from donburiko_env.public import public_observations

_CHILDREN = 10  # a response from one card earlier makes the agent re-solve about this many subgames


class Shares(NamedTuple):
    """The observer's expected win shares."""

    as_base: float  # if it and its opponent both play the base
    against_base: float  # with a best response to the base
    against_resolver: float  # with a best response to the re-solved policy


def is_endgame(agent: Resolver, observations: np.ndarray) -> np.ndarray:
    """For its opponent's observations: whether re-solving starts here, or the opponent's next card may start it."""
    is_to_move = fields(observations)["mover"] == 0
    is_late = cards_in_hands(agent.rules, observations) <= agent.cards + is_to_move
    sizes = size_of(PublicStates(agent.rules, public_observations(agent.rules, observations[is_late])))
    is_late[is_late] = sizes <= agent.max_histories * np.where(is_to_move[is_late], _CHILDREN, 1)
    return is_late


def exact_shares(agent: Resolver, observation: np.ndarray) -> Shares:
    """For its opponent's observation, in a round in which the agent has played only its base so far."""
    rules = agent.rules
    seat = int(fields(observation)["seat"])
    base = agent.base_policy()
    ranges = Ranges.of_all_worlds(PublicStates(rules, public_observations(rules, observation[None])))
    ranges = ranges.only(ranges.gives(observation))
    weights = ranges.worlds["chance"] * ranges.reach(base, 1 - seat)
    trees = public_trees(ranges.only(weights > 0), weights[weights > 0] / weights.sum(), "win")
    own, other = (policy_where_reached(trees, player, base) for player in (seat, 1 - seat))
    resolved = policy_where_reached(trees, 1 - seat, policy_of(agent, rules, agent.name, "an exact response"))
    as_base = values_of(trees, seat, plan_of(trees.seats[1 - seat], other)) * plan_of(trees.seats[seat], own)
    rewards = as_base.sum(), best_values(trees, seat, other)[0], best_values(trees, seat, resolved)[0]
    return Shares(*(float(reward + 1) / 2 for reward in rewards))
