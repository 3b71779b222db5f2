"""`leaderboard`: several results of the benchmark side by side."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_markdown
from donburiko_agents.results.tables import Cell, Column, Estimate, Part, Table
from donburiko_env.utils import PathLike, as_list
from donburiko_experiments.benchmarks.result import BenchmarkResult, marked_name, training_cost
from donburiko_experiments.benchmarks.scores import SCORES, score_cell
from donburiko_experiments.benchmarks.suite import TRACKS

_DIGITS = 9  # exact figures that differ past these are a tie
_RANKS = "A rank such as 2-3 spans the places that the 95% intervals leave open. Quick runs are not ranked."


def leaderboard(results: Sequence[BenchmarkResult | PathLike]) -> "Leaderboard":
    """A table for each track, in order of win share. A result may be given as its folder or its JSON file."""
    loaded = [BenchmarkResult.load(one) if isinstance(one, str | os.PathLike) else one for one in as_list(results)]
    if not loaded or not all(isinstance(one, BenchmarkResult) for one in loaded):
        raise ValueError("a leaderboard takes a list of what benchmark returns, or of the folders that it wrote")
    return Leaderboard(loaded)


class Leaderboard(Displayed):
    """Every kind of agent is in the same tables. A result of an earlier version has the figures that still count."""

    def __init__(self, results: Sequence[BenchmarkResult]) -> None:
        self._entries = [result.to_dict() for result in results]

    def to_markdown(self) -> str:
        return as_markdown(self.parts())

    def parts(self) -> Iterator[Part]:
        yield _RANKS
        yield from map(self._table, sorted(TRACKS, key=lambda name: TRACKS[name].rules.rounds == 1))
        rows = [[marked_name(entry), entry["command"] or None, _training(entry) or None] for entry in self._entries]
        yield Table("The entries", ["Agent", Column("Command", holds="code"), Column("Training", holds="words")], rows)

    def _table(self, track: str) -> Table:
        entries = [entry for entry in self._entries if track in entry["tracks"]]
        entries.sort(key=lambda entry: (entry.get("quick", False), -entry["tracks"][track]["win_share"]))
        figures = [entry["tracks"][track] for entry in entries]
        columns: list[tuple[str, Sequence[Cell]]] = [("Agent", list(map(marked_name, entries)))]
        for score in TRACKS[track].scores:
            cells = [score_cell(own, score) for own in figures]
            ranked = [None if entry.get("quick") else cell for entry, cell in zip(entries, cells, strict=True)]
            columns += [(SCORES[score].heading, cells), ("Rank", _ranks(ranked, -1 if score == "win_share" else 1))]
        if any(own["fallbacks"] for own in figures):
            columns.append(("Fallbacks", list(map(_fallbacks, figures))))
        headings, cells_by_column = zip(*columns, strict=True)
        return Table(track, headings, list(zip(*cells_by_column, strict=True)))


def _ranks(cells: list[Estimate | None], sign: int) -> list[str | None]:
    """An entry is surely behind another only if their intervals don't meet."""
    spans = [cell and sorted(sign * round(end, _DIGITS) for end in cell.interval or [cell.value]) for cell in cells]
    known = [span for span in spans if span]

    def rank(span: list[float]) -> str:
        best = 1 + sum(other[-1] < span[0] for other in known)
        worst = len(known) - sum(other[0] > span[-1] for other in known)
        return str(best) if best == worst else f"{best}-{worst}"

    return [rank(span) if span else None for span in spans]


def _fallbacks(own: dict[str, Any]) -> Estimate | None:
    """The share of its moves against the field that were drawn at random, for want of a legal answer."""
    return (
        None if own["fallbacks"] is None else Estimate(own["fallbacks"] / own["bluffing"]["decisions"], None, "share")
    )


def _training(entry: dict[str, Any]) -> str:
    parts = [training_cost(entry)]
    if met := [track for track, own in entry["tracks"].items() if own.get("trained_against")]:
        parts.append(f"trained against some of the field on {', '.join(met)}")
    return "; ".join(filter(None, parts))
