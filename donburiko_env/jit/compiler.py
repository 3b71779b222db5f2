"""How functions get compiled: `@kernel` for the rules' own steps, `@entry_point` for those that Python calls."""

import functools
import hashlib
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from donburiko_env.jit.kernel_files import FileForEachKey
from donburiko_env.utils import user_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# A NumPy record inside a kernel, which no annotation can describe.
Record = Any
Array = np.ndarray

# Without Numba's runtime a kernel can't allocate, and pays for no reference counts.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

_IMPORT = re.compile(r"^from (donburiko_[\w.]+) import (\([^)]*|.*)", re.MULTILINE)  # the only form that kernels use


def kernel(function: Function) -> Function:
    """Compile `function` into whatever compiled code calls it. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def entry_point(function: Function, nogil: bool = True) -> Function:
    """Compile `function` for calls from Python, free of the GIL. Nothing checks its indices: callers do that.

    Numba's own cache misses edits to a callee in another file, so each state of the sources gets its own folder.
    """
    folder = _cache_folder(function.__module__)
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)
    try:
        dispatcher = numba.njit(nogil=nogil, cache=folder is not None, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = usual
    FileForEachKey.install(dispatcher)
    return cast(Function, dispatcher)


def short_entry_point(function: Function) -> Function:
    """An entry point that keeps the GIL. For a single move, that guards the state at less cost than a lock."""
    return entry_point(function, nogil=False)


@functools.cache
def _source(module: str) -> tuple[bytes, frozenset[str]]:
    """A loaded module's text, and the modules of ours that it takes names from."""
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    text = path.read_bytes() if path.is_file() else b""
    pairs = _IMPORT.findall(text.decode(errors="replace"))
    taken = (
        (origin, f"{origin}.{name}") for origin, names in pairs for name in re.findall(r"(\w+)(?: as \w+)?", names)
    )
    return text, frozenset(inner if inner in sys.modules else origin for origin, inner in taken)


@functools.cache
def _cache_folder(module: str) -> Path | None:
    """A writable folder named after all sources that `module`'s kernels can reach, or None if there is none."""
    reached, waiting = set(), {module}
    while waiting:
        reached |= waiting
        waiting = {imported for name in waiting for imported in _source(name)[1]} - reached
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for name in sorted(reached):
        digest.update(_source(name)[0])
    for parent in (numba.config.CACHE_DIR, Path(__file__).parent / "__pycache__", user_cache()):
        if not parent:
            continue
        folder = Path(parent, f"kernels-{digest.hexdigest()[:16]}")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None
