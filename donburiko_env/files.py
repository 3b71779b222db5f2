"""Writing files so that a kill or a full disk never leaves half of one, and no run overwrites another."""

import os
import uuid
from pathlib import Path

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


def new_folder(path: PathLike) -> Path:
    """Make a folder for a run's output, before the run starts. One that already holds something is refused."""
    path = Path(os.path.expanduser(path))
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise ValueError(f"{path} already exists and is not an empty folder: choose another, so that nothing is lost")
    path.mkdir(parents=True, exist_ok=True)
    if not os.access(path, os.W_OK):
        raise ValueError(f"{path} can't be written to")
    return path
