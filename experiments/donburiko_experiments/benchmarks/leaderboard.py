"""`leaderboard`: several results of the benchmark side by side."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from rich.console import Group

from donburiko_agents.results.display import Displayed, table
from donburiko_env.utils import PathLike, as_list
from donburiko_experiments.benchmarks.result import BenchmarkResult, training_cost
from donburiko_experiments.benchmarks.scores import score_text
from donburiko_experiments.benchmarks.suite import TRACKS

_TITLES = {
    "win_share": "Win share against the field (higher is better)",
    "nash_conv": "Exact NashConv (lower is better)",
    "responder_win_share": "The responder's win share (lower is better)",
    "first_round_gain": "The responder's first-round gain (lower is better)",
}

_Table = tuple[str, list[str], list[list[str]]]  # its title, headings and rows


def leaderboard(results: Sequence[BenchmarkResult | PathLike]) -> "Leaderboard":
    """A table for each score, with a row for each result. A result may be given as its folder or its JSON file."""
    loaded = [BenchmarkResult.load(one) if isinstance(one, str | os.PathLike) else one for one in as_list(results)]
    if not loaded or not all(isinstance(one, BenchmarkResult) for one in loaded):
        raise ValueError("a leaderboard takes a list of what benchmark returns, or of the folders that it wrote")
    return Leaderboard(loaded)


class Leaderboard(Displayed):
    """Every table has one order: by the sum of the win shares that it shows, and then by NashConv on `mini`."""

    def __init__(self, results: Sequence[BenchmarkResult]) -> None:
        self._entries = sorted((result.to_dict() for result in results), key=_rank)

    def to_markdown(self) -> str:
        parts = [
            _markdown(title, headings, "--:", [[_as_text(name), *cells] for name, *cells in rows])
            for title, headings, rows in self._scores()
        ]
        title, headings, rows = self._sources()
        rows = [[_as_text(name), f"<code>{_as_text(command)}</code>", _as_text(cost)] for name, command, cost in rows]
        return "\n".join([*parts, _markdown(title, headings, "---", rows)])

    def __rich__(self) -> Group:
        return Group(*(table(*parts) for parts in (*self._scores(), self._sources())))

    __repr__ = Displayed.__str__

    def _scores(self) -> Iterator[_Table]:
        played = {track for entry in self._entries for track in entry["tracks"]}
        for score, title in _TITLES.items():
            if tracks := [track for track in TRACKS if track in played and score in TRACKS[track].scores]:
                rows = [
                    [entry["name"], *(score_text(entry["tracks"].get(track, {}), score) for track in tracks)]
                    for entry in self._entries
                ]
                yield title, ["Agent", *tracks], rows

    def _sources(self) -> _Table:
        rows = [[entry["name"], entry["command"] or "-", training_cost(entry) or "-"] for entry in self._entries]
        return "The entries", ["Agent", "Command", "Training"], rows


def _markdown(title: str, headings: list[str], alignment: str, rows: list[list[str]]) -> str:
    lines = [headings, ["---", *[alignment] * (len(headings) - 1)], *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _rank(entry: dict[str, Any]) -> tuple[float, ...]:
    tracks = entry["tracks"]
    wins = sum(own["win_share"] for track, own in tracks.items() if "win_share" in TRACKS[track].scores)
    gaps = (tracks.get(track, {}).get("nash_conv") for track in ("mini", "micro"))
    return -wins, *(float("inf") if gap is None else gap for gap in gaps)


def _as_text(words: str) -> str:
    """Whatever Markdown or HTML could act on becomes a character reference.

    >>> _as_text("a|*b*")
    'a&#124;&#42;b&#42;'
    """
    return re.sub(r"[^\w ,.:;/+=()'-]|_", lambda sign: f"&#{ord(sign[0])};" if sign[0].isprintable() else " ", words)
