"""How functions get compiled: `@kernel` for the rules' own steps, `@entry_point` for those that Python calls."""

import functools
import hashlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from donburiko_env.files import user_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# A NumPy record inside a kernel, which no annotation can describe.
Record = Any

# Without Numba's runtime a kernel can't allocate, and pays for no reference counts.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}

_PACKAGES = ("donburiko_env", "donburiko_agents", "donburiko_experiments")  # each may call kernels of those before it


def kernel(function: Function) -> Function:
    """Compile `function` into whatever compiled code calls it. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def entry_point(function: Function) -> Function:
    """Compile `function` for calls from Python, free of the GIL. Nothing checks its indices: callers do that.

    Numba's own cache misses edits to a callee in another file, so each state of the sources gets its own folder.
    """
    folder = _cache_folder(function.__module__.partition(".")[0])
    usual = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or usual)
    try:
        return cast(Function, numba.njit(nogil=True, cache=folder is not None, **OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _cache_folder(package: str) -> Path | None:
    """A writable folder named after all sources that `package`'s kernels can reach, or None if there is none."""
    digest = hashlib.sha256(repr(numba.config.BOUNDSCHECK).encode())
    for name in _PACKAGES[: _PACKAGES.index(package) + 1] if package in _PACKAGES else (*_PACKAGES, package):
        for root in getattr(sys.modules.get(name), "__path__", []):
            for source in sorted(Path(root).rglob("*.py")):
                digest.update(source.read_bytes())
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
