"""Public trees without their dominated actions. Late in a round, little of a tree is left."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donburiko_agents.solver.subgames.public_tree import NODE, Forest, PublicTrees
from donburiko_agents.solver.tree import Choices
from donburiko_env.cards import NONE
from donburiko_env.jit import Array, copy_into, entry_point, kernel


@dataclass(frozen=True, kw_only=True)
class Undominated(Forest):
    """What is left of some trees. Lists are by seat."""

    whole: PublicTrees
    origins: list[np.ndarray]  # each set's number in the whole trees
    renamed: list[np.ndarray]  # for each sequence of the whole trees, the one that stands for it here

    def whole_policy(self, seat: int, policy: np.ndarray) -> np.ndarray:
        """The same policy in the whole trees. In the sets that went, it plays any undominated action."""
        choices = self.whole.seats[seat]
        weights = np.empty(choices.sequences)
        _widen(choices.starts, self.whole.betters[seat], self.origins[seat], self.renamed[seat], policy, weights)
        return weights


class _Seat(NamedTuple):
    """A seat's sets in the whole trees, and what becomes of them."""

    parents: Array
    starts: Array
    betters: Array
    used: Array  # whether undominated play comes to each sequence
    renamed: Array
    sets: Array  # those that stay: a row each of their parents, their starts, and their old numbers


def without_dominated(whole: PublicTrees) -> Undominated:
    """A set with one action left goes too, unless its node has a subtree, and so must show who reaches that."""
    seats = tuple(map(_seat, whole.seats, whole.betters))
    ends = np.empty_like(whole.ends)
    ends = ends[: _keep_ends(seats, whole.ends, ends)]
    places = np.empty(len(whole.public_nodes) + 1, np.int32)
    _keep_nodes(seats, whole.public_nodes, whole.root_nodes, places)
    nodes = np.empty(places[-1], NODE)
    left = []
    origins = []
    for seat, own in enumerate(seats):
        count = _renumber(own, seat, whole.root_sets[seat], whole.public_nodes, places, nodes)
        origins.append(own.sets[2, :count])
        left.append(Choices(own.sets[0, :count], own.sets[1, : count + 1], whole.seats[seat].legal[origins[seat]]))
        ends["sequences"][:, seat] = own.renamed[ends["sequences"][:, seat]]
    return Undominated(
        seats=tuple(left),
        ends=ends,
        nodes=whole.nodes,
        infosets=whole.infosets,
        root_sets=whole.root_sets,
        public_nodes=nodes,
        root_nodes=places[whole.root_nodes].astype(np.int64),
        whole=whole,
        origins=origins,
        renamed=[own.renamed for own in seats],
    )


def _seat(choices: Choices, betters: np.ndarray) -> _Seat:
    used = np.empty(choices.sequences, np.bool_)
    renamed = np.empty(choices.sequences, np.int32)
    return _Seat(choices.parents, choices.starts, betters, used, renamed, np.empty((3, len(choices.starts)), np.int32))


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
def _keep_ends(seats: tuple, ends: Array, kept: Array) -> int:
    """Copy the ends that undominated play comes to, and mark the sequences on the way."""
    for own in seats:
        own.used[0] = True
        for infoset in range(len(own.parents)):
            first = own.starts[infoset]
            is_allowed = own.used[own.parents[infoset]]
            for sequence in range(first, own.starts[infoset + 1]):
                own.used[sequence] = is_allowed & (own.betters[sequence] == sequence - first)
    count = 0
    for index in range(len(ends)):
        copy_into(kept[count : count + 1], ends[index : index + 1])
        count += seats[0].used[ends[index]["sequences"][0]] & seats[1].used[ends[index]["sequences"][1]]
    for seat, own in enumerate(seats):
        own.used[:] = False
        for index in range(count):
            own.used[kept[index]["sequences"][seat]] = True
        for infoset in range(len(own.parents) - 1, -1, -1):
            own.used[own.parents[infoset]] |= _count_used(own, infoset) > 0
    return count


@kernel
def _count_used(own: _Seat, infoset: int) -> int:
    count = 0
    for sequence in range(np.uint32(own.starts[infoset]), np.uint32(own.starts[infoset + 1])):
        count += own.used[sequence]
    return count


@entry_point
def _keep_nodes(seats: tuple, nodes: Array, root_nodes: Array, places: Array) -> None:
    """Count the nodes that stay before each: the roots, and those with a choice left."""
    places[0] = 0
    for root in range(len(root_nodes) - 1):
        for index in range(root_nodes[root], root_nodes[root + 1]):
            stays = index == root_nodes[root]
            for infoset in range(nodes[index]["first"], nodes[index]["stop"]):
                stays |= _count_used(seats[nodes[index]["mover"]], infoset) > 1
            places[index + 1] = places[index] + stays


@entry_point
def _renumber(own: _Seat, seat: int, root_sets: int, old_nodes: Array, places: Array, nodes: Array) -> int:
    """List the seat's sets that stay, and return how many they are.

    A sequence is renamed as the one that is played in its place. Its set may have gone, and then as its parent.
    """
    own.renamed[0] = 0
    own.sets[1, 0] = 1
    count = 0
    for infoset in range(root_sets):
        count = _add_set(own, infoset, count)
    for index in range(len(old_nodes)):
        old = old_nodes[index]
        if old["mover"] != seat:
            continue
        stays = places[index + 1] > places[index]
        has_subtree = places[old["after"]] > places[index + 1]
        first = count
        for infoset in range(old["first"], old["stop"]):
            actions = _count_used(own, infoset)
            if actions > 1 or (actions == 1 and stays and has_subtree):
                count = _add_set(own, infoset, count)
            else:
                parent = own.renamed[own.parents[infoset]] if actions else NONE
                own.renamed[own.starts[infoset] : own.starts[infoset + 1]] = parent
        if stays:
            node = nodes[places[index]]
            node["first"] = first
            node["stop"] = count
            node["after"] = places[old["after"]]
            node["mover"] = seat
    return count


@kernel
def _add_set(own: _Seat, infoset: int, count: int) -> int:
    parents, starts, betters, _, renamed, sets = own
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
