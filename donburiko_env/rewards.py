"""Who won, and the two kinds of reward. Both sum to zero."""

import numpy as np

from donburiko_env.checks import one_of
from donburiko_env.compiler import Record, kernel
from donburiko_env.engine import is_over
from donburiko_env.primitives import count_bits
from donburiko_env.state import FORFEITED

REWARDS = ("win", "margin")
WIN, MARGIN = range(2)
UNITS = {"win": "wins less losses a game", "margin": "points of margin a game"}
ON_ILLEGAL = ("raise", "forfeit")


def reward_code(reward: str) -> int:
    return REWARDS.index(one_of("reward", reward, REWARDS))


def forfeits(on_illegal: str) -> bool:
    return one_of("on_illegal", on_illegal, ON_ILLEGAL) == "forfeit"


@kernel
def winner_bits(state: Record) -> int:
    """A bit for each winner: those with the most points, or all but the player who forfeited."""
    players = int(state["rules"]["players"])
    if not is_over(state):
        return 0
    if state["phase"] == FORFEITED:
        return (1 << players) - 1 ^ 1 << int(state["mover"])
    most = bits = 0
    for player in range(players):
        most = max(most, state["points"][player])
    for player in range(players):
        bits |= int(state["points"][player] == most) << player
    return bits


@kernel
def write_rewards(state: Record, reward: int, mover: int, points_before: int, rewards: np.ndarray) -> None:
    """Each seat's reward for the action just made by `mover`, who alone can have gained or lost points by it."""
    players = len(rewards)
    if state["phase"] == FORFEITED:
        _at_the_others_cost(mover, -1 if reward == WIN else -int(state["rules"]["goal"]), rewards)
    elif reward == MARGIN:
        _at_the_others_cost(mover, int(state["points"][mover] - points_before), rewards)
    elif is_over(state):
        winners = winner_bits(state)
        for player in range(players):
            share = (winners >> player & 1) / count_bits(winners)
            rewards[player] = (players * share - 1) / (players - 1)
    else:
        for player in range(players):
            rewards[player] = 0.0


@kernel
def _at_the_others_cost(mover: int, gain: int, rewards: np.ndarray) -> None:
    cost = -gain / (len(rewards) - 1)
    for player in range(len(rewards)):
        rewards[player] = cost
    rewards[mover] = gain
