"""`leaderboard`: several results of the benchmark side by side."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.tables import Part, Table
from donburiko_env.utils import PathLike, as_list
from donburiko_experiments.benchmarks.result import BenchmarkResult, marked_name, training_cost
from donburiko_experiments.benchmarks.scores import HEADINGS, INTERVALS, score_text
from donburiko_experiments.benchmarks.suite import TRACKS, VERSION
from donburiko_experiments.exploits.attacks import KINDS

_TITLES = {
    "nash_conv": "exact NashConv (lower is better)",
    "win_share": "win share against the field (higher is better)",
    "round_exploitability": "exploitability per round (lower is better)",
}
_DIGITS = 9  # exact figures that differ past these are a tie
_RANKS = "A rank such as 2-3 spans the places that the 95% intervals leave open."

_Table = tuple[str, list[str], list[list[str]]]  # its title, headings and rows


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
        parts = [
            _markdown(title, headings, "--:", [[_as_text(name), *cells] for name, *cells in rows])
            for title, headings, rows in self._scores()
        ]
        title, headings, rows = self._sources()
        rows = [[_as_text(name), f"<code>{_as_text(command)}</code>", _as_text(cost)] for name, command, cost in rows]
        return "\n".join([f"{_RANKS}\n", *parts, _markdown(title, headings, "---", rows)])

    def parts(self) -> list[Part]:
        return [f"{_RANKS}", *(Table(*parts) for parts in (*self._scores(), self._sources()))]

    def _scores(self) -> Iterator[_Table]:
        for track in sorted(TRACKS, key=lambda name: not TRACKS[name].first_rounds):
            for score in reversed(TRACKS[track].shown(VERSION)):
                alike = defaultdict(list)
                for entry in self._entries:
                    if (own := entry["tracks"].get(track, {})).get(score) is not None:
                        alike[_kind(entry, own, score)].append((marked_name(entry), own))
                    if score == "round_exploitability" and "base_exploitability" in own:
                        base = {
                            score: own["base_exploitability"],
                            INTERVALS[score]: own["base_exploitability_interval"],
                        }
                        alike[_kind(entry, own, score)].append((f"the base of {marked_name(entry)}", base))
                for (*_, words), named in sorted(alike.items()):
                    yield f"{track}: {_TITLES[score]}{words}", ["Agent", HEADINGS[score], "Rank"], _ranked(named, score)

    def _sources(self) -> _Table:
        rows = [[marked_name(entry), entry["command"] or "-", _training(entry) or "-"] for entry in self._entries]
        return "The entries", ["Agent", "Command", "Training"], rows


def _kind(entry: dict[str, Any], own: dict[str, Any], score: str) -> tuple[bool, int, str]:
    """What figures must share to be ranked together: their table's place, and the end of its title."""
    if score != "round_exploitability":
        return False, 0, ""
    size = ", at the quick size" if entry["quick"] else ""
    return entry["quick"], list(KINDS).index(own["attack"]), f", under the attack '{own['attack']}'{size}"


def _ranked(named: list[tuple[str, dict[str, Any]]], score: str) -> list[list[str]]:
    """Best first. An entry is surely behind another only if their intervals don't meet."""
    sign = -1 if score == "win_share" else 1
    named = sorted(named, key=lambda entry: sign * entry[1][score])
    spans = [
        sorted(sign * round(end, _DIGITS) for end in own.get(INTERVALS[score]) or [own[score]]) for _, own in named
    ]
    rows = []
    for (name, own), span in zip(named, spans, strict=True):
        best = 1 + sum(other[-1] < span[0] for other in spans)
        worst = len(spans) - sum(other[0] > span[-1] for other in spans)
        rows.append([name, score_text(own, score), str(best) if best == worst else f"{best}-{worst}"])
    return rows


def _training(entry: dict[str, Any]) -> str:
    parts = [training_cost(entry)]
    if met := [track for track, own in entry["tracks"].items() if own.get("trained_against")]:
        parts.append(f"trained against some of the field on {', '.join(met)}")
    return "; ".join(filter(None, parts))


def _markdown(title: str, headings: list[str], alignment: str, rows: list[list[str]]) -> str:
    lines = [headings, ["---", *[alignment] * (len(headings) - 1)], *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _as_text(words: str) -> str:
    """Whatever Markdown or HTML could act on becomes a character reference.

    >>> _as_text("a|*b*")
    'a&#124;&#42;b&#42;'
    """
    return re.sub(r"[^\w ,.:;/+=()'-]|_", lambda sign: f"&#{ord(sign[0])};" if sign[0].isprintable() else " ", words)
