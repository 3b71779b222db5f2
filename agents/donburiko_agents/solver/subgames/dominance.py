"""Dominated actions: found from the ends of a public tree upward, and then cut out of it.

An action is *dominated* if another in its set does at least as well in every world, however both seats go on among
their undominated actions. Without them the game has the same value, and a policy that avoids them has the same
best-response values. Late in a round most choices are of this kind, so little of the tree is left.
"""

from dataclasses import dataclass, replace

import numpy as np

from donburiko_agents.solver.subgames.forest import NODE, Forest
from donburiko_agents.solver.tree import Choices
from donburiko_env.cards import NONE
from donburiko_env.jit import Array, Record, copy_into, count_bits, entry_point, kernel, record_type

# The least and the most that seat 0 can get after one history.
BOUNDS = record_type(low="f4", high="f4")


@kernel
def find_dominated(node: Record, here: Array, starts: Array, bounds: Array, rivals: Array, betters: Array) -> None:
    """Write a node's `betters`, from the bounds that its worlds' children have reported, and report their own.

    `betters` holds the place, within its set, of the undominated action to play instead, which may be the same.
    `rivals` is working space: a bit for each action that has done as well as this one in every world so far.
    """
    mover = node["mover"]
    base = starts[node["first"]]
    for infoset in range(node["first"], node["stop"]):
        count = starts[infoset + 1] - starts[infoset]
        for action in range(count):
            rivals[starts[infoset] - base + action] = (1 << count) - 1 ^ 1 << action
    for visitor in here:
        own = bounds[visitor["bounds"] :]
        for action in range(visitor["actions"]):
            place = visitor["sequences"][mover] - base + action
            left = rivals[place]
            while left:
                rival = count_bits((left & -left) - 1)
                left &= left - 1
                better, worse = (action, rival) if mover else (rival, action)
                rivals[place] ^= int(own[better]["low"] < own[worse]["high"]) << rival
    for infoset in range(node["first"], node["stop"]):
        first = starts[infoset]
        _choose_betters(rivals[first - base : starts[infoset + 1] - base], betters[first : starts[infoset + 1]])
    for visitor in here:
        low = np.inf
        high = -np.inf
        for action in range(visitor["actions"]):
            if betters[visitor["sequences"][mover] + action] == action:
                low = min(low, bounds[visitor["bounds"] + action]["low"])
                high = max(high, bounds[visitor["bounds"] + action]["high"])
        bounds[visitor["report"]]["low"] = low
        bounds[visitor["report"]]["high"] = high


@kernel
def _choose_betters(rivals: Array, betters: Array) -> None:
    """Of actions that dominate each other, the first is kept. Dominance is transitive, so each has a kept rival."""
    kept = (1 << len(rivals)) - 1
    for action in range(len(rivals) - 1, -1, -1):
        kept ^= int(rivals[action] & kept != 0) << action
    for action in range(len(rivals)):
        choices = 1 << action if kept >> action & 1 else rivals[action] & kept
        betters[action] = count_bits((choices & -choices) - 1)


@dataclass(frozen=True)
class Undominated:
    """What is left of some trees. Lists are by seat."""

    forest: Forest
    origins: list[np.ndarray]  # each set's number in the whole trees
    renamed: list[np.ndarray]  # for each sequence of the whole trees, the one that stands for it in `forest`


def without_dominated(whole: Forest, betters: np.ndarray) -> Undominated:
    """A set with one action left goes too, unless its node has a subtree, and so must show who reaches that."""
    seats = whole.tree.seats
    parents = tuple(choices.parents for choices in seats)
    starts = tuple(choices.starts for choices in seats)
    in_use = tuple(np.empty(choices.sequences, np.bool_) for choices in seats)
    ends = np.empty_like(whole.tree.ends)
    ends = ends[: _keep_ends(parents, starts, betters, whole.tree.ends, in_use, ends)]
    places = np.empty(len(whole.nodes) + 1, np.int32)
    _keep_nodes(whole.nodes, whole.root_nodes, starts, in_use, places)
    nodes = np.empty(places[-1], NODE)
    renamed = tuple(np.empty(choices.sequences, np.int32) for choices in seats)
    left = []
    origins = []
    for seat, choices in enumerate(seats):
        sets = np.empty((3, len(choices.parents) + 1), np.int32)
        old = choices.parents, choices.starts, betters[seat], in_use[seat]
        count = _renumber(whole.nodes, places, seat, whole.root_sets[seat], *old, nodes, sets, renamed[seat])
        origins.append(sets[2, :count])
        legal = choices.legal[origins[-1]]
        left.append(Choices(sets[0, :count], sets[1, : count + 1], choices.keys, legal, choices.observations))
    _rename_ends(ends, renamed)
    tree = replace(whole.tree, seats=(left[0], left[1]), ends=ends)
    forest = Forest(tree, nodes, places[whole.root_nodes].astype(np.int64), whole.root_sets)
    return Undominated(forest, origins, list(renamed))


def whole_policy(whole: Forest, betters: np.ndarray, left: Undominated, seat: int, policy: np.ndarray) -> np.ndarray:
    """A policy in what is left, as one in the whole trees. In the sets that went, it plays any undominated action."""
    choices = whole.tree.seats[seat]
    weights = np.empty(choices.sequences)
    _widen(choices.starts, betters[seat], left.origins[seat], left.renamed[seat], policy, weights)
    return weights


@entry_point
def _widen(starts: Array, betters: Array, origins: Array, renamed: Array, policy: Array, weights: Array) -> None:
    weights[0] = 1.0
    stayed = 0
    for infoset in range(len(starts) - 1):
        first = starts[infoset]
        stays = stayed < len(origins) and origins[stayed] == infoset
        stayed += stays
        kept = 0
        for sequence in range(first, starts[infoset + 1]):
            kept += betters[sequence] == sequence - first
        for sequence in range(first, starts[infoset + 1]):
            prob = policy[renamed[sequence]] if stays else 1 / kept
            weights[sequence] = prob * (betters[sequence] == sequence - first)


@entry_point
def _keep_ends(parents: tuple, starts: tuple, betters: Array, ends: Array, in_use: tuple, kept: Array) -> int:
    """Copy the ends that undominated play comes to, and mark the sequences on the way."""
    for seat in range(2):
        allowed = in_use[seat]
        allowed[0] = True
        for infoset in range(len(parents[seat])):
            first = starts[seat][infoset]
            is_allowed = allowed[parents[seat][infoset]]
            for sequence in range(first, starts[seat][infoset + 1]):
                allowed[sequence] = is_allowed & (betters[seat, sequence] == sequence - first)
    count = 0
    for index in range(len(ends)):
        copy_into(kept[count : count + 1], ends[index : index + 1])
        count += in_use[0][ends[index]["sequences"][0]] & in_use[1][ends[index]["sequences"][1]]
    for seat in range(2):
        used = in_use[seat]
        used[:] = False
        for index in range(count):
            used[kept[index]["sequences"][seat]] = True
        for infoset in range(len(parents[seat]) - 1, -1, -1):
            used[parents[seat][infoset]] |= _count_used(used, starts[seat], infoset) > 0
    return count


@kernel
def _count_used(used: Array, starts: Array, infoset: int) -> int:
    count = 0
    for sequence in range(np.uint32(starts[infoset]), np.uint32(starts[infoset + 1])):
        count += used[sequence]
    return count


@entry_point
def _keep_nodes(nodes: Array, root_nodes: Array, starts: tuple, in_use: tuple, places: Array) -> None:
    """Count the nodes that stay before each: the roots, and those with a choice left."""
    places[0] = 0
    for root in range(len(root_nodes) - 1):
        for index in range(root_nodes[root], root_nodes[root + 1]):
            mover = nodes[index]["mover"]
            stays = index == root_nodes[root]
            for infoset in range(nodes[index]["first"], nodes[index]["stop"]):
                stays |= _count_used(in_use[mover], starts[mover], infoset) > 1
            places[index + 1] = places[index] + stays


@entry_point
def _renumber(
    old_nodes: Array,
    places: Array,
    seat: int,
    root_sets: int,
    parents: Array,
    starts: Array,
    betters: Array,
    used: Array,
    nodes: Array,
    sets: Array,
    renamed: Array,
) -> int:
    """List the seat's sets that stay: a row each of their parents, their starts, and their old numbers.

    A sequence is renamed as the one that is played in its place. Its set may have gone, and then as its parent.
    """
    renamed[0] = 0
    sets[1, 0] = 1
    count = 0
    for infoset in range(root_sets):
        count = _add_set(infoset, parents, starts, betters, count, sets, renamed)
    for index in range(len(old_nodes)):
        old = old_nodes[index]
        if old["mover"] != seat:
            continue
        stays = places[index + 1] > places[index]
        has_subtree = places[old["after"]] > places[index + 1]
        first = count
        for infoset in range(old["first"], old["stop"]):
            actions = _count_used(used, starts, infoset)
            if actions > 1 or (actions == 1 and stays and has_subtree):
                count = _add_set(infoset, parents, starts, betters, count, sets, renamed)
            else:
                renamed[starts[infoset] : starts[infoset + 1]] = renamed[parents[infoset]] if actions else NONE
        if stays:
            node = nodes[places[index]]
            node["first"] = first
            node["stop"] = count
            node["after"] = places[old["after"]]
            node["mover"] = seat
    return count


@kernel
def _add_set(
    infoset: int, parents: Array, starts: Array, betters: Array, count: int, sets: Array, renamed: Array
) -> int:
    first = starts[infoset]
    number = sets[1, count]
    for sequence in range(first, starts[infoset + 1]):
        if betters[sequence] == sequence - first:
            renamed[sequence] = number
            number += 1
    for sequence in range(first, starts[infoset + 1]):
        renamed[sequence] = renamed[first + betters[sequence]]
    sets[0, count] = renamed[parents[infoset]]
    sets[1, count + 1] = number
    sets[2, count] = infoset
    return count + 1


@entry_point
def _rename_ends(ends: Array, renamed: tuple) -> None:
    for end in ends:
        end["sequences"][0] = renamed[0][end["sequences"][0]]
        end["sequences"][1] = renamed[1][end["sequences"][1]]
