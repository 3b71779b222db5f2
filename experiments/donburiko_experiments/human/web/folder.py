"""A server's folder. Each game has a file, rewritten at each move, and once finished a line among the records."""

import contextlib
import json
import os
import re
from pathlib import Path

from donburiko_env.utils import PathLike, check_new, locked, remove_partials, write_whole
from donburiko_experiments.human.game import HumanGame

RECORDS = "games.jsonl"


class GameFolder:
    """Takes a new folder, or one that a server has used, and keeps other servers out of it until closed."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(os.path.expanduser(folder))
        self._open, self._finished = self.folder / "open", self.folder / "finished"
        if not self._open.is_dir():
            check_new(self.folder)
        for part in (self._open, self._finished):
            part.mkdir(parents=True, exist_ok=True)
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.folder, "server"))
        for part in (self.folder, self._open):
            remove_partials(part)

    def close(self) -> None:
        self._lock.close()

    def count(self) -> int:
        return sum(1 for part in (self._open, self._finished) for _ in part.glob("*.json"))

    def unfiled(self) -> list[str]:
        """The ids of games that are not yet known to be among the records."""
        return sorted(path.stem for path in self._open.glob("*.json"))

    def load(self, game_id: str) -> HumanGame | None:
        if re.fullmatch("[0-9a-f]{32}", game_id):
            for part in (self._open, self._finished):
                if (part / f"{game_id}.json").exists():
                    return HumanGame.load(part / f"{game_id}.json")
        return None

    def save(self, game_id: str, human: HumanGame) -> None:
        human.save(self._open / f"{game_id}.json")

    def file(self, game_id: str, human: HumanGame, again: bool = False) -> None:
        """Add a finished game to the records, once. `again` says that an earlier try may have added it."""
        path, records = self._open / f"{game_id}.json", self.folder / RECORDS
        if not path.exists():
            return
        line = json.dumps(human.record().to_dict()).encode()
        earlier = records.read_bytes().splitlines() if records.exists() else []
        if not (again and line in earlier):
            write_whole(records, b"\n".join([*earlier, line, b""]))
        path.replace(self._finished / path.name)
