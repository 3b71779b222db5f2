"""Safe re-solving, with the gadget of Burch, Johanson and Bowling (2014).

In each of its private states the opponent may follow into the subgame, or take its best-response value against the
blueprint. That alone asks only for a policy no worse than the blueprint. So chance also sends the opponent in, by its
likely range, which rewards doing better. The result is then checked with an exact best response, and mixed with as much
of the blueprint as keeps every private state within `TOLERANCE` of its value.
"""

from typing import NamedTuple

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.solver.cfr import discounted, positive_discount
from donburiko_agents.solver.subgames.analysis import policy_where_reached
from donburiko_agents.solver.subgames.pruning import without_dominated
from donburiko_agents.solver.subgames.public_tree import Forest, public_trees
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.subgames.vector_cfr import (
    NO_TRUNK,
    Traversal,
    VectorCFR,
    average_weight,
    send_down,
    update,
)
from donburiko_agents.solver.tabular import NO_ENTRIES, Entries, entries
from donburiko_agents.solver.values import best_values, normalised, plan_of
from donburiko_env.jit import Array, Record, entry_point, kernel, record_type, run_in_slices

TOLERANCE = 0.001  # in the reward's units
_FIRST_ITERATIONS = 100
_MOST_ITERATIONS = 1600
_MOST_WORK = 20_000_000  # iterations times ends, past which a tree's iterations are not doubled again

# One private state of the opponent. `sent` is chance's part of its reach, and `follows` is its own choice.
_OPTION = record_type(blueprint_value="f8", sent="f8", follows="f8", follow_regret="f8", leave_regret="f8")


def resolve(ranges: Ranges, seat: int, blueprint: Policy, reward: str, threads: int) -> Entries:
    """The seat's new policy in each public state, for the private states that the blueprint brings there."""
    opponent = 1 - seat
    weights = ranges.worlds["chance"] * ranges.reach(blueprint, seat)
    ranges = ranges.only(weights > 0)
    weights = weights[weights > 0]
    if not len(weights):
        return NO_ENTRIES
    states = ranges.indices[:, opponent]
    masses = np.bincount(states, weights)
    # Each of the opponent's values is given its private state, so that one tolerance serves for all.
    left = without_dominated(public_trees(ranges, weights / masses[states], reward))
    roots = ranges.private_states[opponent]["public"]
    as_blueprint = np.bincount(states, weights * ranges.reach(blueprint, opponent))
    sent = _shares(as_blueprint, roots) + _shares(masses, roots)  # an opponent need not play as the blueprint does
    gadget = _Gadget(left, ranges, seat, policy_where_reached(left, seat, blueprint), sent / 2)
    return entries(left.whole, seat, left.whole_policy(seat, gadget.solve(threads)))


def _shares(weights: np.ndarray, roots: np.ndarray) -> np.ndarray:
    totals = np.bincount(roots, weights)[roots]
    return np.divide(weights, totals, out=np.zeros(len(weights)), where=totals > 0)


class _Games(NamedTuple):
    """All that the iterations read and write."""

    resolver: Traversal
    opponent: Traversal
    root_nodes: Array
    starts: Array  # by seat: where each root's private states start
    options: Array


class _Gadget:
    """The gadget games of a forest. Each tree's result is the same whichever others are there."""

    def __init__(self, forest: Forest, ranges: Ranges, seat: int, blueprint: np.ndarray, sent: np.ndarray) -> None:
        self._forest = forest
        self._seat = seat
        self._blueprint = blueprint
        self._search = VectorCFR(forest)
        self._roots = ranges.private_states[seat]["public"]
        numbers = np.arange(len(forest.root_nodes))
        starts = np.array([states["public"].searchsorted(numbers) for states in ranges.private_states])
        options = np.zeros(len(sent), _OPTION)
        options["blueprint_value"] = self._opponents_values(blueprint)
        options["sent"] = sent
        options["follows"] = 1
        resolver = self._search.traversals[seat]
        resolver.own.sequences["policy"] = blueprint
        self._games = _Games(resolver, self._search.traversals[1 - seat], forest.root_nodes, starts, options)

    def solve(self, threads: int) -> np.ndarray:
        """The seat's policy. The iterations of each tree that is not yet safe are doubled, up to a limit."""
        seat = self._seat
        unsafe = np.arange(len(self._forest.root_nodes) - 1)
        root_of_sequence = self._root_of_each_sequence()
        ends = np.bincount(root_of_sequence[self._forest.ends["sequences"][:, seat]], minlength=len(unsafe))
        done = 0
        while len(unsafe):
            until = max(2 * done, _FIRST_ITERATIONS)
            run_in_slices(_iterate, len(unsafe), min(threads, len(unsafe)), unsafe, self._games, done, until)
            done = until
            policy = self._search.average_policy(seat)
            gains = self._opponents_values(policy) - self._games.options["blueprint_value"]
            most_gained = np.maximum.reduceat(gains, self._games.starts[1 - seat, :-1])
            may_go_on = (done < _MOST_ITERATIONS) & (done * ends[unsafe] < _MOST_WORK)
            unsafe = unsafe[(most_gained[unsafe] > TOLERANCE) & may_go_on]
        # A best-response value is convex in the realisation plan, so a part of the change costs at most that part.
        share = (TOLERANCE / np.maximum(most_gained, TOLERANCE))[root_of_sequence]
        choices = self._forest.seats[seat]
        return normalised(choices, share * plan_of(choices, policy) + (1 - share) * plan_of(choices, self._blueprint))

    def _opponents_values(self, policy: np.ndarray) -> np.ndarray:
        """Of a best response to `policy`, in each of the opponent's private states."""
        opponent = 1 - self._seat
        return best_values(self._forest, opponent, policy)[1 : self._forest.root_sets[opponent] + 1]

    def _root_of_each_sequence(self) -> np.ndarray:
        nodes = self._forest.public_nodes
        sizes = np.diff(self._forest.root_nodes)
        root_of_node = np.arange(len(sizes)).repeat(sizes)
        starts = self._forest.seats[self._seat].starts
        is_own = nodes["mover"] == self._seat
        sequences = starts[nodes["stop"][is_own]] - starts[nodes["first"][is_own]]
        return np.concatenate([[0], self._roots, root_of_node[is_own].repeat(sequences)])


@entry_point
def _iterate(first: int, stop: int, roots: Array, games: _Games, done: int, until: int) -> None:
    resolver, opponent, root_nodes, starts, options = games
    # Following weighs more at each doubling, so that in the end it outweighs what chance sends in.
    follow_weight = until / _FIRST_ITERATIONS
    for root in roots[first:stop]:
        for iteration in range(done + 1, until + 1):
            for state in range(starts[resolver.seat, root], starts[resolver.seat, root + 1]):
                send_down(opponent, state + 1, 1.0, average_weight(iteration), NO_TRUNK)
            update(opponent, root_nodes[root], root_nodes[root + 1], iteration, NO_TRUNK)
            for state in range(starts[opponent.seat, root], starts[opponent.seat, root + 1]):
                option = options[state]
                gain = opponent.own.values[state + 1] - option["blueprint_value"]
                _choose(option, gain, positive_discount(iteration))
                opponent.own.values[state + 1] = 0.0
                send_down(resolver, state + 1, option["sent"] + follow_weight * option["follows"], 0.0, NO_TRUNK)
            update(resolver, root_nodes[root], root_nodes[root + 1], iteration, NO_TRUNK)
            resolver.own.values[starts[resolver.seat, root] + 1 : starts[resolver.seat, root + 1] + 1] = 0.0


@kernel
def _choose(option: Record, gain: float, kept: float) -> None:
    """Regret matching between following, which has this gain, and leaving."""
    follow = option["follow_regret"] + (1 - option["follows"]) * gain
    leave = option["leave_regret"] - option["follows"] * gain
    option["follow_regret"] = discounted(follow, kept)
    option["leave_regret"] = discounted(leave, kept)
    if follow > 0 or leave > 0:
        option["follows"] = max(follow, 0.0) / (max(follow, 0.0) + max(leave, 0.0))
