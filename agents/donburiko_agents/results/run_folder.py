"""The folder of a run that can be resumed: training, a tournament, a solve, a sweep or an exploiter."""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from donburiko_agents.pretrained import generations
from donburiko_env.rules import as_rules
from donburiko_env.utils import PathLike, check_new, json_text, locked, new_folder, remove_partials, write_whole

Progress = Callable[[int, int, str], None]  # the work done, the work in all, and a note


@dataclass(frozen=True)
class RunFolder:
    path: Path
    resumed: bool  # it held the run already

    def check_same(self, saved: Mapping[str, Any], asked: Mapping[str, Any]) -> None:
        """Refuse to resume a run that was asked for something else, and name the first difference."""
        for key, now in json.loads(json.dumps(asked)).items():
            was = saved.get(key)
            if key == "rules":  # as values, so that a run that is older than a field has its default
                difference = as_rules(was or {}).differences(as_rules(now))
            else:
                is_same = was == now and (not isinstance(now, dict) or list(was or ()) == list(now))  # order matters
                difference = "" if is_same else f"{json.dumps(was)}, not {json.dumps(now)}"
            if difference:
                raise ValueError(f"can't resume {self.path}, which differs in {key}: it has {difference}")

    def write_json(self, name: str, content: dict[str, Any]) -> None:
        write_whole(self.path / name, json_text(content))


@contextlib.contextmanager
def open_run(
    out: PathLike | None, resume: bool, kind: str, marker: str, may_start: bool = False
) -> Iterator[RunFolder | None]:
    """Claim a new folder, or with `resume` that of the same kind of run, and keep other runs out meanwhile.

    `marker` is the first thing that this `kind` of run writes. With `may_start`, a resume may find nothing yet.
    """
    path = None if out is None else Path(os.path.expanduser(out))
    if resume and (path is None or not (may_start or (path / marker).exists())):
        raise ValueError(
            f"resume needs out, the folder of the {kind} to go on with" + f": {path} has no {marker}" * bool(path)
        )
    if path is None:
        yield None
        return
    new_folders = [one for one in (path, *path.parents) if not one.exists()]
    if not (path / marker).exists() and not ((resume and path.is_dir()) or (path / generations.NAME).exists()):
        new_folder(path)
    with _removed_if_empty(new_folders), locked(path, "run"):
        resumed = (path / marker).exists()
        if resumed and not resume:
            raise ValueError(f"{path} already exists and holds another {kind}: resume it, or choose another folder")
        remove_partials(path)
        if not resumed:
            generations.forget_if_alone(path)
            generations.note_generation(check_new(path))
        try:
            yield RunFolder(path, resumed)
        finally:
            generations.forget_if_alone(path)


def part_of(folder: RunFolder | None, name: str, marker: str) -> dict[str, Any]:
    """The `out` and `resume` of a run inside another, which goes on if it has begun."""
    if folder is None:
        return {}
    path = folder.path / name
    if not (begun := (path / marker).exists()):  # but it may have been killed as it began
        remove_partials(path)
    return {"out": path, "resume": begun}


@contextlib.contextmanager
def _removed_if_empty(folders: list[Path]) -> Iterator[None]:
    """A run that is refused before it writes anything leaves nothing behind."""
    try:
        yield
    except Exception:
        with contextlib.suppress(OSError):
            for folder in folders:
                folder.rmdir()
        raise


_installed_version = functools.cache(importlib.metadata.version)  # it searches the disk


def versions(*more: str) -> dict[str, Any]:
    """What else than a run's settings decides the last bits of its result."""
    packages = {name: _installed_version(name) for name in ("donburiko", "numpy", "numba", *more)}
    return packages | {"environment": "donburiko_v0", "python": platform.python_version()}
