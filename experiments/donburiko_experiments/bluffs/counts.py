"""Decisions added up for each agent in buckets of deals, and the bluffing figures with intervals that follow."""

from typing import Any

import numpy as np
from scipy import special

from donburiko_agents.arena.decisions import BAIT, STASH
from donburiko_env.actions import TAKE, hides, kind_played
from donburiko_env.cards import KINDS, NONE
from donburiko_env.jit import Array, entry_point
from donburiko_experiments.bluffs.figures import BLUFFING, ratio
from donburiko_experiments.runs.estimates import mean_interval, t_quantile

_NO_WIDTH = 1e-9  # an interval narrower than this is rounding

_OUTCOMES = ("count", "settled", "taken_by_others", "taken_by_self", "others_gain", "sixths_earned")
_COUNT, _SETTLED, _BY_OTHERS, _BY_SELF, _OTHERS_GAIN, _EARNED = range(len(_OUTCOMES))
COLUMNS = (
    "decisions",
    *(f"{face} {kind}" for kind in range(KINDS) for face in ("up", "down")),
    *(f"{bluff} {outcome}" for bluff in ("bait", "stash") for outcome in _OUTCOMES),
)
_PLAYS, _BAITS, _STASHES = COLUMNS.index("up 0"), COLUMNS.index("bait count"), COLUMNS.index("stash count")


def count(decisions: np.ndarray, seating: np.ndarray, buckets: np.ndarray, agents: int) -> np.ndarray:
    """(buckets, agents, COLUMNS) whole numbers, which add up alike in any order. Each game has a seating and bucket."""
    counts = np.zeros((buckets.max() + 1, agents, len(COLUMNS)), np.int64)
    _count(decisions, np.require(seating, np.int64, ["C", "W"]), buckets.astype(np.int64), counts)
    return counts


@entry_point
def _count(decisions: Array, seating: Array, buckets: Array, counts: Array) -> None:
    for index in range(len(decisions)):
        row = decisions[index]
        columns = counts[buckets[row["game"]], seating[row["game"], row["seat"]]]
        columns[0] += 1
        if row["action"] < TAKE:
            columns[_PLAYS + 2 * kind_played(row["action"]) + hides(row["action"])] += 1
        if row["bluff"] == BAIT or row["bluff"] == STASH:
            first = _BAITS if row["bluff"] == BAIT else _STASHES
            columns[first + _COUNT] += 1
            if row["settled"]:
                by_others = row["taker"] != NONE and row["taker"] != row["seat"]
                columns[first + _SETTLED] += 1
                columns[first + _BY_OTHERS] += by_others
                columns[first + _BY_SELF] += row["taker"] == row["seat"]
                columns[first + _OTHERS_GAIN] += row["taker_gain"] if by_others else 0
                columns[first + _EARNED] += int(row["lead"]) * (6 // (seating.shape[1] - 1))


def summarise(counts: np.ndarray) -> dict[str, Any]:
    """One agent's totals and `BLUFFING` figures, from its (buckets, COLUMNS) counts. A figure with no cases is None."""
    counts = counts[counts[:, 0] > 0]
    faces = counts[:, _PLAYS : _PLAYS + 2 * KINDS].reshape(-1, KINDS, 2)
    plays, hidden = faces.sum(axis=(1, 2)), faces[:, :, 1].sum(axis=1)
    baits, stashes = (counts[:, first : first + len(_OUTCOMES)].T for first in (_BAITS, _STASHES))
    totals = {"decisions": counts[:, 0], "plays": plays, "hidden": hidden, "baits": baits[0], "stashes": stashes[0]}
    ratios = {
        "hide_rate": (hidden, plays),
        "bait_rate": (baits[_COUNT], plays),
        "stash_rate": (stashes[_COUNT], plays),
        "bait_taken": (baits[_BY_OTHERS], baits[_SETTLED]),
        "stash_stolen": (stashes[_BY_OTHERS], stashes[_SETTLED]),
        "stash_collected": (stashes[_BY_SELF], stashes[_SETTLED]),
        "bait_earns": (baits[_EARNED] / 6, baits[_SETTLED]),
        "stash_earns": (stashes[_EARNED] / 6, stashes[_SETTLED]),
        "bait_taker_gains": (baits[_OTHERS_GAIN], baits[_BY_OTHERS]),
        "stash_thief_gains": (stashes[_OTHERS_GAIN], stashes[_BY_OTHERS]),
    }
    figures = {key: ratio(sums, cases, BLUFFING[key].bounds) for key, (sums, cases) in ratios.items()}
    figures["information"] = _information(faces[plays > 0])
    return {name: int(column.sum()) for name, column in totals.items()} | figures


def _information(faces: np.ndarray) -> dict[str, Any] | None:
    """Mutual information between a played card's kind and its face, with a jackknife's interval.

    The value counted from a sample runs high, so the interval is centred on the value with that bias taken out.
    """
    buckets, total = len(faces), faces.sum(axis=0)
    if not buckets:
        return None
    value, interval = float(_mutual_information(total)), [0.0, 1.0]
    if buckets > 1:
        pseudo = buckets * value - (buckets - 1) * _mutual_information(total - faces)
        centre, half = pseudo.mean(), t_quantile(buckets - 1) * pseudo.std(ddof=1) / np.sqrt(buckets)
        interval = [float(np.clip(centre - half, 0, value)), float(np.clip(centre + half, value, 1))]
        if interval[1] - interval[0] < _NO_WIDTH:  # buckets that agree prove no certainty
            interval = mean_interval(value, 0.0, buckets, 0, 1)
    return {"value": value, "interval": interval, "cases": int(total.sum())}


def _mutual_information(tables: np.ndarray) -> Any:
    joint = tables / tables.sum(axis=(-2, -1), keepdims=True)
    independent = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    bits = special.rel_entr(joint, independent).sum(axis=(-2, -1)) / np.log(2)
    return np.where(bits > 1e-12, np.minimum(bits, 1), 0.0)
