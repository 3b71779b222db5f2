"""Results as CSV."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Table
from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.output.figures import bluffers, ranked

_SCORES = ("win_share", "win_share_low", "win_share_high", "margin", "margin_low", "margin_high")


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
    return as_csv(Table("", [*headings, *match], ([*row, *run, *match.values()] for row in rows)))


def by_game_csv(summary: dict[str, Any]) -> str:
    rows = (
        [name, game, *_scores(figures)]
        for name, agent in ranked(summary)
        for game, figures in enumerate(agent["by_game"], 1)
    )
    return as_csv(Table("", ("agent", "game", *_SCORES), rows))


def head_to_head_csv(summary: dict[str, Any]) -> str:
    rows = (
        [name, rival, *_scores(cell), cell["ahead"], *cell["ahead_interval"], cell["p_corrected"]]
        for name, cells in summary["head_to_head"].items()
        for rival, cell in cells.items()
    )
    return as_csv(Table("", ("agent", "opponent", *_SCORES, "ahead", "ahead_low", "ahead_high", "p_corrected"), rows))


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
    return as_csv(Table("", ("agent", "figure", "value", "low", "high", "cases"), [*free_rates, *rows]))


def deals_csv(names: Sequence[str], seeds: np.ndarray, shares: np.ndarray, margins: np.ndarray) -> str:
    rows = (
        (deal, int(seed), *scores)
        for deal, seed in enumerate(seeds)
        for scores in zip(names, shares[deal].tolist(), margins[deal].tolist(), strict=True)
    )
    return as_csv(Table("", ("deal", "seed", "agent", "win_share", "margin"), rows))
