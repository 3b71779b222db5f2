"""Optional dependencies, and what to say when one is missing."""

import importlib
from types import ModuleType


class MissingExtraError(ModuleNotFoundError):
    """A library from one of the project's extras is not installed."""


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the [{extra}] extra. In the project's folder: pip install '.[{extra}]'",
            name=error.name,
        ) from error
