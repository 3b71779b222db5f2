"""A folder of a model's replies, with a file for each, so that any number of processes can share it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from donburiko_agents.language.replies import DETAILS, Reply
from donburiko_agents.results.tensor_files import check_version
from donburiko_env.utils import PathLike, write_whole

FORMAT = "reply"
VERSION = 1

Entry = dict[str, Any]  # a prompt, its reply and the move made, as docs/files.md describes them


class ReplyCache:
    """With an `entrant`, it gives only the replies to that entrant of a tournament."""

    def __init__(self, folder: PathLike, entrant: str | None = None) -> None:
        self._entrant = entrant
        if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
            raise ValueError(f"cache must be the path of a folder, not {folder!r}")
        self.folder = Path(folder).expanduser().absolute()  # a worker may start in another folder
        if self.folder.is_file():
            raise ValueError(f"cache must be a folder, but {self.folder} is a file")

    def get(self, key: str) -> Reply | None:
        """None also for an empty reply, which an earlier release may have kept."""
        entry = _read(self._path(key))
        if entry is None or not entry["reply"].strip() or self._entrant not in (None, entry.get("agent")):
            return None
        return Reply(entry["reply"], **{name: entry.get(name) for name in DETAILS})

    def check_writable(self, key: str) -> None:
        """So that no reply is paid for and then lost."""
        folder = self._path(key).parent
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise ValueError(f"{self.folder} can't be written to, and lacks a reply")

    def put(self, key: str, entry: Entry) -> None:
        self._path(key).parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._path(key), json.dumps(entry) + "\n")

    def entries(self) -> Iterator[Entry]:
        return filter(None, map(_read, sorted(self.folder.glob("??/*.json"))))

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"


def _read(path: Path) -> Entry | None:
    """None if the file is missing or damaged, so that the model is asked again."""
    try:
        entry = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if not isinstance(entry, dict) or entry.get("format") != FORMAT:
        return None
    check_version(path, entry, "version", VERSION)
    return entry if isinstance(entry.get("reply"), str) else None
