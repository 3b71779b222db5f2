"""Writing files so that a kill or a full disk never leaves half of one, and no run overwrites another."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

PathLike = str | os.PathLike[str]
_LOCK = ".lock"
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0)  # seconds


def write_whole(path: PathLike, content: bytes | str) -> None:
    """Write `path` in one step, or leave it as it was."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a reader, such as a virus scanner, has the target open. That soon passes."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    os.replace(source, target)


def check_new(path: PathLike) -> Path:
    """Refuse a place for a run's output that already holds something."""
    path = Path(os.path.expanduser(path))
    if path.exists() and not (path.is_dir() and all(entry.name == _LOCK for entry in path.iterdir())):
        raise ValueError(f"{path} already exists and is not an empty folder: choose another, so that nothing is lost")
    return path


def new_folder(path: PathLike) -> Path:
    """Make a folder for a run's output, before the run starts."""
    path = check_new(path)
    path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        raise ValueError(f"{path} can't be written to")
    return path


@contextlib.contextmanager
def locked(folder: Path, user: str) -> Iterator[None]:
    """Keep any other `user`, such as a run, out of the folder. The system lifts the lock of a process that dies."""
    import filelock  # slow to import, and seldom needed

    lock = filelock.FileLock(folder / _LOCK, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another {user} is using {folder}: stop it, or choose another folder") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows removes it on release instead
            (folder / _LOCK).unlink()
        lock.release()


def user_cache() -> Path:
    """Where things that can be made again are kept. It may not exist, or be writable."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "donburiko")


def remove_partials(folder: Path) -> None:
    """Clear away what a killed `write_whole` left."""
    for partial in folder.glob(".*.partial"):
        partial.unlink()
