"""Hidden cards added up in buckets of deals, and the figures of deception that follow."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BAIT
from donburiko_env.cards import NONE
from donburiko_experiments.bluffs.cards import CONCEALMENT, DECEPTION, belief_labels, posterior_bluffs
from donburiko_experiments.bluffs.figures import KINDS, Figures, difference, ratio, with_controls

_LABELS = 3  # bait, stash and neutral

Group = tuple[str, str | int]  # a key of the summary, with an agent's label or a seat


def no_totals(buckets: int, agents: int, players: int, figures: Figures) -> np.ndarray:
    """(buckets, groups, labels, 1 + figures, 2): sums and cases, first of free choices and then of each figure.

    The groups are each agent as hider, then each as victim, and then each seat as hider. The labels come twice: for
    the cards that were played, and for the blind hider's.
    """
    return np.zeros((buckets, 2 * agents + players, 2 * _LABELS, 1 + len(figures), 2))


def upgraded(totals: np.ndarray) -> np.ndarray:
    """Older chunks have no blind hider. Its NaN spreads to any sum, which would compare different games."""
    return totals if totals.shape[2] > _LABELS else np.concatenate([totals, totals * np.nan], axis=2)


def add_cards(
    totals: np.ndarray, table: np.ndarray, seating: np.ndarray, buckets: np.ndarray, figures: Figures
) -> None:
    """Each game of the table has a seating and a bucket."""
    agents = (totals.shape[1] - seating.shape[1]) // 2
    games = table["game"]
    victims = np.where(table["victim"] == NONE, NONE, agents + seating[games, table["victim"]])
    groups = np.stack([seating[games, table["seat"]], victims, 2 * agents + table["seat"]])
    labels = table["bluff"] - BAIT + _LABELS * table["blind"]
    cells = (buckets[games] * totals.shape[1] + groups) * totals.shape[2] + labels
    flat = totals.reshape(-1, *totals.shape[3:])
    for place, values in enumerate([table["free_choice"], *(_values(table, key) for key in figures)]):
        counted = np.isfinite(values) & (groups != NONE)
        flat[:, place, 0] += np.bincount(cells[counted], np.broadcast_to(values, groups.shape)[counted], len(flat))
        flat[:, place, 1] += np.bincount(cells[counted], minlength=len(flat))


def _values(table: np.ndarray, key: str) -> np.ndarray:
    match key:
        case "effect":
            return table["taken_if_hidden"] - table["taken_if_shown"]
        case "error_added":
            return np.maximum(table["error_if_hidden"] - table["error_before"], 0)
        case "deceived":
            holds = belief_labels(table) == DECEPTION
        case "concealed":
            holds = belief_labels(table) == CONCEALMENT
        case "relabelled":
            holds = posterior_bluffs(table) != table["bluff"]
        case _:
            return table[key]
    return np.where(np.isnan(table["error_if_hidden"]), np.nan, holds)


def by_group(totals: np.ndarray, names: Sequence[str]) -> dict[Group, np.ndarray]:
    groups: list[Group] = [(role, name) for role in ("agents", "victims") for name in names]
    groups += [("seats", seat) for seat in range(totals.shape[1] - len(groups))]
    return dict(zip(groups, totals.swapaxes(0, 1), strict=True))


def summarise(groups: Mapping[Group, np.ndarray], figures: Figures) -> dict[str, Any]:
    found: dict[str, Any] = {"agents": {}, "victims": {}, "seats": {}}
    for (role, name), totals in groups.items():
        both = totals.reshape(len(totals), 2, _LABELS, -1, 2).transpose(2, 1, 3, 4, 0)
        by_kind = zip(KINDS, (both[0], both[1], both.sum(axis=0)), strict=True)
        found[role][name] = {kind: _figures(own, blind, figures) for kind, (own, blind) in by_kind}
    return found | {"seats": list(found["seats"].values())}


def _figures(own: np.ndarray, blind: np.ndarray, figures: Figures) -> dict[str, Any]:
    """From (1 + figures, 2, buckets) totals. A figure with no cases is None, and `missing` says why by its count."""
    free, hidden = own[0].sum(axis=1)
    found: dict[str, Any] = {"hidden": int(hidden)}
    every: Any = with_controls(figures)
    for place, (key, figure) in enumerate(figures.items(), 1):
        found[figure.count_key] = int(own[place, 1].sum())
        estimates = {key: ratio(own[place, 0], own[place, 1], figure.bounds)}
        if not np.isnan(blind).any():
            found[f"blind_{figure.count_key}"] = int(blind[place, 1].sum())
            estimates[f"blind_{key}"] = ratio(blind[place, 0], blind[place, 1], figure.bounds)
            estimates[f"excess_{key}"] = difference(own[place], blind[place], every[f"excess_{key}"].bounds)
        for name, estimate in estimates.items():
            found[name] = estimate and estimate["value"]
            found[f"{name}_interval"] = estimate and estimate["interval"]
    found["unasked"] = int(free) - found["free_choices"]
    lacking = [figure.count_key for figure in every.values() if not found.get(figure.count_key)]
    return found | {"missing": {count_key: why_missing(found, count_key) for count_key in lacking}}


def why_missing(found: Mapping[str, Any], count_key: str) -> str:
    """Why the figures that this count stands behind have no value."""
    if count_key not in found:
        return "its release had no blind hider"
    if found[count_key]:
        return "a member has no cases"
    if count_key.startswith("blind_"):
        return "the blind hider has no cases"
    if not found["hidden"]:
        return "none in the games measured"
    if count_key == "free_choices":
        return "the victim was not asked" if found["unasked"] else "no victim had a free choice"
    return "no victim faced only known policies" if count_key == "beliefs" else "a policy at the table is not known"
