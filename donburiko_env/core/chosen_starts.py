"""Games that start at chosen scores, or in a later round."""

from typing import Any

import numpy as np

from donburiko_env.core.decks import deal_next
from donburiko_env.jit import Array, Record, kernel, record_type
from donburiko_env.rules import MAX_PLAYERS, Rules
from donburiko_env.utils import InvalidValueError, whole_number
from donburiko_env.utils.checks import whole_numbers

# How a place in a batch began one `episode`. Its `round` is 0 if that was as the rules say.
START = record_type(episode="i8", round="i1", points=("i1", MAX_PLAYERS))


def points_for_game(rules: Rules, points: Any) -> np.ndarray:
    if points is None:
        return np.full(rules.players, rules.start_points, np.int64)
    if not (isinstance(points, list | tuple) or np.ndim(points) == 1) or len(points) != rules.players:
        raise InvalidValueError(f"points must list {rules.players} scores, one for each seat, not {points!r}", "points")
    scores = [whole_number("points", score, 0) for score in points]
    _check_game_goes_on(rules, max(scores), sum(scores))
    return np.array(scores, np.int64)


def starts_for_batch(rules: Rules, points: Any, rounds: Any, count: int) -> np.ndarray:
    """`START` records. One list of points, or one round, stands for every game's."""
    starts = np.zeros(count, START)
    if points is None and rounds is None:
        return starts
    starts["round"] = whole_numbers("rounds", 1 if rounds is None else rounds, 1, rules.rounds, count)
    if np.ndim(points) < 2:
        starts["points"][:, : rules.players] = points_for_game(rules, points)
        return starts
    if np.shape(points) != (count, rules.players):
        raise ValueError(f"points must have shape {(count, rules.players)}, not {np.shape(points)}")
    scores = whole_numbers("points", np.ravel(points), 0, rules.total_points).reshape(count, rules.players)
    _check_game_goes_on(rules, scores.max(initial=0), scores.sum(axis=1).max(initial=0))
    starts["points"][:, : rules.players] = scores
    return starts


def _check_game_goes_on(rules: Rules, most: int, total: int) -> None:
    """No round opens once a player has the goal, or the bank is empty."""
    if most >= rules.goal:
        raise InvalidValueError(f"points ({most}) must be below goal ({rules.goal})", "points")
    if total >= rules.total_points:
        message = f"the sum of points ({total}) must be below total_points ({rules.total_points})"
        raise InvalidValueError(message, "points")


@kernel
def deal_at(state: Record, points: Array, first_round: int, decks: Array) -> None:
    """Deal this round to a game in which no move has been made. The bank holds what the players don't."""
    state["round"] = first_round - 1
    for player in range(state["rules"]["players"]):
        state["bank"] += state["points"][player] - points[player]
        state["points"][player] = points[player]
    deal_next(state, decks)
