"""The figures of bluffing and deception, and their intervals, which come from the spread between buckets of deals."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from donburiko_env.records import GameRecord
from donburiko_env.rules import MAX_POINTS
from donburiko_experiments.runs.estimates import mean_interval, share_interval

BUCKETS = 200  # whole deals or matches go in each, so they are independent, and memory doesn't grow with the games
KINDS = ("bait", "stash", "all")

Bounds = tuple[float, float]


class Figure(NamedTuple):
    heading: str
    style: str = "share"
    bounds: Bounds | None = None  # None for a share
    count_key: str = ""  # of the number of hidden cards behind a figure of deception


Figures = dict[str, Figure]

_POINTS = -MAX_POINTS, MAX_POINTS
_ERROR = 0, 30  # the farthest that one payout is from another
BLUFFING = {
    "hide_rate": Figure("Hidden"),
    "bait_rate": Figure("Baits"),
    "stash_rate": Figure("Stashes"),
    "bait_taken": Figure("Bait taken"),
    "stash_stolen": Figure("Stash stolen"),
    "stash_collected": Figure("Stash collected"),
    "bait_earns": Figure("A bait earns", "points", _POINTS),
    "stash_earns": Figure("A stash earns", "points", _POINTS),
    "bait_taker_gains": Figure("Its taker gains", "points", _POINTS),
    "stash_thief_gains": Figure("Its thief gains", "points", _POINTS),
    "information": Figure("Bits given away", "bits"),
}
ACTION = {
    "taken_if_hidden": Figure("Taken if hidden", count_key="free_choices"),
    "taken_if_shown": Figure("Taken if shown", count_key="free_choices"),
    "effect": Figure("Effect", "gap", (-1, 1), "free_choices"),
}
ERRORS = {
    "error_before": Figure("Error before", "exact", _ERROR, "beliefs"),
    "error_if_hidden": Figure("Error if hidden", "exact", _ERROR, "beliefs"),
    "error_if_shown": Figure("Error if shown", "exact", _ERROR, "beliefs"),
}
BELIEF = {
    "deceived": Figure("Deceived", count_key="beliefs"),
    "error_added": Figure("Error added", "exact", _ERROR, "beliefs"),
    "concealed": Figure("Only concealed", count_key="beliefs"),
    "relabelled": Figure("Relabelled", count_key="beliefs"),
}
WORTH = {
    "margin": {"worth": Figure("Points of margin", "points", (-2 * MAX_POINTS, 2 * MAX_POINTS), "rolled_out")},
    "win": {"worth": Figure("Points of win share", "gap", (-1, 1), "rolled_out")},
}


def with_controls(figures: Figures) -> Figures:
    """Each figure of deception, then that of a blind hider in the same positions, and the first less the second."""
    found = {}
    for key, figure in figures.items():
        low, high = figure.bounds or (0, 1)
        signed = {"share": "gap", "exact": "fine points"}.get(figure.style, figure.style)
        found[key] = figure
        found[f"blind_{key}"] = figure._replace(count_key=f"blind_{figure.count_key}")
        found[f"excess_{key}"] = figure._replace(style=signed, bounds=(low - high, high - low))
    return found


def bucket_of(record: GameRecord, deals: dict[Hashable, int]) -> int:
    """As its tournament had it. Without one, games on the same first deck are one deal, which `deals` numbers."""
    return (record.match.number if record.match else deals.setdefault(record.decks[:1], len(deals))) % BUCKETS


def ratio(sums: np.ndarray, cases: np.ndarray, bounds: Bounds | None = None) -> dict[str, Any] | None:
    """A total over its cases, with the spread between the buckets that had any. With no `bounds` it is a share."""
    used = cases > 0
    if not (buckets := int(used.sum())):
        return None
    value, residuals = _linearised(sums[used], cases[used])
    variance = float((residuals**2).sum() / max(buckets - 1, 1))
    interval = mean_interval(value, variance, buckets, *bounds) if bounds else share_interval(value, variance, buckets)
    return {"value": value, "interval": interval, "cases": int(cases.sum())}


def difference(one: np.ndarray, other: np.ndarray, bounds: Bounds) -> dict[str, Any] | None:
    """Of two ratios, each given as its sums and its cases by bucket. They are paired, bucket by bucket."""
    if not (fewest := int(min(np.count_nonzero(one[1]), np.count_nonzero(other[1])))):
        return None
    used = one[1] + other[1] > 0
    first, first_residuals = _linearised(*one[:, used])
    second, second_residuals = _linearised(*other[:, used])
    squared_error = ((first_residuals - second_residuals) ** 2).mean() / max(used.sum() - 1, 1)
    return {"value": first - second, "interval": mean_interval(first - second, squared_error * fewest, fewest, *bounds)}


def _linearised(sums: np.ndarray, cases: np.ndarray) -> tuple[float, np.ndarray]:
    """A ratio, and by the delta method each bucket's deviation from it."""
    value = float(sums.sum() / cases.sum())
    return value, (sums - value * cases) / cases.mean()
