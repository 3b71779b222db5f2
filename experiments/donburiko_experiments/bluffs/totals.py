"""Hidden cards added up in buckets of deals, and the figures with intervals that follow."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.arena.decisions import BAIT
from donburiko_env.cards import NONE
from donburiko_env.rules import MAX_POINTS
from donburiko_experiments.bluffs.cards import CONCEALMENT, DECEPTION, belief_labels, posterior_bluffs
from donburiko_experiments.bluffs.counts import ratio

KINDS = ("bait", "stash", "all")
_LABELS = 3  # bait, stash and neutral


class Figure(NamedTuple):
    heading: str
    style: str
    count_key: str  # of the number of cards behind it
    bounds: tuple[float, float] | None = None  # None for a share


ACTION = {
    "taken_if_hidden": Figure("Taken if hidden", "share", "free_choices"),
    "taken_if_shown": Figure("Taken if shown", "share", "free_choices"),
    "effect": Figure("Effect", "gap", "free_choices", (-1, 1)),
}
_FARTHEST = 30  # from one payout to another
BELIEF = {
    "error_before": Figure("Error before", "exact", "beliefs", (0, _FARTHEST)),
    "error_if_hidden": Figure("Error if hidden", "exact", "beliefs", (0, _FARTHEST)),
    "error_if_shown": Figure("Error if shown", "exact", "beliefs", (0, _FARTHEST)),
    "deceived": Figure("Deceived", "share", "beliefs"),
    "concealed": Figure("Only concealed", "share", "beliefs"),
    "relabelled": Figure("Relabelled", "share", "beliefs"),
}
WORTH = {
    "margin": {"worth": Figure("Points of margin", "points", "rolled_out", (-2 * MAX_POINTS, 2 * MAX_POINTS))},
    "win": {"worth": Figure("Points of win share", "gap", "rolled_out", (-1, 1))},
}


def no_totals(buckets: int, agents: int, players: int, figures: dict[str, Figure]) -> np.ndarray:
    """(buckets, groups, labels, 1 + figures, 2): sums and cases, first of free choices and then of each figure.

    The groups are each agent as hider, then each as victim, and then each seat as hider.
    """
    return np.zeros((buckets, 2 * agents + players, _LABELS, 1 + len(figures), 2))


def add_cards(
    totals: np.ndarray, table: np.ndarray, seating: np.ndarray, buckets: np.ndarray, figures: dict[str, Figure]
) -> None:
    """Each game of the table has a seating and a bucket."""
    agents = (totals.shape[1] - seating.shape[1]) // 2
    values = np.stack([table["free_choice"], *(_values(table, key) for key in figures)], axis=1)
    measured = np.isfinite(values)
    parts = np.stack([np.where(measured, values, 0), measured], axis=2)
    own = buckets[table["game"]]
    labels = table["bluff"] - BAIT
    np.add.at(totals, (own, seating[table["game"], table["seat"]], labels), parts)
    np.add.at(totals, (own, 2 * agents + table["seat"], labels), parts)
    faced = table["victim"] != NONE
    victims = agents + seating[table["game"], table["victim"]]
    np.add.at(totals, (own[faced], victims[faced], labels[faced]), parts[faced])


def _values(table: np.ndarray, key: str) -> np.ndarray:
    match key:
        case "effect":
            return table["taken_if_hidden"] - table["taken_if_shown"]
        case "deceived":
            holds = belief_labels(table) == DECEPTION
        case "concealed":
            holds = belief_labels(table) == CONCEALMENT
        case "relabelled":
            holds = posterior_bluffs(table) != table["bluff"]
        case _:
            return table[key]
    return np.where(np.isnan(table["error_if_hidden"]), np.nan, holds)


def summarise(totals: np.ndarray, names: Sequence[str], figures: dict[str, Figure]) -> dict[str, Any]:
    groups = [_by_kind(totals[:, group], figures) for group in range(totals.shape[1])]
    return {
        "agents": dict(zip(names, groups, strict=False)),
        "victims": dict(zip(names, groups[len(names) :], strict=False)),
        "seats": groups[2 * len(names) :],
    }


def _by_kind(totals: np.ndarray, figures: dict[str, Figure]) -> dict[str, Any]:
    parts = totals[:, 0], totals[:, 1], totals.sum(axis=1)
    return {kind: _figures(part, figures) for kind, part in zip(KINDS, parts, strict=True)}


def _figures(totals: np.ndarray, figures: dict[str, Figure]) -> dict[str, Any]:
    """A figure with no cases is None."""
    free, hidden = totals[:, 0].sum(axis=0)
    found: dict[str, Any] = {"hidden": int(hidden)}
    for place, (key, figure) in enumerate(figures.items(), 1):
        sums, cases = totals[:, place].T
        estimate = ratio(sums, cases, figure.bounds) or {}
        found[figure.count_key] = int(cases.sum())
        found[key] = estimate.get("value")
        found[f"{key}_interval"] = estimate.get("interval")
    return found | {"unasked": int(free) - found["free_choices"]}
