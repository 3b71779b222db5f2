"""Results as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.output.figures import bluffers, ranked

VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_SCORES = ("win_share", "win_share_low", "win_share_high", "margin", "margin_low", "margin_high")


def csv_text(headings: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """With the format's version in a last column. Text that a spreadsheet would run gets an apostrophe before it."""
    file = io.StringIO()
    writer = csv.writer(file)
    writer.writerow([*headings, "version"])
    writer.writerows([*map(_inert, row), VERSION] for row in rows)
    return file.getvalue()


def _inert(cell: Any) -> Any:
    is_live = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if is_live else cell


def _scores(figures: dict[str, Any]) -> list[float]:
    return [figures["win_share"], *figures["interval"], figures["margin"], *figures["margin_interval"]]


def standings_csv(summary: dict[str, Any]) -> str:
    run = [
        summary["deals"],
        summary["seed"],
        summary["versus"],
        *(json.dumps(summary[key]) for key in ("rules", "versions")),
    ]
    rows = [
        [name, "entrant", *_scores(agent), agent["rating"], *(agent["rating_interval"] or [None, None])]
        + [agent[key] for key in ("games", "fallbacks", "source", "sha256")]
        for name, agent in ranked(summary)
    ]
    rows += [[name, "group", *_scores(group), *[None] * 7] for name, group in summary["groups"].items()]
    own = ("rating", "rating_low", "rating_high", "games", "fallbacks", "source", "sha256")
    headings = ("agent", "kind", *_SCORES, *own, "deals", "seed", "versus", "rules", "versions")
    match = {"match": summary["match"]} if "match" in summary else {}
    return csv_text([*headings, *match], ([*row, *run, *match.values()] for row in rows))


def by_game_csv(summary: dict[str, Any]) -> str:
    rows = (
        [name, game, *_scores(figures)]
        for name, agent in ranked(summary)
        for game, figures in enumerate(agent["by_game"], 1)
    )
    return csv_text(("agent", "game", *_SCORES), rows)


def head_to_head_csv(summary: dict[str, Any]) -> str:
    rows = (
        [name, rival, *_scores(cell), cell["ahead"], *cell["ahead_interval"], cell["p_corrected"]]
        for name, cells in summary["head_to_head"].items()
        for rival, cell in cells.items()
    )
    return csv_text(("agent", "opponent", *_SCORES, "ahead", "ahead_low", "ahead_high", "p_corrected"), rows)


def bluffing_csv(bluffing: dict[str, Any], deception: dict[str, Any] | None = None) -> str:
    """A tournament's `deception` comes first, with the rates of free choices."""
    free_rates = [
        [name, f"{kind}_{key}", group[kind][key], *group[kind][f"{key}_interval"], group[kind]["free_choices"]]
        for name, group in (deception["agents"].items() if deception else ())
        for kind in ("bait", "stash")
        for key in ("taken_if_hidden", "taken_if_shown", "effect")
        if group[kind]["free_choices"]
    ]
    rows = (
        [name, key, figures[key]["value"], *figures[key]["interval"], figures[key]["cases"]]
        for name, figures in bluffers(bluffing)
        for key in FIGURES
        if figures[key]
    )
    return csv_text(("agent", "figure", "value", "low", "high", "cases"), [*free_rates, *rows])


def deals_csv(names: Sequence[str], seeds: np.ndarray, shares: np.ndarray, margins: np.ndarray) -> str:
    rows = (
        (deal, int(seed), *scores)
        for deal, seed in enumerate(seeds)
        for scores in zip(names, shares[deal].tolist(), margins[deal].tolist(), strict=True)
    )
    return csv_text(("deal", "seed", "agent", "win_share", "margin"), rows)
