"""Keeps a module's old path importing after it has moved, for programs and pickles that name it."""

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Aliases:
    """A finder and loader in one. An old path gives the very module that the new one does, and only when asked."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = paths

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in self._paths else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do, since it is replaced at once."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._paths[module.__name__])


def alias_modules(package: str, old_paths: Mapping[str, str]) -> Callable[[str], ModuleType]:
    """Register old paths within `package`. Returns a `__getattr__` for it, since they were its attributes too."""
    sys.meta_path.insert(0, _Aliases({f"{package}.{old}": f"{package}.{new}" for old, new in old_paths.items()}))

    def old_module(name: str) -> ModuleType:
        if name not in old_paths:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return old_module
