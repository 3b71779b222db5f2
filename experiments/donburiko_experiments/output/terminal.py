"""A tournament's result as tables."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from donburiko_agents.results.tables import Part, Table, number
from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.bluffs.tables import brief_table
from donburiko_experiments.output import figures as show
from donburiko_experiments.output.figures import estimate

_WIDEST_MATRIX = 5  # entrants; the files hold the pairs of more
_SCORES = ("Win share", "Point margin")
_BRIEF = ("hide_rate", "bait_taken", "stash_stolen")
NO_BASELINE = (
    "These games have different rules, so their figures are pooled and there is no baseline of random play. "
    "To get one, analyse the games of each set of rules apart."
)


def tournament_tables(summary: dict[str, Any]) -> list[Part]:
    intervals = f"with 95% intervals. The fair share is {number(summary['fair_share'], 'share')}."
    groups = [
        [f"{name} (group of {len(group['members'])})", *_scores(group)] for name, group in summary["groups"].items()
    ]
    seats = [[f"player_{seat}", *_scores(figures)] for seat, figures in enumerate(summary["seats"])]
    return [
        show.run_line(summary),
        *(_versus if summary["versus"] else _standings)(summary, intervals),
        *([_by_game(summary)] if "match" in summary else []),
        *([Table("Groups", ["Group", *_SCORES], groups)] if groups else []),
        Table("Seats", ["Seat", *_SCORES], seats),
        *(brief_table(summary["deception"]) if "deception" in summary else []),
        *bluffing_table(summary["bluffing"], _BRIEF),
        *show.notes(summary),
    ]


def _versus(summary: dict[str, Any], intervals: str) -> Iterator[Table]:
    first, cells = show.challenger(summary)
    rows = [[rival, *_scores(cell)] for rival, cell in cells.items()]
    yield Table(
        f"{first} against a table of each, {intervals}", ["Opponent", "Its win share", "Its point margin"], rows
    )


def _standings(summary: dict[str, Any], intervals: str) -> Iterator[Table]:
    order = dict(show.ranked(summary))
    rows = [
        [name, *_scores(agent), estimate(agent["rating"], agent["rating_interval"], "rating")]
        for name, agent in order.items()
    ]
    yield Table(f"Standings, {intervals}", ["Agent", *_SCORES, "Rating"], rows)
    if 2 < len(order) <= _WIDEST_MATRIX:
        rows = [[name, *(_ahead(summary["head_to_head"][name].get(other)) for other in order)] for name in order]
        yield Table("Head to head: how often the row finishes ahead of the column", ["", *order], rows)
    if len(order) > 1:
        yield _neighbours(summary, list(order))


def _by_game(summary: dict[str, Any]) -> Table:
    order = show.ranked(summary)
    rows = [
        [
            name,
            *(_scores(agent["by_game"][game])[0] for game in (0, -1)),
            estimate(agent["gains"][0]["win_share"], agent["gains"][0]["interval"], "gap"),
        ]
        for name, agent in order
    ]
    headings = ["Agent", "Game 1", f"Game {summary['match']}", show.gain_name(order[0][1]["gains"][0])]
    return Table("Win share by game of the match", headings, rows)


def _ahead(cell: dict[str, Any] | None) -> str:
    return estimate(cell["ahead"], cell["ahead_interval"], "share").replace(" [", "\n[") if cell else ""


def _scores(figures: dict[str, Any]) -> list[str]:
    return [
        estimate(figures["win_share"], figures["interval"], "share"),
        estimate(figures["margin"], figures["margin_interval"], "points"),
    ]


def _neighbours(summary: dict[str, Any], names: list[str]) -> Table:
    gaps = {tuple(gap["agents"]): gap for gap in map(show.leader_first, summary["differences"])}
    rows = []
    for pair in itertools.pairwise(names):
        gap = gaps.get(pair) or gaps[pair[::-1]]
        rows.append(
            [
                " - ".join(gap["agents"]),
                estimate(gap["win_share"], gap["interval"], "gap"),
                show.p_text(gap["p_corrected"]),
            ]
        )
    return Table(
        "Paired differences of neighbours, corrected for all pairs", ["Pair", "Points of win share", "p"], rows
    )


def bluffing_table(bluffing: dict[str, Any], keys: Sequence[str] | None = None) -> list[Part]:
    """Some figures with a row for each agent, or by default all of them, with a column for each agent."""

    def cell(figures: dict[str, Any], key: str) -> str:
        return estimate(figures[key]["value"], figures[key]["interval"], FIGURES[key][1]) if figures[key] else "-"

    agents = show.bluffers(bluffing)
    if keys is None:
        rows = [[heading, *(cell(figures, key) for _, figures in agents)] for key, (heading, _) in FIGURES.items()]
        notes = [NO_BASELINE] if agents and bluffing["baseline"] is None else []
        return [Table("Bluffing", ["", *(name for name, _ in agents)], rows), *notes]
    rows = [[name, *(cell(figures, key) for key in keys)] for name, figures in agents]
    return [Table("Bluffing", ["Agent", *(FIGURES[key][0] for key in keys)], rows)]
