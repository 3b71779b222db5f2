"""Who won, and the two kinds of reward. Both sum to zero."""

from typing import Any

import numpy as np

from donburiko_env.core.engine import is_over, step_or_forfeit
from donburiko_env.core.state import FORFEITED
from donburiko_env.jit import Array, Record, count_bits, kernel
from donburiko_env.utils import one_of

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
def win_reward(share: Any, players: int) -> Any:
    """The reward `win` for a share of the win: 1 for all of it, and 0 for the fair share."""
    return (players * share - 1) / (players - 1)


def win_shares(winners: np.ndarray) -> np.ndarray:
    return winners / winners.sum(axis=-1, keepdims=True)


def final_values(points: np.ndarray, reward: str) -> np.ndarray:
    """Each player's share of the win, or their margin, for (n, players) points at the end of a game."""
    return margins(points) if reward == "margin" else win_shares(points == points.max(axis=1, keepdims=True))


def margins(scores: np.ndarray) -> np.ndarray:
    return (scores.shape[1] * scores - scores.sum(axis=1, keepdims=True)) / (scores.shape[1] - 1)


@kernel
def step_and_pay(state: Record, action: int, reward: int, rewards: Array) -> None:
    """Make a legal action or a forfeit, and write each seat's reward for it. Only the mover's points can change."""
    players, mover = len(rewards), state["mover"]
    points_before = state["points"][mover]
    step_or_forfeit(state, action)
    if state["phase"] == FORFEITED:
        _at_the_others_cost(mover, -1 if reward == WIN else -int(state["rules"]["goal"]), rewards)
    elif reward == MARGIN:
        _at_the_others_cost(mover, int(state["points"][mover] - points_before), rewards)
    elif is_over(state):
        winners = winner_bits(state)
        for player in range(players):
            rewards[player] = win_reward((winners >> player & 1) / count_bits(winners), players)
    else:
        for player in range(players):
            rewards[player] = 0.0


@kernel
def _at_the_others_cost(mover: int, gain: int, rewards: Array) -> None:
    cost = -gain / (len(rewards) - 1)
    for player in range(len(rewards)):
        rewards[player] = cost
    rewards[mover] = gain
