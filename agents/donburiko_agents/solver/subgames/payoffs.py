"""What the end of a round pays seat 0 in a two-player subgame."""

import functools

import numpy as np

from donburiko_agents.search.value_table import round_values
from donburiko_env.core.rewards import final_values, win_reward
from donburiko_env.rules import Rules


@functools.lru_cache(maxsize=256)
def payoff_table(rules: Rules, reward: str, round_number: int) -> np.ndarray:
    """By whether the game is over, and both seats' points. While it goes on, `round_values` gives the win share."""
    size = rules.total_points + 1
    points = np.indices((size, size)).reshape(2, -1).T
    table = np.tile(final_values(points, reward)[:, 0], (2, 1))
    if reward == "win":
        goes_on = (points.max(axis=1) < rules.goal) & (points.sum(axis=1) < rules.total_points)
        if round_number < rules.rounds:
            table[0, goes_on] = round_values(rules)(points[goes_on], np.full(goes_on.sum(), round_number))[:, 0]
        table = win_reward(table, 2)
    return table.reshape(2, size, size)
