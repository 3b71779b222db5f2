"""The folder that `deception` writes. `result.json` comes last, and a folder without it may be written again."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.run_folder import RunFolder, RunKind, open_run
from donburiko_agents.results.tables import Table
from donburiko_env.records import GameRecord
from donburiko_env.utils import PathLike, check_new, write_whole
from donburiko_experiments.bluffs.columns import decisions_table
from donburiko_experiments.bluffs.pictures import belief_figure
from donburiko_experiments.bluffs.privileged import save_arrays
from donburiko_experiments.bluffs.result import FORMAT, Deception
from donburiko_experiments.runs.recorded import Players

_RESULT = "result.json"
_GROWING = ".decisions.csv.partial"


class DeceptionFolder:
    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._most_misleading: tuple[float, GameRecord, int] | None = None

    def add(self, records: Sequence[GameRecord], first: int, table: np.ndarray) -> None:
        """Some games, the number of the first of them, and their hidden cards."""
        columns = decisions_table(records, table, first)
        text = as_csv(Table("Decisions", list(columns), zip(*columns.values(), strict=True)))
        with open(self._run.path / _GROWING, "ab") as file:
            file.write((text.partition("\n")[2] if first else text).encode(errors="replace"))
        misled = table["error_if_hidden"] - table["error_before"]
        if np.isfinite(misled).any():
            card = int(np.nanargmax(misled))
            if self._most_misleading is None or misled[card] > self._most_misleading[0]:
                self._most_misleading = misled[card], records[table["game"][card]], int(table["step"][card])

    def finish(self, result: Deception, players: Players, arrays: bool) -> None:
        path = self._run.path
        self._run.note(settings={}, entrants={})  # marks the folder as ours, should the rest be cut short
        os.replace(path / _GROWING, path / "decisions.csv")
        write_whole(path / "deception.csv", result.to_csv())
        pictures = {"action.png": result.figure()}
        if self._most_misleading is not None:
            _, record, step = self._most_misleading
            pictures["belief.png"] = belief_figure(record, players.entrants, step)
        for name, figure in pictures.items():
            picture = io.BytesIO()
            figure.savefig(picture, format="png")
            write_whole(path / name, picture.getvalue())
        if arrays:
            save_arrays(path, result.records, result.privileged_arrays())
        self._run.write_json(_RESULT, result.to_dict())


@contextlib.contextmanager
def open_folder(out: PathLike | None) -> Iterator[DeceptionFolder | None]:
    if out is not None and (Path(out).expanduser() / _RESULT).exists():
        check_new(out)
    with open_run(out, out is not None, RunKind(FORMAT), may_start=True) as run:
        try:
            yield DeceptionFolder(run) if run else None
        finally:
            if run:
                (run.path / _GROWING).unlink(missing_ok=True)
