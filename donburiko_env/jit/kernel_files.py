"""Compiled kernels on disk, safe for processes that compile at the same time."""

import contextlib
import hashlib
import pickle
from typing import Any

import numba


class FileForEachKey:
    """Stands in for the part of Numba's cache that names its files.

    Numba numbers them through a shared index. Two processes that compile at once for other argument types, or for
    other CPUs on a cluster, can take the same number, and later ones then load the wrong machine code.
    """

    def __init__(self, files: Any) -> None:
        self._files = files

    @classmethod
    def install(cls, dispatcher: Any) -> None:
        """If a later Numba is built otherwise, its own cache stays in place."""
        files = getattr(getattr(dispatcher, "_cache", None), "_cache_file", None)
        if all(hasattr(files, name) for name in ("_save_data", "_load_data", "_index_name", "_source_stamp")):
            dispatcher._cache._cache_file = cls(files)

    def save(self, key: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk only costs the next process its time
            self._files._save_data(self._name(key), compiled)

    def load(self, key: Any) -> Any:
        try:
            return self._files._load_data(self._name(key))
        except (OSError, EOFError, pickle.UnpicklingError):  # missing, or cut short by a crash
            return None

    def flush(self) -> None:
        """There is no index to empty."""

    def _name(self, key: Any) -> str:
        """Short, since Windows allows a path 260 characters."""
        function = self._files._index_name
        digest = hashlib.sha256(repr((numba.__version__, function, self._files._source_stamp, key)).encode())
        return f"{function.partition('.')[0]}.{digest.hexdigest()[:16]}.nbc"
