"""How an entrant's strength changes over the games of a match."""

from typing import Any

import numpy as np

from donburiko_experiments.runs.estimates import mean_interval, share_interval


def by_game(shares: np.ndarray, margins: np.ndarray, most: int) -> dict[str, Any]:
    """From one entrant's (matches, games) scores. A margin is at most `most`.

    Its gains compare the last quarter of the games with the first quarter, and with the first game, within each match.
    """
    quarter = max(shares.shape[1] // 4, 1)
    return {
        "by_game": [_figures(*scores, most) for scores in zip(shares.T, margins.T, strict=True)],
        "gains": [_gain(shares, margins, most, first, quarter) for first in dict.fromkeys((quarter, 1))],
    }


def _moment(scores: np.ndarray) -> tuple[float, float, int]:
    return float(scores.mean()), float(scores.var(ddof=min(len(scores) - 1, 1))), len(scores)


def _figures(shares: np.ndarray, margins: np.ndarray, most: int) -> dict[str, Any]:
    share, margin = _moment(np.minimum(shares, 1)), _moment(margins)
    return {
        "win_share": share[0],
        "interval": share_interval(*share),
        "margin": margin[0],
        "margin_interval": mean_interval(*margin, -most, most),
    }


def _gain(shares: np.ndarray, margins: np.ndarray, most: int, first: int, last: int) -> dict[str, Any]:
    share, margin = (_moment(one[:, -last:].mean(axis=1) - one[:, :first].mean(axis=1)) for one in (shares, margins))
    return {
        "first_games": first,
        "last_games": last,
        "win_share": share[0],
        "interval": mean_interval(*share, -1, 1),
        "margin": margin[0],
        "margin_interval": mean_interval(*margin, -2 * most, 2 * most),
    }
