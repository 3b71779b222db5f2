"""Agents on disk: safetensors with one JSON header. Reading one never runs code."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from donburiko_env.utils import PathLike, write_whole

WEIGHTS_NAME = "agent.safetensors"  # the agent in a run's folder
_KEY = "donburiko"
_CHECKSUM = "checksum"
_PREFIX = "header-sha256:"


def write_tensors(path: PathLike, header: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    header = json.loads(json.dumps(header | {"sha256": digest(tensors)}))
    text = json.dumps(header | {_CHECKSUM: _checksum(header, tensors)})
    write_whole(path, safetensors.numpy.save(tensors, {_KEY: text}))


def read_tensors(path: PathLike) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The header and the tensors, or a ValueError that says what the file is instead."""
    if not Path(path).is_file():
        raise ValueError(f"there is no agent file at {path}")
    with open(path, "rb") as start:
        if start.read(4) == b"PK\x03\x04":
            raise ValueError(
                f"{path} is a zip, such as a Stable-Baselines3 checkpoint, and loading one can run code. "
                f"If you trust whoever made it, name it as trusted:{path}"
            )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
            tensors = {name: file.get_tensor(name) for name in (file.keys() if text else ())}
        header = json.loads(text or "null")
    except (safetensors.SafetensorError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or not a safetensors file: {error}") from None
    if not isinstance(header, dict):
        raise ValueError(f"{path} is a safetensors file, but not a Donburiko agent")
    if header.get("sha256") != digest(tensors):
        raise ValueError(f"{path} is damaged: its numbers don't match its checksum")
    # The first release wrote none. One changed byte can hide its key or its prefix, but not both.
    if _CHECKSUM in header or any(isinstance(value, str) and value.startswith(_PREFIX) for value in header.values()):
        stored = header.pop(_CHECKSUM, None)
        if stored != _checksum(header, tensors) or text != json.dumps(header | {_CHECKSUM: stored}):
            raise ValueError(f"{path} is damaged: its header, with its version and rules, doesn't match its checksum")
    return header, tensors


def _checksum(header: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    shapes = {name: [tensors[name].dtype.name, tensors[name].shape] for name in sorted(tensors)}
    return _PREFIX + hashlib.sha256(json.dumps([header, shapes]).encode()).hexdigest()


@contextlib.contextmanager
def blame_file(path: PathLike) -> Iterator[None]:
    """While making something of a file's contents, a missing part or a bad value means that the file is damaged."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from None
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def check_format(path: PathLike, header: dict[str, Any], name: str, version: int) -> None:
    if header.get("format") != name:
        raise ValueError(f"{path} has the format {header.get('format')!r}, not {name!r}")
    check_version(path, header, "version", version)


def check_version(path: PathLike, header: dict[str, Any], field: str, known: int) -> None:
    if header.get(field) != known:
        raise ValueError(f"{path} has {field} {header.get(field)!r}, but this release reads {field} {known}")


def digest(tensors: dict[str, np.ndarray]) -> str:
    sha = hashlib.sha256()
    for name in sorted(tensors):
        sha.update(name.encode())
        sha.update(np.ascontiguousarray(tensors[name]).data)
    return sha.hexdigest()
