"""A server's folder. Each game has a file, rewritten at each move, and once finished a line among the records."""

import contextlib
import json
import logging
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from donburiko_env.utils import PathLike, check_new, locked, remove_partials, write_whole
from donburiko_experiments.human.game import PRIVATE, HumanGame
from donburiko_experiments.runs.recorded import RECORDS

_ID = re.compile("[0-9a-f]{32}")


class GameFolder:
    """Takes a new folder, or one that a server has used, and keeps other servers out of it until closed."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(os.path.expanduser(folder))
        self._open, self._finished = self.folder / "open", self.folder / "finished"
        self._removed = self.folder / "removed"
        self._summaries: dict[Path, tuple[tuple[int, int], dict[str, Any]]] = {}  # by file, with its time and size
        if not self._open.is_dir():
            check_new(self.folder)
        for part in (self._open, self._finished):
            part.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(PRIVATE)
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(self.folder, "server"))
        for part in (self.folder, self._open):
            remove_partials(part)

    def close(self) -> None:
        self._lock.close()

    def count(self) -> int:
        """Of the games ever begun here."""
        return len({path.stem for path in (*self._files(), *self._removed.glob("*"))})

    def summaries(self) -> list[dict[str, Any]]:
        """The public facts of each game, the last played first. A file is replayed only when it has changed."""
        known, self._summaries = self._summaries, {}
        for path in self._files():
            if _ID.fullmatch(path.stem):
                with contextlib.suppress(FileNotFoundError):
                    stat = path.stat()
                    stamp = stat.st_mtime_ns, stat.st_size
                    unchanged = path in known and known[path][0] == stamp
                    self._summaries[path] = known[path] if unchanged else (stamp, _summary(path, stat.st_mtime))
        return [summary for _, summary in sorted(self._summaries.values(), key=lambda kept: kept[0], reverse=True)]

    def unfiled(self) -> list[str]:
        """The ids of games that are not yet known to be among the records."""
        return sorted(path.stem for path in self._open.glob("*.json"))

    def load(self, game_id: str) -> HumanGame | None:
        return next(map(HumanGame.load, self._files_of(game_id)), None)

    def remove(self, game_id: str) -> bool:
        """False if there is no such game. Its line among the records stays."""
        paths = self._files_of(game_id)
        for path in paths:
            # It still counts, or a server with a seed would deal the same cards again after a restart.
            self._removed.mkdir(exist_ok=True)
            (self._removed / game_id).touch()
            path.unlink()
        return bool(paths)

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

    def _files(self) -> list[Path]:
        return [path for part in (self._open, self._finished) for path in part.glob("*.json")]

    def _files_of(self, game_id: str) -> list[Path]:
        paths = [part / f"{game_id}.json" for part in (self._open, self._finished) if _ID.fullmatch(game_id)]
        return [path for path in paths if path.exists()]


def _summary(path: Path, saved: float) -> dict[str, Any]:
    summary = {"id": path.stem, "saved": datetime.fromtimestamp(saved, UTC).isoformat(timespec="seconds")}
    try:
        return summary | {"damaged": False} | HumanGame.load(path).summary()
    except (ValueError, OSError) as error:
        logging.getLogger(__name__).error("%s", error)  # not for the browser, since it may name cards
        return summary | {"damaged": True}
