"""Dominated actions: found from the ends of a public tree upward.

An action is *dominated* if another in its set does at least as well in every world, however both seats go on among
their undominated actions. Without them the game has the same value, and a policy that avoids them has the same
best-response values. Late in a round most choices are of this kind.
"""

import numpy as np

from donburiko_env.jit import Array, Record, count_bits, kernel, record_type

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
