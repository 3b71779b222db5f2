"""`BenchmarkResult`: an entry's scores, as tables, JSON, an HTML report and a LaTeX row."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

from donburiko_agents.language.agent import RAISE_THE_LIMIT
from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_html
from donburiko_agents.results.tables import Part, Table
from donburiko_env.utils import PathLike, json_text, new_folder, read_json, write_whole
from donburiko_experiments.benchmarks.scores import HEADINGS, bluffing_text, score_latex, score_text
from donburiko_experiments.benchmarks.suite import TRACKS, VERSION, VERSIONS
from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.bluffs.tables import figure_text
from donburiko_experiments.bluffs.totals import ACTION
from donburiko_experiments.exploits.attacks import KINDS
from donburiko_experiments.output.latex import escape
from donburiko_experiments.output.report import template

FORMAT = "benchmark"
_RESULT = "result.json"
_BLUFFING = {
    "Its bluffing": ("hide_rate", "bait_rate", "stash_rate", "information"),
    "Its baits": ("bait_taken", "bait_taker_gains", "bait_earns"),
    "Its stashes": ("stash_stolen", "stash_thief_gains", "stash_collected", "stash_earns"),
}


class BenchmarkResult(Displayed):
    """What `benchmark` returns. `to_dict()` is what `--json` prints, and `print` or a notebook shows tables."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self._summary = summary
        self._tracks = summary["tracks"]
        self._version = summary["version"]

    @classmethod
    def load(cls, path: PathLike) -> "BenchmarkResult":
        """From a finished run's folder, or its `result.json`."""
        path = Path(path).expanduser()
        path = path / _RESULT if path.is_dir() else path
        summary = read_json(path)
        if summary.get("format") != FORMAT:
            raise ValueError(f"{path} is not the result of a benchmark")
        if summary.get("version") not in VERSIONS:
            raise ValueError(f"{path} has version {summary.get('version')!r}, but this release reads up to {VERSION}")
        try:
            result = cls(summary)
            result._tables(whole=True)
        except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {type(error).__name__}: {error}") from None
        return result

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._summary)

    def to_json(self) -> str:
        return json_text(self._summary)

    def to_latex(self) -> str:
        """One row of a `tabular`, under a comment that has its headings. Entries on the same tracks line up."""
        asked = [track for track in TRACKS if track in self._tracks or track in self._summary["skipped"]]
        columns = [(track, score) for track in asked for score in TRACKS[track].shown(self._version)]
        headings = ["Agent", *(f"{track}: {HEADINGS[score]}" for track, score in columns)]
        cells = [score_latex(self._tracks.get(track, {}), score) for track, score in columns]
        lines = [
            f"% Donburiko benchmark, version {self._version}. Shares and gains are percentages, with 95% intervals."
        ]
        if kinds := {own["attack"] for own in self._tracks.values() if "attack" in own} - {"policy"}:
            lines += [
                f"% The attack marked ({kind}) compares only with its like: {KINDS[kind]}." for kind in sorted(kinds)
            ]
        lines.append(f"% {' & '.join(headings)} \\\\")
        lines.append(f"{' & '.join([escape(marked_name(self._summary)), *cells])} \\\\")
        return "\n".join(lines) + "\n"

    def to_html(self) -> str:
        """The report: one page that fetches nothing."""
        page = template(Path(__file__).with_name("report.html"))
        return page.render(
            name=self._summary["name"], version=self._version, tables=as_html(self._tables(whole=True), page=True)
        )

    def save(self, folder: PathLike) -> None:
        """Write the result in every format to a new folder."""
        self.write_into(new_folder(folder))

    def write_into(self, folder: Path) -> None:
        for name, content in {
            _RESULT: self.to_json(),
            "report.html": self.to_html(),
            "row.tex": self.to_latex(),
        }.items():
            write_whole(folder / name, content)

    def parts(self) -> list[Part]:
        return self._tables(whole=False)

    def _tables(self, whole: bool) -> list[Part]:
        tracks = self._tracks.values()
        shown = {score for track in self._tracks for score in TRACKS[track].shown(self._version)} | {"win_share"}
        scores = {score: heading for score, heading in HEADINGS.items() if score in shown}
        opponents = {one: one for own in reversed(tracks) for one in own["field"]}
        title = f"{marked_name(self._summary)} on version {self._version} of the benchmark, with 95% intervals"
        bluffing = [
            self._table(about, {key: FIGURES[key][0] for key in keys}, bluffing_text)
            for about, keys in _BLUFFING.items()
        ]
        return [
            self._table(title, scores, score_text),
            *(f"{note}" for note in self._notes()),
            self._table("Its win share against each of the field", opponents, _field_text),
            *([self._deception()] if self._version > 1 else []),
            *(bluffing + self._facts() if whole else bluffing[:1]),
        ]

    def _table(self, title: str, columns: dict[str, str], cell: Callable[[dict[str, Any], str], str]) -> Table:
        rows = [[track, *(cell(own, key) for key in columns)] for track, own in self._tracks.items()]
        return _unless_empty(title, ["Track", *columns.values()], rows)

    def _deception(self) -> Table:
        rows = [
            [f"{track}, {kind}", *(figure_text(own["deception"][kind], key, one.style) for key, one in ACTION.items())]
            for track, own in self._tracks.items()
            for kind in ("bait", "stash")
        ]
        title = "Its deception: how often the next opponent takes the row, when free not to"
        return _unless_empty(title, ["Track", *(figure.heading for figure in ACTION.values())], rows)

    def _notes(self) -> list[str]:
        """Each is said once, with the tracks that it holds for."""
        notes = [(track, f"it did not play: {cause}") for track, cause in self._summary["skipped"].items()]
        for track, own in self._tracks.items():
            if missing := [score for score in own["missing"] if score in TRACKS[track].shown(self._version)]:
                scores = " and ".join(f'"{HEADINGS[score]}"' for score in missing)
                notes.append((track, f"it can't have {scores}: {own['missing'][missing[0]]}"))
            if "attack" in own:
                notes.append((track, f"the attack is {own['attack']!r}: {attack_in_words(own)}"))
            if own.get("trained_against"):
                met = " and ".join(own["trained_against"])
                notes.append((track, f"it, or the weights that it began as, trained against {met}, of the field"))
            if own["generation"] and f"champion:{own['generation']}" not in own["source"]:
                notes.append((track, f"it has the weights of champion:{own['generation']}"))
            if own["fallbacks"] is not None:
                counts = f"{own['fallbacks']:,} of {own['bluffing']['decisions']:,}"
                notes.append((track, f"it fell back on a random move in {counts} decisions"))
            if own.get("cut_off"):
                notes.append((track, f"{own['cut_off']:,} of those replies had reached the token limit"))
            notes += [(track, f"some games were played before a change to {change}") for change in own["changes"]]
        lines = [
            f"On {', '.join(track for track, same in notes if same == note)}, {note}."
            for note in dict.fromkeys(note for _, note in notes)
        ]
        if any(own.get("cut_off") for own in self._tracks.values()):
            lines.append(RAISE_THE_LIMIT)
        if self._summary.get("members"):
            lines.append("Each figure is the members' mean, and its interval also covers the spread between them.")
        if self._summary.get("quick"):
            lines.append("The quick size has few games and a weaker responder: don't set it beside full results.")
        return lines

    def _facts(self) -> list[Any]:
        summary = self._summary
        facts = {"Command": summary["command"], "Training": training_cost(summary), "Seed": summary["seed"]}
        facts["Versions"] = ", ".join(f"{name} {version}" for name, version in summary["versions"].items())
        counts = {"games": "Games", "rounds": "Rounds attacked"}
        if self._version == 1:
            counts = {"games": "Games", "first_rounds": "First rounds", "responder_games": "Responder's games"}
        sizes = [
            [track, own["source"], (own["sha256"] or "-")[:16]]
            + [f"{own[key]:,}" if key in own else "-" for key in counts]
            for member in summary.get("members") or [self._tracks]
            for track, own in member.items()
        ]
        headings = ["Track", "Agent", "Weights' SHA-256", *counts.values()]
        return [
            Table("To repeat it", headings, sizes),
            *(f"{key}: {fact}" for key, fact in facts.items() if fact),
        ]


def _unless_empty(title: str, headings: list[str], rows: list[list[str]]) -> Table:
    """Without the rows that have no figure."""
    rows = [row for row in rows if set(row[1:]) != {"-"}]
    return Table(title, headings, rows)


def _field_text(own: dict[str, Any], opponent: str) -> str:
    return score_text(own["field"].get(opponent, {}), "win_share")


def marked_name(summary: dict[str, Any]) -> str:
    """The entry's name, with what a reader must know before comparing it."""
    marks = [f"group of {len(summary['members'])}"] if summary.get("members") else []
    if summary.get("quick"):
        marks.append("quick")
    return f"{summary['name']} ({', '.join(marks)})" if marks else summary["name"]


def attack_in_words(own: dict[str, Any]) -> str:
    if own["model"] is None:
        return KINDS[own["attack"]]
    which = f"fitted to {own['model_rounds']:,} rounds of its play" if own["model_rounds"] else f"namely {own['model']}"
    return f"{KINDS[own['attack']]}, {which}"


def training_cost(summary: dict[str, Any]) -> str:
    """The steps that the weights record, with each set of weights counted once, and what the entry says itself."""
    played = [own for member in summary.get("members") or [summary["tracks"]] for own in member.values()]
    steps = {own["sha256"]: own["training_steps"] for own in played if own["sha256"]}
    parts = [summary["cost"]] if summary["cost"] else []
    if steps and None not in steps.values():
        networks = f" over {len(steps)} networks" if len(steps) > 1 else ""
        parts.insert(0, f"{sum(steps.values()):,} steps{networks}")
    return "; ".join(parts)
