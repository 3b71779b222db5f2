"""The public trees of two-player subgames, to the end of the round.

The engine is stepped once for each public node, and the worlds that come to the node go along in an array. A node
holds an information set for each of its mover's private states.
"""

from dataclasses import replace

import numpy as np

from donburiko_agents.solver.deals import Opening
from donburiko_agents.solver.keys import key_of
from donburiko_agents.solver.subgames.dominance import BOUNDS, find_dominated
from donburiko_agents.solver.subgames.forest import NODE, Forest
from donburiko_agents.solver.subgames.payoffs import payoff_table
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.subgames.secrets import (
    held_in,
    legal_with,
    place_hand,
    place_hidden,
    place_private_state,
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

_INFOSET = record_type(hidden="i8", hand="i4", node="i4")
# A world on its way down. Its `actions` report their bounds from `bounds` on, and it reports its own at `report`.
_VISITOR = record_type(
    hidden="i8", hands=("i4", 2), sequences=("i4", 2), weight="f4", report="i4", bounds="i4", actions="i4"
)
_FRAME = record_type(start="i8", stop="i8", bounds="i8", node="i8", legal="i8", next="i8", shown="i8")
_TALLY = record_type(nodes="i8", ends="i8", infosets=("i8", 2), sequences=("i8", 2))
_SPARE_ROOM = 2  # times the estimated histories


class PublicTrees:
    """A tree for each public state of `ranges`, each of which has a world. Each world has one of `weights`.

    Attributes:
        whole: the trees.
        betters: by seat and sequence, as `find_dominated` writes them.
    """

    def __init__(self, ranges: Ranges, weights: np.ndarray, reward: str) -> None:
        self.ranges = ranges
        public = ranges.public
        rounds, tables = np.unique(public.states["round"], return_inverse=True)
        payoffs = np.array([payoff_table(public.rules, reward, number) for number in rounds.tolist()], np.float32)
        roots = public.states, ranges.roots.searchsorted(np.arange(len(tables) + 1)), tables, payoffs
        worlds = np.zeros(len(weights), _VISITOR)
        worlds["hidden"] = ranges.worlds["hidden"]
        worlds["hands"] = ranges.worlds["hands"][:, :2]
        worlds["sequences"] = ranges.indices + 1
        worlds["weight"] = weights
        histories = (public.histories / public.world_counts)[ranges.roots].sum()
        room = _SPARE_ROOM * int(histories) + 16 * len(worlds)
        while not self._build(roots, worlds, room):
            room *= 2

    def _build(self, roots: tuple, worlds: np.ndarray, room: int) -> bool:
        """False if it needs more room. Pages that stay unused cost no memory."""
        root_sets = [len(states) for states in self.ranges.private_states]
        tallies = np.zeros(1, _TALLY)
        parents, starts, legal = np.empty((3, 2, room + 1), np.int32)
        self.betters = np.zeros((2, room), np.int8)
        for seat, count in enumerate(root_sets):
            tallies["infosets"][0, seat] = count
            tallies["sequences"][0, seat] = count + 1
            parents[seat, :count] = 0
            legal[seat, :count] = 0
            starts[seat, : count + 1] = np.arange(count + 1) + 1
        self._infosets = np.empty((2, room), _INFOSET)
        self._views = np.empty((room, OBSERVATION_SIZE), np.int8)
        sets = parents, starts, legal, self._infosets, np.zeros((2, room), np.int32)
        root_nodes = np.empty(len(roots[0]) + 1, np.int64)
        nodes = np.empty(room, NODE)
        ends = np.empty(room, END)
        depth = MAX_ROUND_ACTIONS + 1
        stack = new_states(self.ranges.public.rules, depth), np.zeros(depth, _FRAME), np.empty(room, _VISITOR)
        dominance = np.empty(room, BOUNDS), np.empty(room, np.int64), self.betters
        if not _walk(roots, worlds, stack, tallies, root_nodes, nodes, self._views, sets, dominance, ends):
            return False
        tally = tallies[0]
        no_keys = np.empty(0, np.uint64)
        first, second = (
            Choices(parents[seat, :count], starts[seat, : count + 1], no_keys, legal[seat, :count], self._views[:0])
            for seat, count in enumerate(tally["infosets"])
        )
        sizes = int(tally["nodes"] + tally["ends"]), int(tally["infosets"].sum()) - sum(root_sets)
        tree = Tree(Opening((), 1.0, 1), (first, second), ends[: tally["ends"]], 1.0, *sizes)
        self.whole = Forest(tree, nodes[: tally["nodes"]], root_nodes, root_sets)
        return True

    def observations(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        observations = np.empty((len(infosets), OBSERVATION_SIZE), np.int8)
        _observe(self._views, self._infosets[seat], infosets, observations)
        return observations

    def with_observations(self) -> Tree:
        """`tree`, with an observation for each set. Those that stand for the roots' private states are zeros."""
        seats = []
        for seat, choices in enumerate(self.whole.tree.seats):
            observations = self.observations(seat, np.arange(self.whole.root_sets[seat], len(choices.parents)))
            seats.append(replace(choices, observations=np.pad(observations, ((self.whole.root_sets[seat], 0), (0, 0)))))
        return replace(self.whole.tree, seats=(seats[0], seats[1]))

    def keys(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        """By which a `TabularPolicy` knows these sets."""
        keys = np.empty(len(infosets), np.uint64)
        _write_keys(self._views, self._infosets[seat], infosets, np.empty(OBSERVATION_SIZE, np.int8), keys)
        return keys


@entry_point
def _observe(views: Array, infosets: Array, indices: Array, observations: Array) -> None:
    for row in range(len(indices)):
        _observe_set(views, infosets[indices[row]], observations[row])


@entry_point
def _write_keys(views: Array, infosets: Array, indices: Array, observation: Array, keys: Array) -> None:
    for row in range(len(indices)):
        _observe_set(views, infosets[indices[row]], observation)
        keys[row] = key_of(observation)


@kernel
def _observe_set(views: Array, infoset: Record, observation: Array) -> None:
    copy_into(observation, views[infoset["node"]])
    place_private_state(observation, infoset["hand"], infoset["hidden"])


@entry_point
def _walk(
    roots: tuple,
    worlds: Array,
    stack: tuple,
    tallies: Array,
    root_nodes: Array,
    nodes: Array,
    views: Array,
    sets: tuple,
    dominance: tuple,
    ends: Array,
) -> bool:
    """Depth first, with a state, a frame and a run of `visitors` for each depth."""
    root_states, world_starts, tables, payoffs = roots
    states, frames, visitors = stack
    bounds, rivals, betters = dominance
    tally = tallies[0]
    for root in range(len(root_states)):
        root_nodes[root] = tally["nodes"]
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
                if not _has_room(tally, frame, state, len(ends)):
                    return False
                if not state["legal"]:
                    payoff = payoffs[tables[root], int(engine.is_over(state)), state["points"][0], state["points"][1]]
                    _add_ends(here, payoff, tally, bounds, ends)
                    depth -= 1
                    arriving = False
                    continue
                _arrive(state, frame, here, depth == 0, tally, nodes, views, sets)
            if frame["next"] == NUM_ACTIONS:
                if frame["node"] != NONE:
                    node = nodes[frame["node"]]
                    node["after"] = tally["nodes"]
                    find_dominated(node, here, sets[1][node["mover"]], bounds, rivals, betters[node["mover"]])
                depth -= 1
                arriving = False
                continue
            depth += 1
            copy_into(states[depth : depth + 1], states[depth - 1 : depth])
            frames[depth]["start"] = frame["stop"]
            frames[depth]["bounds"] = frame["bounds"]
            frames[depth]["stop"] = frame["stop"] + _branch(states[depth], frame, here, visitors[frame["stop"] :])
            arriving = True
    root_nodes[len(root_states)] = tally["nodes"]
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
def _arrive(
    state: Record, frame: Record, here: Array, is_root: bool, tally: Record, nodes: Array, views: Array, sets: tuple
) -> None:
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
    parents, starts, legal, infosets, latest = sets
    frame["node"] = tally["nodes"]
    tally["nodes"] += 1
    node = nodes[frame["node"]]
    node["mover"] = mover
    node["first"] = tally["infosets"][mover]
    observe(state, mover, views[frame["node"]])
    # Within a public node, the mover's last sequence tells its private state.
    first_sequence = tally["sequences"][mover]
    for index in range(len(here)):
        visitor = here[index]
        parent = visitor["sequences"][mover]
        if latest[mover, parent] < first_sequence:
            number = tally["infosets"][mover]
            latest[mover, parent] = tally["sequences"][mover]
            parents[mover, number] = parent
            starts[mover, number] = tally["sequences"][mover]
            legal[mover, number] = legal_with(state["legal"], visitor["hands"][mover])
            infosets[mover, number]["hidden"] = visitor["hidden"]
            infosets[mover, number]["hand"] = visitor["hands"][mover]
            infosets[mover, number]["node"] = frame["node"]
            tally["infosets"][mover] += 1
            tally["sequences"][mover] += count_actions(legal[mover, number])
        visitor["sequences"][mover] = latest[mover, parent]
        visitor["actions"] = count_actions(legal_with(state["legal"], visitor["hands"][mover]))
        visitor["bounds"] = frame["bounds"]
        frame["bounds"] += visitor["actions"]
    node["stop"] = tally["infosets"][mover]
    starts[mover, node["stop"]] = tally["sequences"][mover]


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
