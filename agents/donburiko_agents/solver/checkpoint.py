"""The checkpoint from which a killed solve goes on."""

import time
from typing import Any

from donburiko_agents.results.run_folder import RunFolder, RunKind
from donburiko_agents.results.tensor_files import blame_file, check_format, read_tensors, write_tensors
from donburiko_agents.solver.cfr import Regrets

FORMAT = "solver_checkpoint"
VERSION = 1
SOLVE = RunKind("solve", marker="checkpoint.safetensors")
_LEAST_SECONDS = 2.0
_WORK_PER_SAVE = 10  # times as long as the last save took

History = list[dict[str, float]]


class Checkpoint:
    def __init__(self, folder: RunFolder, asked: dict[str, Any]) -> None:
        self._path = folder.path / SOLVE.marker
        self._asked = asked
        self._due = 0.0
        self._saved: Any = None
        if self._path.exists():
            self._saved = read_tensors(self._path)
            header = self._saved[0]
            check_format(self._path, header, FORMAT, VERSION)
            folder.check_same(header, asked)  # an older solve has no run.json
        folder.begin(asked)

    def restore(self, games: list[Regrets]) -> History:
        """Put any saved regrets into `games`, and return the history of their measurements."""
        if self._saved is None:
            return []
        header, tensors = self._saved
        self._saved = None
        with blame_file(self._path):
            for name, table in _tables(games).items():
                table[:] = tensors[name].reshape(table.shape)
            return list(header["history"])

    def save(self, games: list[Regrets], history: History, only_if_due: bool) -> None:
        started = time.monotonic()
        if only_if_due and started < self._due:
            return
        header = {"format": FORMAT, "version": VERSION, **self._asked, "history": history}
        write_tensors(self._path, header, _tables(games))
        self._due = time.monotonic() + max(_LEAST_SECONDS, _WORK_PER_SAVE * (time.monotonic() - started))


def _tables(games: list[Regrets]) -> dict[str, Any]:
    return {f"{index}.{seat}": table for index, game in enumerate(games) for seat, table in enumerate(game.tables)}
