"""The public trees of two-player subgames, to the end of the round.

The engine is stepped once for each public node, and the worlds that come to the node go along in an array. A node
holds an information set for each of its mover's private states.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from donburiko_agents.solver.keys import keys_of
from donburiko_agents.solver.subgames.dominance import BOUNDS, find_dominated
from donburiko_agents.solver.subgames.payoffs import payoff_table
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.subgames.secrets import (
    PRIVATE_STATE,
    held_in,
    legal_with,
    observations_of,
    place_hand,
    place_hidden,
    without_card,
)
from donburiko_agents.solver.tree import END, Choices, Tree
from donburiko_env.actions import FIVES, NUM_ACTIONS, PLACES, TAKE, hides, kind_played, row_of
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import count_actions, is_legal, unpack
from donburiko_env.core.observation import OBSERVATION_SIZE, observe
from donburiko_env.core.state import DOWN, new_states
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS
from donburiko_env.jit import Array, Record, copy_into, count_bits, entry_point, kernel, record_type
from donburiko_env.rules import MAX_ROWS

# A public state in which the mover has a choice. Its sets run from `first` to `stop`, and its subtree ends at `after`.
NODE = record_type(first="i4", stop="i4", after="i4", mover="i4")
# A world on its way down. Its `actions` report their bounds from `bounds` on, and it reports its own at `report`.
_VISITOR = record_type(
    hidden="i8", hands=("i4", 2), sequences=("i4", 2), weight="f4", report="i4", bounds="i4", actions="i4"
)
_FRAME = record_type(start="i8", stop="i8", bounds="i8", node="i8", legal="i8", next="i8", shown="i8")
_TALLY = record_type(nodes="i8", ends="i8", infosets=("i8", 2), sequences=("i8", 2))
_SPARE_ROOM = 2  # times the estimated histories


@dataclass(frozen=True, kw_only=True)
class Forest(Tree):
    """Some public trees as one `Tree`, whose values and best responses therefore work here."""

    public_nodes: np.ndarray  # depth first
    root_nodes: np.ndarray  # where each tree's nodes start, and where the last one's stop


@dataclass(frozen=True, kw_only=True)
class PublicTrees(Forest):
    """Whole public trees. They work out a set's observation and its key only when asked."""

    betters: np.ndarray  # by seat and sequence, as `find_dominated` writes them
    private_states: np.ndarray  # by seat and set
    views: np.ndarray  # for each public node, its mover's observation of one world

    def observations(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        return observations_of(self.private_states[seat].take(infosets), self.views)

    def keys(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        return keys_of(self.observations(seat, infosets))


class _Roots(NamedTuple):
    states: Array
    worlds: Array
    world_starts: Array
    tables: Array  # which of the payoff tables is for each root's round
    payoffs: Array


class _Found(NamedTuple):
    """What the walk writes."""

    tallies: Array
    root_nodes: Array
    nodes: Array
    views: Array
    ends: Array
    # The rest are by seat.
    parents: Array
    starts: Array
    legal: Array
    private_states: Array
    betters: Array
    latest: Array  # for each sequence, the first sequence of the last set that it led to


def public_trees(ranges: Ranges, weights: np.ndarray, reward: str) -> PublicTrees:
    """A tree for each public state of `ranges`, each of which has a world. Each world has one of `weights`."""
    public = ranges.public
    worlds = np.zeros(len(weights), _VISITOR)
    worlds["hidden"] = ranges.worlds["hidden"]
    worlds["hands"] = ranges.worlds["hands"][:, :2]
    worlds["sequences"] = ranges.indices + 1
    worlds["weight"] = weights
    rounds, tables = np.unique(public.states["round"], return_inverse=True)
    payoffs = np.array([payoff_table(public.rules, reward, number) for number in rounds.tolist()], np.float32)
    roots = _Roots(public.states, worlds, ranges.roots.searchsorted(np.arange(len(tables) + 1)), tables, payoffs)
    histories = (public.histories / public.world_counts)[ranges.roots].sum()
    room = _SPARE_ROOM * int(histories) + 16 * len(worlds)
    while not (trees := _build(ranges, roots, room)):
        room *= 2
    return trees


def _build(ranges: Ranges, roots: _Roots, room: int) -> PublicTrees | None:
    """None if it needs more room. Pages that stay unused cost no memory."""
    parents, starts, legal = np.empty((3, 2, room + 1), np.int32)
    found = _Found(
        tallies=np.zeros(1, _TALLY),
        root_nodes=np.empty(len(roots.states) + 1, np.int64),
        nodes=np.empty(room, NODE),
        views=np.empty((room, OBSERVATION_SIZE), np.int8),
        ends=np.empty(room, END),
        parents=parents,
        starts=starts,
        legal=legal,
        private_states=np.empty((2, room), PRIVATE_STATE),
        betters=np.zeros((2, room), np.int8),
        latest=np.zeros((2, room), np.int32),
    )
    tally = found.tallies[0]
    root_sets = tuple(len(states) for states in ranges.private_states)
    for seat, count in enumerate(root_sets):
        tally["infosets"][seat] = count
        tally["sequences"][seat] = count + 1
        parents[seat, :count] = 0
        legal[seat, :count] = 0
        starts[seat, : count + 1] = np.arange(count + 1) + 1
    depth = MAX_ROUND_ACTIONS + 1
    stack = new_states(ranges.public.rules, depth), np.zeros(depth, _FRAME), np.empty(room, _VISITOR)
    if not _walk(roots, stack, np.empty(room, BOUNDS), np.empty(room, np.int64), found):
        return None
    counts = enumerate(tally["infosets"])
    return PublicTrees(
        seats=tuple(Choices(parents[seat, :n], starts[seat, : n + 1], legal[seat, :n]) for seat, n in counts),
        ends=found.ends[: tally["ends"]],
        nodes=int(tally["nodes"] + tally["ends"]),
        infosets=int(tally["infosets"].sum()) - sum(root_sets),
        root_sets=root_sets,
        public_nodes=found.nodes[: tally["nodes"]],
        root_nodes=found.root_nodes,
        betters=found.betters,
        private_states=found.private_states,
        views=found.views,
    )


@entry_point
def _walk(roots: _Roots, stack: tuple, bounds: Array, rivals: Array, found: _Found) -> bool:
    """Depth first, with a state, a frame and a run of `visitors` for each depth."""
    root_states, worlds, world_starts, tables, payoffs = roots
    states, frames, visitors = stack
    tally = found.tallies[0]
    for root in range(len(root_states)):
        found.root_nodes[root] = tally["nodes"]
        copy_into(states[:1], root_states[root : root + 1])
        frames[0]["start"] = 0
        frames[0]["bounds"] = 1  # the roots report to the first, which nobody reads
        frames[0]["stop"] = world_starts[root + 1] - world_starts[root]
        copy_into(visitors[: frames[0]["stop"]], worlds[world_starts[root] : world_starts[root + 1]])
        depth = 0
        arriving = True
        while depth >= 0:
            state = states[depth]
            frame = frames[depth]
            here = visitors[frame["start"] : frame["stop"]]
            if arriving:
                if not _has_room(tally, frame, state, len(found.ends)):
                    return False
                if not state["legal"]:
                    payoff = payoffs[tables[root], int(engine.is_over(state)), state["points"][0], state["points"][1]]
                    _add_ends(here, payoff, tally, bounds, found.ends)
                    depth -= 1
                    arriving = False
                    continue
                _arrive(state, frame, here, depth == 0, found)
            if frame["next"] == NUM_ACTIONS:
                if frame["node"] != NONE:
                    node = found.nodes[frame["node"]]
                    node["after"] = tally["nodes"]
                    mover = node["mover"]
                    find_dominated(node, here, found.starts[mover], bounds, rivals, found.betters[mover])
                depth -= 1
                arriving = False
                continue
            depth += 1
            copy_into(states[depth : depth + 1], states[depth - 1 : depth])
            frames[depth]["start"] = frame["stop"]
            frames[depth]["bounds"] = frame["bounds"]
            frames[depth]["stop"] = frame["stop"] + _branch(states[depth], frame, here, visitors[frame["stop"] :])
            arriving = True
    found.root_nodes[len(root_states)] = tally["nodes"]
    return True


@kernel
def _has_room(tally: Record, frame: Record, state: Record, room: int) -> bool:
    """Whether the arrays can hold all that a node adds. Each of its worlds may add a set, or hide each kind."""
    most = (frame["stop"] - frame["start"]) * (KINDS * PLACES + MAX_ROWS if state["legal"] else 1)
    sequences = max(tally["sequences"][0], tally["sequences"][1])
    used = max(tally["ends"], tally["nodes"], sequences, frame["stop"], frame["bounds"])
    return used + most < room


@kernel
def _add_ends(here: Array, payoff: float, tally: Record, bounds: Array, ends: Array) -> None:
    for index in range(len(here)):
        end = ends[tally["ends"] + index]
        copy_into(end["sequences"], here[index]["sequences"])
        end["payoff"] = payoff * here[index]["weight"]
        end["ways"] = here[index]["weight"]
        bounds[here[index]["report"]]["low"] = payoff
        bounds[here[index]["report"]]["high"] = payoff
    tally["ends"] += len(here)


@kernel
def _arrive(state: Record, frame: Record, here: Array, is_root: bool, found: _Found) -> None:
    """Find the actions that some world allows. If there is a choice, add a node, and take each world to its set."""
    mover = state["mover"]
    any_hand = 0
    for index in range(len(here)):
        any_hand |= here[index]["hands"][mover]
    frame["legal"] = legal_with(state["legal"], any_hand)
    frame["next"] = _next_action(frame["legal"], 0 if any_hand else TAKE)
    frame["shown"] = 0
    frame["node"] = NONE
    if count_actions(frame["legal"]) < 2 and not is_root:
        return
    tally = found.tallies[0]
    frame["node"] = tally["nodes"]
    tally["nodes"] += 1
    node = found.nodes[frame["node"]]
    node["mover"] = mover
    node["first"] = tally["infosets"][mover]
    observe(state, mover, found.views[frame["node"]])
    # Within a public node, the mover's last sequence tells its private state.
    first_sequence = tally["sequences"][mover]
    for index in range(len(here)):
        visitor = here[index]
        parent = visitor["sequences"][mover]
        legal = legal_with(state["legal"], visitor["hands"][mover])
        if found.latest[mover, parent] < first_sequence:
            number = tally["infosets"][mover]
            found.latest[mover, parent] = tally["sequences"][mover]
            found.parents[mover, number] = parent
            found.starts[mover, number] = tally["sequences"][mover]
            found.legal[mover, number] = legal
            private = found.private_states[mover, number]
            private["hidden"] = visitor["hidden"]
            private["hand"] = visitor["hands"][mover]
            private["public"] = frame["node"]
            tally["infosets"][mover] += 1
            tally["sequences"][mover] += count_actions(legal)
        visitor["sequences"][mover] = found.latest[mover, parent]
        visitor["actions"] = count_actions(legal)
        visitor["bounds"] = frame["bounds"]
        frame["bounds"] += visitor["actions"]
    node["stop"] = tally["infosets"][mover]
    found.starts[mover, node["stop"]] = tally["sequences"][mover]


@kernel
def _next_action(legal: int, action: int) -> int:
    """The first from this one on, or NUM_ACTIONS. The lowest kind stands for every card that goes face down."""
    kinds = unpack(legal)[0]
    lowest = count_bits((kinds & -kinds) - 1)
    while action < NUM_ACTIONS:
        if is_legal(legal, action) and (not hides(action) or kind_played(action) == lowest):
            break
        action += 1
    return action


@kernel
def _branch(state: Record, frame: Record, here: Array, there: Array) -> int:
    """Step `state` to the frame's next public child, and send its worlds `there`. Returns how many they are."""
    action = int(frame["next"])
    count = _play(state, frame, action, here, there) if action < TAKE else _call(state, frame, action, here, there)
    engine.step(state, action)
    return count


@kernel
def _follow(visitor: Record, mover: int, nth: int) -> None:
    """Take a world from its set along the set's `nth` action."""
    visitor["sequences"][mover] += nth
    visitor["report"] = visitor["bounds"] + nth


@kernel
def _play(state: Record, frame: Record, action: int, here: Array, there: Array) -> int:
    """A card face up keeps the worlds that hold its kind. One face down branches each world by every kind it holds."""
    mover = state["mover"]
    kinds, places, _ = unpack(frame["legal"])
    place = count_bits(places & (1 << action % PLACES) - 1)
    played = kinds if hides(action) else 1 << kind_played(action)
    has_node = frame["node"] != NONE
    count = 0
    for index in range(len(here)):
        hand = int(here[index]["hands"][mover])
        left = hand & played
        while left:
            kind = count_bits((left & -left) - 1)
            left &= left - 1
            copy_into(there[count : count + 1], here[index : index + 1])
            visitor = there[count]
            visitor["hands"][mover] = without_card(hand, kind)
            visitor["hidden"] |= hides(action) * kind << 4 * int(state["turn_count"])
            if has_node:
                _follow(visitor, mover, count_bits(hand & (1 << kind) - 1) * count_bits(places) + place)
            count += 1
    lender = 0
    while not here[lender]["hands"][mover] >> kind_played(action) & 1:
        lender += 1
    place_hand(state, mover, here[lender]["hands"][mover])
    frame["next"] = _next_action(frame["legal"], action + 1)
    return count


@kernel
def _call(state: Record, frame: Record, action: int, here: Array, there: Array) -> int:
    """A take has a child for each set of cards that it may turn up. The frame counts the worlds `shown` so far."""
    mover = state["mover"]
    _, places, calls = unpack(frame["legal"])
    call = count_bits(calls & (1 << action - TAKE) - 1)
    turned_up = 0
    for turn in range(state["turn_count"] if action < FIVES else 0):
        if state["turns"][turn] == DOWN * MAX_ROWS + row_of(action):
            turned_up |= 15 << 4 * turn
    first = frame["shown"]
    hidden = here[first]["hidden"]
    has_node = frame["node"] != NONE
    count = 0
    for index in range(first, len(here)):
        if (here[index]["hidden"] ^ hidden) & turned_up:
            continue
        # Those that are done gather at the front.
        copy_into(there[count : count + 1], here[index : index + 1])
        if index != first + count:
            copy_into(here[index : index + 1], here[first + count : first + count + 1])
            copy_into(here[first + count : first + count + 1], there[count : count + 1])
        if has_node:
            plays = count_bits(held_in(there[count]["hands"][mover])) * count_bits(places)
            _follow(there[count], mover, plays + call)
        count += 1
    if turned_up:
        place_hidden(state["turns"], hidden, state["cards"])
    frame["shown"] += count
    if frame["shown"] == len(here):
        frame["shown"] = 0
        frame["next"] = _next_action(frame["legal"], action + 1)
    return count
