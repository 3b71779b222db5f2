"""Which generation of weights the bare name `champion` means: the newest, or in a stored run the one it began with."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, cast

from donburiko_agents.results.tensor_files import read_tensors
from donburiko_env.utils.checks import whole_number
from donburiko_env.utils.config import ConfigFile
from donburiko_env.utils.files import write_whole
from donburiko_env.utils.textfiles import json_text

Function = TypeVar("Function", bound=Callable[..., Any])

FOLDER = Path(__file__).parent
NAME = "champion.json"  # in a run's folder. One that has none began with the first generation.
_IN_FORCE: ContextVar[int | None] = ContextVar("generation", default=None)


def weights_path(name: str, generation: int) -> Path:
    return FOLDER / f"champion-{f'{generation}-' * (generation > 1)}{name}.safetensors"


def _shipped() -> dict[Path, int]:
    parts = {path: path.stem.split("-")[1] for path in FOLDER.glob("champion-*.safetensors")}
    return {path: int(part) if part.isdecimal() else 1 for path, part in parts.items()}


def in_force() -> int:
    return _IN_FORCE.get() or max(_shipped().values())


def by_hash() -> dict[str | None, int]:
    """The generation of each champion's weights."""
    return {_hash(path): generation for path, generation in _shipped().items()}


@functools.cache
def _hash(path: Path) -> str:
    return read_tensors(path)[0]["sha256"]


@contextlib.contextmanager
def as_of(generation: int) -> Iterator[None]:
    token = _IN_FORCE.set(whole_number("generation", generation, 1))
    try:
        yield
    finally:
        _IN_FORCE.reset(token)


def note_generation(folder: Path) -> None:
    if in_force() > 1:
        write_whole(folder / NAME, json_text({"version": 1, "generation": in_force()}))


def forget_if_alone(folder: Path) -> None:
    """The note of a run that wrote nothing else must not keep the next run out of the folder."""
    if list(folder.glob("[!.]*")) == [folder / NAME]:
        (folder / NAME).unlink()


def keeps_champions(run: Function) -> Function:
    """For a function with `out` and `resume`: when it resumes, `champion` means what it did when the run began."""

    @functools.wraps(run)
    def kept(*arguments: Any, **keywords: Any) -> Any:
        given = inspect.signature(run).bind(*arguments, **keywords).arguments
        generation = in_force()
        if given.get("resume") and given.get("out") and any((folder := Path(given["out"]).expanduser()).glob("[!.]*")):
            generation = (
                ConfigFile(folder / NAME, ["generation"]).values.get("generation", 0) if (folder / NAME).exists() else 1
            )
        with as_of(generation):
            return run(*arguments, **keywords)

    return cast(Function, kept)
