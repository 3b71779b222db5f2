"""Writing files so that a kill or a full disk never leaves half of one, and no run overwrites another."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from donburiko_env.rules import as_rules

PathLike = str | os.PathLike[str]


def write_whole(path: PathLike, content: bytes | str, replace: bool = True) -> None:
    """Write `path` in one step, or leave it as it was. Without `replace`, a file already there is a FileExistsError."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if not replace:
            path.touch(exist_ok=False)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def check_new(path: PathLike) -> Path:
    """Refuse a place for a run's output that already holds something."""
    path = Path(os.path.expanduser(path))
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise ValueError(f"{path} already exists and is not an empty folder: choose another, so that nothing is lost")
    return path


def new_folder(path: PathLike) -> Path:
    """Make a folder for a run's output, before the run starts."""
    path = check_new(path)
    path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        raise ValueError(f"{path} can't be written to")
    return path


def user_cache() -> Path:
    """Where things that can be made again are kept. It may not exist, or be writable."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "donburiko")


def remove_partials(folder: Path) -> None:
    """Clear away what a killed `write_whole` left."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()


def check_same(saved: dict[str, Any], asked: dict[str, Any], folder: Path) -> None:
    """Refuse to resume a run that was asked for something else, and name the first difference."""
    for key, value in asked.items():
        was, now = json.dumps(saved.get(key)), json.dumps(value)  # as text, since the order of entrants matters
        if was != now:
            difference = (
                as_rules(saved.get(key) or {}).differences(as_rules(value)) if key == "rules" else f"{was}, not {now}"
            )
            raise ValueError(f"can't resume {folder}, which differs in {key}: it has {difference}")
