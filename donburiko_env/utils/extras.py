"""Optional dependencies, and what to say when one is missing."""

import importlib
import json
import shlex
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from types import ModuleType
from urllib.parse import quote, urlsplit


class MissingExtraError(ModuleNotFoundError):
    """A library from one of the project's extras is not installed."""


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the [{extra}] extra. {_advice(extra)}", name=error.name
        ) from error


def command_line(arguments: Iterable[object]) -> str:
    """A command for the user to copy, quoted for this system's shell."""
    return (subprocess.list2cmdline if sys.platform == "win32" else shlex.join)(list(map(str, arguments)))


def _advice(extra: str) -> str:
    """The command names where this copy came from: by its name alone, pip could fetch some other project."""
    try:
        origin = json.loads(metadata.distribution("donburiko").read_text("direct_url.json") or "")
        arguments = _pip_arguments(origin, extra)
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return f"In the project's folder: pip install '.[{extra}]'"
    return f"Install it with: {command_line([sys.executable, '-m', 'pip', 'install', *arguments])}"


def _pip_arguments(origin: dict, extra: str) -> list[str]:
    from urllib.request import url2pathname  # slow to import, and seldom needed

    if "vcs_info" in origin:
        # Pip stores the address with its spaces, and older versions refuse one with no host.
        vcs, address = origin["vcs_info"], quote(origin["url"], safe="%/:@").replace("file:///", "file://localhost/")
        return [f"donburiko[{extra}] @ {vcs['vcs']}+{address}@{vcs['commit_id']}"]
    url = urlsplit(origin["url"])
    if url.scheme != "file":
        return [f"donburiko[{extra}] @ {origin['url']}"]
    editable = ["--editable"] if origin.get("dir_info", {}).get("editable") else []
    return [*editable, f"{url2pathname(url.path)}[{extra}]"]
