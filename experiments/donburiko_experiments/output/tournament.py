"""A tournament's tables, and the files that are written from them."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from donburiko_agents.base.oracle import SEES_ALL_CARDS
from donburiko_agents.language.agent import RAISE_THE_LIMIT
from donburiko_agents.results.formats import as_latex
from donburiko_agents.results.tables import Cell, Column, Estimate, Part, Rows, Table, number
from donburiko_env.render.words import rules_name
from donburiko_experiments.bluffs.tables import bluffing_figures, tournament_parts
from donburiko_experiments.output.figures import FEW_DEALS, full_name, scores
from donburiko_experiments.output.report import page

Summary = dict[str, Any]

_LATEX_VERSION = 1
_WIDEST_MATRIX = 5  # entrants, in a terminal; the files hold the pairs of more
_MOST_DIFFERENCES = 45


def printed(summary: Summary) -> Iterator[Part]:
    """What a terminal or a notebook shows."""
    summary = _with_full_names(summary)
    yield _opening(summary)
    if summary["versus"]:
        yield _versus(summary)
    if summary["groups"] or not summary["versus"]:
        yield standings(summary)
    if not summary["versus"]:
        if 2 < len(summary["agents"]) <= _WIDEST_MATRIX:
            yield _head_to_head(summary)
        gaps = {frozenset(gap["agents"]): gap for gap in summary["differences"]}
        neighbours = (gaps[frozenset(pair)] for pair in itertools.pairwise(_ranked(summary)))
        yield _differences("Paired differences of neighbours, corrected for all pairs", neighbours, summary)
    if "match" in summary:
        yield _gains(summary)
    yield _seats(summary)
    yield from tournament_parts(summary, whole=False)
    yield "\n".join(_notes(summary))


def report(summary: Summary) -> str:
    summary = _with_full_names(summary)
    versus = [_versus(summary)] if summary["versus"] else []
    parts: list[Part] = [_opening(summary), *versus, standings(summary), *_notes(summary)]
    if len(summary["agents"]) > 2 and not summary["cycles"] and not versus:
        parts.append("The clear head-to-head results form no cycle.")
    by_game = {name: _shares(own["by_game"]) for name, own in _ranked(summary).items() if "by_game" in own}
    return page("Donburiko tournament", parts, by_game, _details(summary))


def latex(summary: Summary) -> str:
    """The standings, under comments that say how to repeat them."""
    summary = _with_full_names(summary)
    table = _versus(summary) if summary["versus"] else standings(summary)
    caption = [f"Donburiko: {_opening(summary)}", *_changes(summary)]
    if summary["groups"] and not summary["versus"]:
        caption.append("A group's also covers the spread between its members.")
    facts = {"version": _LATEX_VERSION} | {key: summary[key] for key in ("rules", "seed", "versus", "versions")}
    facts["weights"] = {name: own["sha256"] for name, own in summary["agents"].items() if own["sha256"]}
    comments = "".join(f"% {key}: {json.dumps(value)}\n" for key, value in facts.items())
    return comments + as_latex(dataclasses.replace(table, note=" ".join(caption)))


def spreadsheets(summary: Summary) -> Iterator[tuple[str, Table]]:
    """Each CSV file's name and table. They keep the entrants' labels, by which they join with the records."""
    columns = _score_columns(summary)
    yield "standings.csv", standings(summary)
    pairs = (
        [name, rival, *scores(cell), _ahead(cell), cell["p_corrected"]]
        for name, cells in summary["head_to_head"].items()
        for rival, cell in cells.items()
    )
    ahead = Column(key="ahead", interval=True)
    yield "head_to_head.csv", Table("Head to head", ["agent", "opponent", *columns, ahead, "p_corrected"], pairs)
    yield "bluffing.csv", bluffing_figures(summary["bluffing"], summary["deception"])
    if "match" in summary:
        games: Iterable[list[Cell]] = (
            [name, game, *scores(figures)]
            for name, own in _ranked(summary).items()
            for game, figures in enumerate(own["by_game"], 1)
        )
        yield "by_game.csv", Table("By game of the match", ["agent", "game", *columns], games)


def deals(names: Sequence[str], seeds: np.ndarray, shares: np.ndarray, margins: np.ndarray) -> Table:
    rows = (
        (deal, int(seed), *own)
        for deal, seed in enumerate(seeds)
        for own in zip(names, shares[deal].tolist(), margins[deal].tolist(), strict=True)
    )
    return Table("Deals", ["deal", "seed", "agent", "win_share", "margin"], rows)


def standings(summary: Summary) -> Table:
    cited = ("games", "fallbacks", "source", "sha256")
    run = {key: summary[key] for key in ("deals", "seed", "versus", "rules", "versions", "match") if key in summary}
    run |= {key: json.dumps(summary[key]) for key in ("rules", "versions")}
    rows: Rows = [
        [name, name, "entrant", *scores(own), _rating(own), *(own[key] for key in cited), *run.values()]
        for name, own in _ranked(summary).items()
    ]
    for name, group in summary["groups"].items():
        label = f"{name} (group of {len(group['members'])})"
        rows.append([label, name, "group", *scores(group), None, *[None] * len(cited), *run.values()])
    columns = [Column("Agent"), Column(key="agent"), Column(key="kind"), *_score_columns(summary)]
    columns += [Column("Rating", "rating", interval=True), *(Column(key=key) for key in (*cited, *run))]
    note = (
        "Win share is the mean share of the win for each seat held, and the dashed line is the fair share. "
        "Ratings are on the Elo scale, with mean zero."
    )
    title = "Standings"
    if summary["versus"]:
        title += ", by rating"
        note += " The first entrant met every table, and the others met only it, so their win shares don't rank them."
    return Table(title, columns, rows, note=note)


def _details(summary: Summary) -> Iterator[Part]:
    if "match" in summary:
        yield _gains(summary)
    if gaps := sorted(summary["differences"], key=lambda gap: abs(gap["win_share"])):
        yield _head_to_head(summary)
        closest = f" of the closest {_MOST_DIFFERENCES} pairs" if len(gaps) > _MOST_DIFFERENCES else ""
        yield _differences(f"Paired differences{closest}", gaps[:_MOST_DIFFERENCES], summary)
    yield _seats(summary)
    seats = [f"player_{seat}" for seat in range(len(summary["seats"]))]
    rows: Rows = [[name, *_shares(own["by_seat"])] for name, own in _ranked(summary).items()]
    yield Table("Win share by seat", ["Agent", *seats], rows)
    yield from tournament_parts(summary, whole=True)
    yield _to_repeat(summary)


def _versus(summary: Summary) -> Table:
    agents = summary["agents"]
    first = next(iter(agents))
    rows: Rows = [
        [rival, *scores(cell), _rating(agents[rival])] for rival, cell in summary["head_to_head"][first].items()
    ]
    share = Column("Its win share", plot=summary["fair_share"])
    return Table(f"{first} against a table of each", ["Opponent", share, "Its point margin", "Opponent's rating"], rows)


def _head_to_head(summary: Summary) -> Table:
    names = list(_ranked(summary))
    rows: Rows = []
    for name in names:
        cells = summary["head_to_head"][name]
        rows.append([name, *(_ahead(cells[rival]) if rival in cells else "" for rival in names)])
    title = "Head to head: how often the row finishes ahead of the column"
    note = "Ties count as halves. Bold figures differ from 50% after Holm's correction."
    return Table(title, ["", *names], rows, note=note, heatmap=True)


def _differences(title: str, gaps: Iterable[Summary], summary: Summary) -> Table:
    rows: Rows = []
    for gap in gaps:
        pair, (low, high) = gap["agents"], gap["interval"]
        if gap["win_share"] < 0:
            pair, low, high = pair[::-1], -high, -low
        p = "<0.001" if gap["p_corrected"] < 0.001 else f"{gap['p_corrected']:.3f}"
        rows.append([" - ".join(pair), Estimate(abs(gap["win_share"]), [low, high], "gap"), p])
    note = "The intervals hold for all pairs at once (Bonferroni), and p is corrected by Holm's method."
    if summary["versus"]:
        note += " The first entrant is compared with another at the tables that they shared."
    return Table(title, ["Pair", Column("Points of win share", plot=0), "p"], rows, note=note)


def _gains(summary: Summary) -> Table:
    agents = _ranked(summary)
    rows: Rows = [
        [
            name,
            *_shares([own["by_game"][0], own["by_game"][-1]]),
            *(Estimate(gain["win_share"], gain["interval"], "gap") for gain in own["gains"]),
        ]
        for name, own in agents.items()
    ]
    columns = ["Agent", "Game 1", f"Game {summary['match']}"]
    for gain in next(iter(agents.values()))["gains"]:
        last, first = (gain[key] if gain[key] > 1 else "game" for key in ("last_games", "first_games"))
        columns.append(f"Last {last} - first {first}")
    note = "The gains are paired within each match. Their intervals are not corrected for the number of agents."
    return Table("Win share by game of the match", columns, rows, note=note)


def _seats(summary: Summary) -> Table:
    rows: Rows = [[f"player_{seat}", *scores(figures)] for seat, figures in enumerate(summary["seats"])]
    note = "What each seat won, whoever held it. The first round starts with player_0."
    return Table("Seats", ["Seat", *_score_columns(summary)], rows, note=note)


def _to_repeat(summary: Summary) -> Table:
    versions = ", ".join(f"{name} {version}" for name, version in summary["versions"].items())
    rows: Rows = [["Rules", json.dumps(summary["rules"])], ["Seed", str(summary["seed"])], ["Versions", versions]]
    for name, own in summary["agents"].items():
        weights = f", weights SHA-256 {own['sha256']}" if own["sha256"] else ""
        rows.append([name, full_name(own["source"], own) + weights])
    return Table("To repeat it", ["Setting", Column("Value", holds="code")], rows)


def _opening(summary: Summary) -> str:
    units = f"{summary['deals']:,} deals"
    if "match" in summary:
        units = f"{summary['matches']:,} matches of {summary['match']:,} games"
    return (
        f"{rules_name(summary['rules'])}; {summary['games']:,} games ({units} in {summary['seatings']:,} seatings); "
        f"seed {summary['seed']}.\nThe fair share is {number(summary['fair_share'], 'share')}. "
        f"Intervals are 95%, over {_units(summary)}."
    )


def _notes(summary: Summary) -> Iterator[str]:
    """What a reader should know beside the standings."""
    if summary[_units(summary)] < FEW_DEALS:
        yield f"With fewer than {FEW_DEALS} {_units(summary)} the intervals are rough: play more games."
    yield from _changes(summary)
    if precision := summary["precision"]:
        widest = max(own["interval"][1] - own["interval"][0] for own in summary["agents"].values()) / 2
        outcome = "reached" if widest <= precision["target"] else "missed that, at"
        yield (
            f"A pilot of {precision['pilot_games']:,} other games sized the run for a precision of "
            f"{precision['target']:g}; it {outcome} {widest:.2g}."
        )
    if (saved := summary["duplicate"]["games_saved"]) is not None:
        needed = summary["duplicate"]["independent_games"]
        gain = f"duplicate play needed {saved / needed:.0%} fewer" if saved > 0 else "duplicate play saved none"
        yield f"Independent deals would take about {needed:,} games for this precision: {gain}."
    for ring in summary["cycles"]:
        yield f"A cycle, which ratings hide: {' beats '.join([*ring, ring[0]])}."
    for name, own in summary["agents"].items():
        if "generation" in own and f"champion:{own['generation']}" not in name:
            yield f"{name} has the weights of champion:{own['generation']}."
        if own.get("sees_all_cards"):
            yield f"{name} {SEES_ALL_CARDS}"
        if own["fallbacks"] is not None:
            decisions = summary["bluffing"]["agents"][name]["decisions"]
            yield f"{name} fell back on a random move in {own['fallbacks']:,} of {decisions:,} decisions."
        if own.get("cut_off"):
            yield f"In {own['cut_off']:,} of them its reply had reached the token limit. {RAISE_THE_LIMIT}"


def _changes(summary: Summary) -> Iterator[str]:
    if summary["changes"]:
        yield f"Some games were played before a change to {'; '.join(summary['changes'])}."


def _units(summary: Summary) -> str:
    """What the intervals take to be independent."""
    return "matches" if "match" in summary else "deals"


def _ranked(summary: Summary) -> dict[str, Summary]:
    """Best first. Under versus only ratings can be compared, since the first entrant met other tables than the rest."""
    score = "rating" if summary["versus"] else "win_share"
    return dict(sorted(summary["agents"].items(), key=lambda entry: -entry[1][score]))


def _score_columns(summary: Summary) -> list[Column]:
    return [
        Column("Win share", "win_share", interval=True, plot=summary["fair_share"]),
        Column("Point margin", "margin", interval=True),
    ]


def _shares(figures: Iterable[Summary]) -> list[Estimate]:
    return [Estimate(one["win_share"], one["interval"], "share") for one in figures]


def _rating(own: Summary) -> Estimate:
    return Estimate(own["rating"], own["rating_interval"], "rating")


def _ahead(cell: Summary) -> Estimate:
    return Estimate(cell["ahead"], cell["ahead_interval"], "share", significant=cell["p_corrected"] < 0.05)


def _with_full_names(summary: Summary) -> Summary:
    """With `champion:3` wherever an entrant is labelled `champion`, unless another has that label."""
    names = {label: full_name(label, own) for label, own in summary["agents"].items()}
    names = {label: name for label, name in names.items() if name not in names}

    def renamed(value: Any) -> Any:
        if isinstance(value, dict):
            return {names.get(key, key): renamed(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [names.get(inner, inner) if isinstance(inner, str) else renamed(inner) for inner in value]
        return value

    return renamed(summary) if len(set(names.values())) == len(names) > 0 else summary
