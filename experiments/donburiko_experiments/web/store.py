"""A server's folder. Each game has a file, rewritten at each move, and once finished a line among the records."""

import json
import os
import re
from pathlib import Path

import filelock

from donburiko_env.files import PathLike, check_new, remove_partials, write_whole
from donburiko_experiments.sittings.sitting import Sitting

RECORDS = "games.jsonl"


class Store:
    """Takes a new folder, or one that a server has used, and keeps other servers out of it until closed."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(os.path.expanduser(folder))
        self._open, self._finished = self.folder / "open", self.folder / "finished"
        if not self._open.is_dir():
            check_new(self.folder)
        for part in (self._open, self._finished):
            part.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(self.folder / ".lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(f"another server is using {self.folder}: stop it, or choose another folder") from None
        for part in (self.folder, self._open):
            remove_partials(part)

    def close(self) -> None:
        self._lock.release()

    def count(self) -> int:
        return sum(1 for part in (self._open, self._finished) for _ in part.glob("*.json"))

    def unfiled(self) -> list[str]:
        """The ids of games that are not yet known to be among the records."""
        return sorted(path.stem for path in self._open.glob("*.json"))

    def load(self, game_id: str) -> Sitting | None:
        if re.fullmatch("[0-9a-f]{32}", game_id):
            for part in (self._open, self._finished):
                if (part / f"{game_id}.json").exists():
                    return Sitting.load(part / f"{game_id}.json")
        return None

    def save(self, game_id: str, sitting: Sitting) -> None:
        sitting.save(self._open / f"{game_id}.json")

    def file(self, game_id: str, sitting: Sitting, again: bool = False) -> None:
        """Add a finished game to the records, once. `again` says that an earlier try may have added it."""
        path, records = self._open / f"{game_id}.json", self.folder / RECORDS
        if not path.exists():
            return
        line = json.dumps(sitting.record().to_dict()).encode()
        earlier = records.read_bytes().splitlines() if records.exists() else []
        if not (again and line in earlier):
            write_whole(records, b"\n".join([*earlier, line, b""]))
        path.replace(self._finished / path.name)
