"""A tree of every player's information sets, grown over worlds drawn from the searcher's observation."""

from typing import NamedTuple

import numpy as np

from donburiko_agents.base.repeats import key_of_row
from donburiko_agents.search.default_policy import WORKSPACE, default_action, estimated_payouts
from donburiko_env.actions import FIVES, NUM_ACTIONS, TAKE, as_seen, hides, row_of
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import write_mask
from donburiko_env.core.random_keys import Key, branch
from donburiko_env.core.rewards import winner_bits
from donburiko_env.core.scoring import tally_of
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS, WORLD, fit, redraw
from donburiko_env.jit import Array, Record, copy_into, entry_point, kernel, record_type
from donburiko_env.rules import MAX_PLAYERS, Rules

_MOST_NODES = 1 << 17  # 85 MB; past it the tree stops growing

# In shares of the win, chosen by play against the scripted agents.
_ROOT_EXPLORATION = 0.06
_EXPLORATION = 0.24
_DOUBT = 0.025
_OWN_TRIAL = 3  # visits for which a node still follows the rules of thumb
_RIVAL_TRIAL = 15
_SPREAD = 0.4  # how uncertain a lead is
_SPREAD_A_POINT = 0.4  # more for each point that the leader still needs
_POINT = 0.001  # so that points still count once the game is won or lost

_NODE = record_type(
    key="u8", visits="i4", total="f4", action_visits=("f4", NUM_ACTIONS), action_totals=("f4", NUM_ACTIONS)
)
_WALK = record_type(
    nodes="i8",  # in use
    depth="i8",
    path=("i8", (MAX_ROUND_ACTIONS, 3)),  # node, action, mover
    known=("u8", MAX_PLAYERS),  # a hash of all that each player has learnt since the root
    values=("f8", MAX_PLAYERS),
    mask=("i1", NUM_ACTIONS),
    world=WORLD,
    workspace=WORKSPACE,
)


class Tree(NamedTuple):
    """The memory of one thread's searches."""

    states: Array  # the root, and the current simulation
    nodes: Array
    table: Array  # a hash table of the nodes, by their keys
    walks: Array


def new_tree(rules: Rules, simulations: int) -> Tree:
    nodes = np.empty(min(simulations + 1, _MOST_NODES), _NODE)
    walks = np.zeros(1, _WALK)
    walks["workspace"]["payouts"] = estimated_payouts(rules)
    return Tree(new_states(rules, 2), nodes, np.empty(2 << len(nodes).bit_length(), np.int32), walks)


@entry_point
def search(tree: Tree, simulations: int, observations: Array, masks: Array, keys: Array, actions: Array) -> None:
    """The best action for each observation."""
    states, nodes, table, walks = tree
    walk = walks[0]
    root = nodes[0]
    for row in range(len(observations)):
        key = key_of_row(keys[row], observations[row])
        fit(states[0], observations[row], key, walk["world"])
        table[:] = NONE
        walk["nodes"] = 0
        _new_node(nodes, walk, key)
        for _ in range(simulations if masks[row].sum() > 1 else 1):
            action = _select(root, masks[row], _ROOT_EXPLORATION, 0.0)
            # The nth try of every action meets the same world and the same random numbers, so that they compare fairly.
            noise = branch(key, int(root["action_visits"][action]))
            copy_into(states[1:2], states[0:1])
            redraw(states[1], states[0]["mover"], branch(noise, 0), walk["world"])
            _simulate(states[1], action, branch(noise, 1), tree)
        actions[row] = _most_tried(root)


@kernel
def _simulate(state: Record, action: int, key: Key, tree: Tree) -> None:
    """Make `action` at the root, go down the tree, add a node, play the round out, and credit each choice made."""
    nodes = tree.nodes
    walk = tree.walks[0]
    workspace = walk["workspace"]
    for player in range(state["rules"]["players"]):
        hand = 0
        for kind in range(KINDS):
            hand = 3 * hand + int(state["hands"][player, kind])
        walk["known"][player] = np.uint64(hand * MAX_PLAYERS + player)
        for row in range(state["rules"]["rows"]):
            walk["known"][player] = branch(walk["known"][player], tally_of(state["seen"][player, row]))
    walk["depth"] = 0
    workspace["planned"] = 0
    node = turn = 0
    while True:
        mover = state["mover"]
        if node != NONE:
            step = walk["path"][walk["depth"]]
            step[0] = node
            step[1] = action
            step[2] = mover
            walk["depth"] += 1
            _tell(state, action, walk)
        engine.step(state, int(action))
        if not state["legal"]:
            break
        turn += 1
        if node != NONE:
            node = _find(nodes, tree.table, walk, walk["known"][state["mover"]]) if nodes[node]["visits"] else NONE
        if node != NONE:
            workspace["planned"] = 0
        trial = _OWN_TRIAL if state["mover"] == walk["path"][0, 2] else _RIVAL_TRIAL
        if node != NONE and nodes[node]["visits"] >= trial:
            write_mask(state["legal"], walk["mask"])
            action = _select(nodes[node], walk["mask"], _EXPLORATION, _DOUBT)
        else:
            action = default_action(state, branch(key, turn), workspace)
    _evaluate(state, walk["values"])
    for depth in range(walk["depth"]):
        step = walk["path"][depth]
        visited = nodes[step[0]]
        made = step[1]
        value = walk["values"][step[2]]
        visited["visits"] += 1
        visited["total"] += value
        visited["action_visits"][made] += 1
        visited["action_totals"][made] += value


@kernel
def _tell(state: Record, action: int, walk: Record) -> None:
    """Add to each player's hash what the coming action shows them."""
    shown = action
    if hides(action):
        shown = NUM_ACTIONS + as_seen(action)
    elif TAKE <= action < FIVES:
        shown += 2 * NUM_ACTIONS * tally_of(state["cards"][row_of(action)])
    for player in range(state["rules"]["players"]):
        own = player == state["mover"] and action < TAKE
        walk["known"][player] = branch(walk["known"][player], action if own else shown)


@kernel
def _find(nodes: Array, table: Array, walk: Record, key: Key) -> int:
    """The node of an information set, made if it is new; NONE if the tree is full."""
    place = np.int64(key >> np.uint64(1)) & len(table) - 1
    while table[place] != NONE and nodes[table[place]]["key"] != key:
        place = place + 1 & len(table) - 1
    if table[place] == NONE and walk["nodes"] < len(nodes):
        table[place] = _new_node(nodes, walk, key)
    return int(table[place])


@kernel
def _new_node(nodes: Array, walk: Record, key: Key) -> int:
    node = nodes[walk["nodes"]]
    node["key"] = key
    node["visits"] = 0
    node["total"] = 0
    node["action_visits"][:] = 0
    node["action_totals"][:] = 0
    walk["nodes"] += 1
    return walk["nodes"] - 1


@kernel
def _select(node: Record, mask: Array, exploration: float, doubt: float) -> int:
    """Upper confidence bounds, where each action starts with one imagined try at a little under the node's mean."""
    start = np.float32(node["total"] / max(node["visits"], 1) - doubt)
    bonus = np.float32(exploration * np.sqrt(np.log(node["visits"] + 2.0)))
    best = np.float32(-1e9)
    choice = 0
    for action in range(NUM_ACTIONS):
        if mask[action]:
            tries = node["action_visits"][action] + np.float32(1)
            score = (node["action_totals"][action] + start + bonus * np.sqrt(tries)) / tries
            if score > best:
                best = score
                choice = action
    return choice


@kernel
def _most_tried(root: Record) -> int:
    best = -1.0
    choice = 0
    for action in range(NUM_ACTIONS):
        tries = root["action_visits"][action]
        score = tries + root["action_totals"][action] / (tries + 1) / 2 if tries else -1.0
        if score > best:
            best = score
            choice = action
    return choice


@kernel
def _evaluate(state: Record, values: Array) -> None:
    """Each player's share of the win; or between rounds an estimate of it, where a lead counts more near the goal."""
    players = state["rules"]["players"]
    most = 0
    total = 0.0
    for player in range(players):
        most = max(most, state["points"][player])
    winners = winner_bits(state)
    spread = _SPREAD + _SPREAD_A_POINT * (state["rules"]["goal"] - most)
    for player in range(players):
        behind = state["points"][player] - most
        values[player] = winners >> player & 1 if winners else np.exp(behind / spread)
        total += values[player]
    for player in range(players):
        values[player] = values[player] / total + _POINT * (state["points"][player] - most)
