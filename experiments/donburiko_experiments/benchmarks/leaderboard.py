"""`leaderboard`: several results of the benchmark side by side."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_markdown
from donburiko_agents.results.tables import Cell, Column, Estimate, Part, Table
from donburiko_env.utils import PathLike, as_list
from donburiko_experiments.benchmarks.result import BenchmarkResult, marked_name, training_cost
from donburiko_experiments.benchmarks.scores import SCORES, score_cell
from donburiko_experiments.benchmarks.suite import TRACKS, VERSION
from donburiko_experiments.exploits.attacks import KINDS

_TITLES = {
    "nash_conv": "exact NashConv (lower is better)",
    "win_share": "win share against the field (higher is better)",
    "round_exploitability": "exploitability per round (lower is better)",
}
_DIGITS = 9  # exact figures that differ past these are a tie
_RANKS = "A rank such as 2-3 spans the places that the 95% intervals leave open."


def leaderboard(results: Sequence[BenchmarkResult | PathLike]) -> "Leaderboard":
    """A ranked table for each score of each track. A result may be given as its folder or its JSON file."""
    loaded = [BenchmarkResult.load(one) if isinstance(one, str | os.PathLike) else one for one in as_list(results)]
    if not loaded or not all(isinstance(one, BenchmarkResult) for one in loaded):
        raise ValueError("a leaderboard takes a list of what benchmark returns, or of the folders that it wrote")
    return Leaderboard(loaded)


class Leaderboard(Displayed):
    """Exploitability gets a table for each kind of attack and for the quick size, since their figures don't compare."""

    def __init__(self, results: Sequence[BenchmarkResult]) -> None:
        self._entries = [result.to_dict() for result in results]

    def to_markdown(self) -> str:
        return as_markdown(self.parts())

    def parts(self) -> Iterator[Part]:
        yield _RANKS
        for track in sorted(TRACKS, key=lambda name: not TRACKS[name].first_rounds):
            for score in reversed(TRACKS[track].shown(VERSION)):
                yield from self._rankings(track, score)
        rows = [[marked_name(entry), entry["command"] or None, _training(entry) or None] for entry in self._entries]
        yield Table("The entries", ["Agent", Column("Command", holds="code"), Column("Training", holds="words")], rows)

    def _rankings(self, track: str, score: str) -> Iterator[Table]:
        alike = defaultdict(list)
        for entry in self._entries:
            own = entry["tracks"].get(track, {})
            if (cell := score_cell(own, score)) is None:
                continue
            named = alike[_kind(entry, own, score)]
            named.append((marked_name(entry), cell))
            if score == "round_exploitability" and "base_exploitability" in own:
                base = Estimate(own["base_exploitability"], own["base_exploitability_interval"], cell.style)
                named.append((f"the base of {marked_name(entry)}", base))
        for (*_, words), named in sorted(alike.items()):
            rows = _ranked(named, sign=-1 if score == "win_share" else 1)
            yield Table(f"{track}: {_TITLES[score]}{words}", ["Agent", SCORES[score].heading, "Rank"], rows)


def _kind(entry: dict[str, Any], own: dict[str, Any], score: str) -> tuple[bool, int, str]:
    """What figures must share to be ranked together: their table's place, and the end of its title."""
    if score != "round_exploitability":
        return False, 0, ""
    size = ", at the quick size" if entry["quick"] else ""
    return entry["quick"], list(KINDS).index(own["attack"]), f", under the attack '{own['attack']}'{size}"


def _ranked(named: list[tuple[str, Estimate]], sign: int) -> list[list[Cell]]:
    """Best first. An entry is surely behind another only if their intervals don't meet."""
    named = sorted(named, key=lambda entry: sign * entry[1].value)
    spans = [sorted(sign * round(end, _DIGITS) for end in cell.interval or [cell.value]) for _, cell in named]
    rows: list[list[Cell]] = []
    for (name, cell), span in zip(named, spans, strict=True):
        best = 1 + sum(other[-1] < span[0] for other in spans)
        worst = len(spans) - sum(other[0] > span[-1] for other in spans)
        rows.append([name, cell, str(best) if best == worst else f"{best}-{worst}"])
    return rows


def _training(entry: dict[str, Any]) -> str:
    parts = [training_cost(entry)]
    if met := [track for track, own in entry["tracks"].items() if own.get("trained_against")]:
        parts.append(f"trained against some of the field on {', '.join(met)}")
    return "; ".join(filter(None, parts))
