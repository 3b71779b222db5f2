"""The folder that `deception` writes."""

import io
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Table
from donburiko_env.records import GameRecord
from donburiko_env.utils import PathLike, json_text, new_folder, write_whole
from donburiko_experiments.bluffs import pictures
from donburiko_experiments.bluffs.columns import COLUMNS, decisions_table
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.bluffs.result import Deception


class DeceptionFolder:
    """`decisions.csv` grows under another name as the games are measured, so a run that fails leaves nothing."""

    def __init__(self, path: PathLike) -> None:
        self.path = new_folder(path)
        self._partial = self.path / ".decisions.csv.partial"
        self._most_misleading: tuple[float, GameRecord, int] | None = None

    def __enter__(self) -> Self:
        self._partial.write_bytes(as_csv(Table("", COLUMNS, [])).encode())
        return self

    def __exit__(self, *_failure: Any) -> None:
        self._partial.unlink(missing_ok=True)

    def add(self, records: Sequence[GameRecord], games: Games, table: np.ndarray) -> None:
        rows = zip(*decisions_table(records, games.numbers, table).values(), strict=True)
        with open(self._partial, "ab") as file:
            file.write(as_csv(Table("", COLUMNS, rows)).partition("\n")[2].encode(errors="replace"))
        misled = table["error_if_hidden"] - table["error_before"]
        if np.isfinite(misled).any():
            card = int(np.nanargmax(misled))
            if self._most_misleading is None or misled[card] > self._most_misleading[0]:
                self._most_misleading = misled[card], records[table["game"][card]], int(table["step"][card])

    def finish(self, result: Deception, lineup: Lineup) -> None:
        os.replace(self._partial, self.path / "decisions.csv")
        write_whole(self.path / "deception.csv", result.to_csv())
        write_whole(self.path / "result.json", json_text(result.to_dict()))
        self._save(result.figure(), "action.png")
        if self._most_misleading is not None:
            _, record, step = self._most_misleading
            agents = dict(zip(lineup.names, lineup.agents, strict=True))
            self._save(pictures.belief_figure(record, agents, step), "belief.png")

    def _save(self, figure: Any, name: str) -> None:
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
        write_whole(self.path / name, picture.getvalue())
