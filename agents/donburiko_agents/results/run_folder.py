"""The folder of a run that can be resumed. One file, written in one step, says what the run is and who plays in it."""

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

from donburiko_agents.results.identities import NAME_THE_AGENT, Identified, differences, stored
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version
from donburiko_env.rules import as_rules
from donburiko_env.utils import (
    PathLike,
    check_new,
    json_text,
    locked,
    new_folder,
    read_json,
    remove_partials,
    write_whole,
)

Progress = Callable[[int, int, str], None]  # the work done, the work in all, and a note
Json = dict[str, Any]

RUN = "run.json"
VERSION = 2
SEARCH_IS_GONE = "That measure was unsound, and can't be finished: run exploit --per-round with a new --out"
# Beside a run of version 1.
_IDENTITIES = "identities.json"
_CHAMPION = "champion.json"
_AS_IT_IS = "as_it_is"  # marks a run that was read, and is never written


@dataclass(frozen=True)
class RunKind:
    """What a folder may hold.

    Attributes:
        format: its name in `run.json`.
        marker: the first thing that version 1 of this kind wrote.
        upgrade: from a marker that is JSON, the `settings` and the `entrants` that it names, and anything else to keep.
        holds_runs: in version 1 only the runs inside it know their agents, so such a folder gets no new `run.json`.
    """

    format: str
    marker: str = RUN
    upgrade: Callable[[Json], Json] | None = None
    holds_runs: bool = False

    def has_begun(self, path: Path) -> bool:
        return (path / RUN).exists() or (path / self.marker).exists()

    def read(self, path: Path) -> Json:
        """A folder's `run.json`, as version 2 has it."""
        if not self.has_begun(path):
            raise ValueError(f"{path} holds no {self.format}: it has no {RUN}")
        source = path / (RUN if (path / RUN).exists() else self.marker)
        run = read_json(source) if source.suffix == ".json" else {}
        if run.get("format") == "responses":
            raise ValueError(f"{path} holds a run of exploit --search, and is left as it is. {SEARCH_IS_GONE}")
        if (kind := run.get("format", self.format)) != self.format:
            raise ValueError(f"{path} holds another kind of run: its format is {kind!r}, not {self.format!r}")
        with blame_file(source):
            if run.get("version", 1) == 1:
                run = {"settings": {}, "entrants": {}} | (self.upgrade(run) if self.upgrade else {})
                run |= {"format": self.format, "version": VERSION, "generation": generation_in(path)}
                run |= {_AS_IT_IS: True} if self.holds_runs else {}
                for role, identity in _older_identities(path).items():
                    run["entrants"][role] = run["entrants"].get(role, {}) | identity
            run["settings"] = dict(run["settings"])
            run["entrants"] = {role: dict(one) for role, one in dict(run["entrants"]).items()}
        check_version(source, run, "version", VERSION)
        return run


@dataclass
class RunFolder:
    path: Path
    resumed: bool  # it held the run already
    run: Json  # what `run.json` holds

    def begin(self, settings: Mapping[str, Any], entrants: Mapping[str, Identified] | None = None) -> list[str]:
        """Note what a new run is, or refuse to resume another. Call it before anything else is written.

        An entrant whose failure was noted as `failed` may have been mended, though not given other weights or another
        model. Returns the roles of the entrants that the run now knows otherwise.
        """
        entrants = entrants or {}
        now = {role: stored(entrant) for role, entrant in entrants.items()}
        changed = []
        if self.resumed:
            saved = self.run["settings"]
            self.check_same(saved, {key: value for key, value in settings.items() if key in saved})
            changed = [role for role, identity in now.items() if self._has_changed(role, identity)]
        generation = self.run.get("generation") or max((one.generation or 0 for one in entrants.values()), default=0)
        self.note(settings=dict(settings), entrants=now, generation=generation or None, failed=None)
        return changed

    def _has_changed(self, role: str, now: Json) -> bool:
        was = self.run["entrants"].get(role, {})
        if "unknown" in now:
            raise ValueError(f"can't resume {self.path}, since its {role!r} can't be identified: {now['unknown']}")
        found = dict(differences(was, now))
        for key, words in found.items():
            if role != self.run.get("failed") or key.rpartition(".")[2] in ("model", "source", "sha256"):
                hint = f". If that changes no move, {NAME_THE_AGENT}" if f"{key} contents" in now or " " in key else ""
                raise ValueError(
                    f"can't resume {self.path}, which began with other agents: its {role!r} has {words}{hint}"
                )
        return bool(found) or "unknown" in was or ("identity" in now and "identity" not in was)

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

    def note(self, **values: Any) -> None:
        """Keep these in `run.json`."""
        self.run |= values
        if _AS_IT_IS not in self.run:
            self.write_json(RUN, self.run)

    def write_json(self, name: str, content: Json) -> None:
        write_whole(self.path / name, json_text(content))

    def inside(self, name: str) -> dict[str, Any]:
        """The `out` and `resume` of a run within this one, which goes on if it has begun."""
        remove_partials(self.path / name)
        return {"out": self.path / name, "resume": any((self.path / name).glob("[!.]*"))}


@contextlib.contextmanager
def open_run(out: PathLike | None, resume: bool, kind: RunKind, may_start: bool = False) -> Iterator[RunFolder | None]:
    """Claim a new folder, or with `resume` that of the same kind of run, and keep other runs out meanwhile.

    With `may_start`, a resume may find nothing yet.
    """
    path = None if out is None else Path(os.path.expanduser(out))
    if resume and (path is None or not (may_start or kind.has_begun(path))):
        lacks = f": {path} has no {RUN}" if path else ""
        raise ValueError(f"resume needs out, the folder of the run to go on with{lacks}")
    if path is None:
        yield None
        return
    new_folders = [one for one in (path, *path.parents) if not one.exists()]
    if not path.is_dir():
        new_folder(path)
    with _removed_if_empty(new_folders), locked(path, "run"):
        resumed = kind.has_begun(path)
        if resumed and not resume:
            raise ValueError(f"{path} already exists and holds another run: resume it, or choose another folder")
        remove_partials(path)
        if not resumed:
            check_new(path)
        yield RunFolder(path, resumed, kind.read(path) if resumed else {"format": kind.format, "version": VERSION})


def generation_in(out: PathLike | None, resume: bool = True) -> int | None:
    """For a `Loader`: the generation that the bare name `champion` meant when the run in this folder began."""
    if out is None or not resume or not any((path := Path(out).expanduser()).glob("[!.]*")):
        return None
    if (path / RUN).exists() and (run := read_json(path / RUN)).get("version") == VERSION:
        return run.get("generation")
    return read_json(path / _CHAMPION).get("generation") if (path / _CHAMPION).exists() else 1


def _older_identities(folder: Path) -> dict[str, Json]:
    if not (path := folder / _IDENTITIES).exists():
        return {}
    saved = read_json(path)
    check_format(path, saved, "identities", 1)
    with blame_file(path):
        return {role: dict(one) for role, one in dict(saved["agents"]).items()}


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
