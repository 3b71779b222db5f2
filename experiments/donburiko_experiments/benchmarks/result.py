"""`BenchmarkResult`: an entry's scores, as tables, JSON, an HTML report and a LaTeX row."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Group

from donburiko_agents.results.display import Displayed, as_html, table, text
from donburiko_agents.results.tensor_files import check_version
from donburiko_env.utils import PathLike, json_text, new_folder, read_text, write_whole
from donburiko_env.utils.textfiles import MAX_SETTINGS_BYTES
from donburiko_experiments.benchmarks.scores import HEADINGS, score_latex, score_text
from donburiko_experiments.benchmarks.suite import TRACKS, VERSION
from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.output.figures import estimate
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
        self._summary, self._tracks = summary, summary["tracks"]

    @classmethod
    def load(cls, path: PathLike) -> "BenchmarkResult":
        """From a finished run's folder, or its `result.json`."""
        path = Path(path).expanduser()
        path = path / _RESULT if path.is_dir() else path
        content = read_text(path, MAX_SETTINGS_BYTES)
        try:
            summary = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        if not isinstance(summary, dict) or summary.get("format") != FORMAT:
            raise ValueError(f"{path} is not the result of a benchmark")
        check_version(path, summary, "version", VERSION)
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
        columns = [(track, score) for track in asked for score in TRACKS[track].scores]
        headings = ["Agent", *(f"{track}: {HEADINGS[score]}" for track, score in columns)]
        cells = [score_latex(self._tracks.get(track, {}), score) for track, score in columns]
        return (
            f"% Donburiko benchmark, version {VERSION}. Shares and gains are percentages, with 95% intervals.\n"
            f"% {' & '.join(headings)} \\\\\n{' & '.join([escape(self._summary['name']), *cells])} \\\\\n"
        )

    def to_html(self) -> str:
        """The report: one page that fetches nothing."""
        page = template(Path(__file__).with_name("report.html"))
        return page.render(name=self._summary["name"], tables=as_html(self._tables(whole=True)))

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

    def __rich__(self) -> Group:
        return self._tables(whole=False)

    __repr__ = Displayed.__str__

    def _tables(self, whole: bool) -> Group:
        tracks = self._tracks.values()
        scores = {score: heading for score, heading in HEADINGS.items() if any(score in own for own in tracks)}
        opponents = {one: one for own in reversed(tracks) for one in own["field"]}
        title = f"{self._summary['name']} on version {VERSION} of the benchmark, with 95% intervals"
        bluffing = [
            self._table(about, {key: FIGURES[key][0] for key in keys}, _bluffing_text)
            for about, keys in _BLUFFING.items()
        ]
        return Group(
            self._table(title, scores, score_text),
            *(text(f"{note}\n") for note in self._notes()),
            self._table("Its win share against each of the field", opponents, _field_text),
            *(bluffing + self._facts() if whole else bluffing[:1]),
        )

    def _table(self, title: str, columns: dict[str, str], cell: Callable[[dict[str, Any], str], str]) -> Group:
        rows = [[track, *(cell(own, key) for key in columns)] for track, own in self._tracks.items()]
        return table(title, ["Track", *columns.values()], rows)

    def _notes(self) -> list[str]:
        """Each is said once, with the tracks that it holds for."""
        notes = [(track, f"it did not play: {cause}") for track, cause in self._summary["skipped"].items()]
        for track, own in self._tracks.items():
            if own["missing"]:
                scores = " and ".join(f'"{HEADINGS[score]}"' for score in own["missing"])
                notes.append((track, f"it can't have {scores}: {next(iter(own['missing'].values()))}"))
            if own["generation"] and f"champion:{own['generation']}" not in own["source"]:
                notes.append((track, f"it has the weights of champion:{own['generation']}"))
            if own["fallbacks"] is not None:
                counts = f"{own['fallbacks']:,} of {own['bluffing']['decisions']:,}"
                notes.append((track, f"it fell back on a random move in {counts} decisions"))
            notes += [(track, f"some games were played before a change to {change}") for change in own["changes"]]
        return [
            f"On {', '.join(track for track, same in notes if same == note)}, {note}."
            for note in dict.fromkeys(note for _, note in notes)
        ]

    def _facts(self) -> list[Any]:
        summary = self._summary
        facts = {"Command": summary["command"], "Training": training_cost(summary), "Seed": summary["seed"]}
        facts["Versions"] = ", ".join(f"{name} {version}" for name, version in summary["versions"].items())
        sizes = [
            [track, own["source"], (own["sha256"] or "-")[:16]]
            + [f"{own[key]:,}" if key in own else "-" for key in ("games", "first_rounds", "responder_games")]
            for track, own in self._tracks.items()
        ]
        headings = ["Track", "Agent", "Weights' SHA-256", "Games", "First rounds", "Responder's games"]
        return [
            table("To repeat it", headings, sizes),
            *(text(f"{key}: {fact}") for key, fact in facts.items() if fact),
        ]


def _field_text(own: dict[str, Any], opponent: str) -> str:
    return score_text(own["field"].get(opponent, {}), "win_share")


def _bluffing_text(own: dict[str, Any], key: str) -> str:
    figure = own["bluffing"][key]
    return estimate(figure["value"], figure["interval"], FIGURES[key][1]) if figure else "-"


def training_cost(summary: dict[str, Any]) -> str:
    """The steps that the weights record, with each set of weights counted once, and what the entry says itself."""
    steps = {own["sha256"]: own["training_steps"] for own in summary["tracks"].values() if own["sha256"]}
    known = steps and None not in steps.values()
    total = f"{sum(steps.values()):,} steps" + f" over {len(steps)} networks" * (len(steps) > 1) if known else ""
    return "; ".join(filter(None, (total, summary["cost"])))
