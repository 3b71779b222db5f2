"""All that a run needs to go on, in one safetensors file: the learner's state, what was asked, and the curves."""

import hashlib
import json
import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from donburiko_agents.results.run_folder import RunKind
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version, read_tensors, write_tensors
from donburiko_agents.training.learner import Learner
from donburiko_env.core.observation import OBSERVATION_VERSION

NAME = "checkpoint.safetensors"
KIND = RunKind("training", marker=NAME)
FORMAT = "training_checkpoint"
VERSION = 3
_SAFETENSORS_KEY = "__metadata__"
_NUMPY_TYPES = {"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"}
# What each method did before these were settings, and so what a run that doesn't name them goes on with.
_BEFORE_SETTINGS = {"rnad": {"exploration": 0.0, "momentum": 0.9}, "mmd": {"momentum": 0.9, "solo_share": 1.0}}
_VERSION_1_KEYS = {"format", "version", "observation_version", "asked", "notes", "scalars", "sha256"}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    run: dict[str, Any]  # as in the folder's `run.json`, which older runs lack
    notes: dict[str, Any]  # how far the run has come
    numbers: dict[str, float]  # this and the next are the learner's state
    tensors: dict[str, torch.Tensor]
    sha256: str  # of the state and the settings

    def restore(self, learner: Learner, device: torch.device) -> None:
        """Put a learner that was made for the same run where the checkpoint left off."""
        tensors = {name: tensor.to(device) for name, tensor in self.tensors.items()}
        with blame_file(self.path):
            try:
                learner.load_state_dict(self.numbers | tensors)
            except RuntimeError as error:
                raise ValueError(f"its weights are another policy's ({str(error).splitlines()[-1].strip()})") from None


def save(folder: Path, learner: Learner, run: dict[str, Any], notes: dict[str, Any]) -> None:
    tensors = {}
    plain = {}
    as_bytes = {}  # the type and shape of each tensor that NumPy can't hold
    for name, value in learner.state_dict().items():
        if not isinstance(name, str) or name == _SAFETENSORS_KEY:
            raise ValueError(f"a learner's state can't have the key {name!r}: give it another name")
        if torch.is_tensor(value):
            tensor = value.detach().cpu()
            if (kind := str(tensor.dtype).removeprefix("torch.")) not in _NUMPY_TYPES:
                as_bytes[name] = kind, tensor.shape
                tensor = _bytes_of(tensor.clone(memory_format=torch.contiguous_format))
            tensors[name] = tensor.numpy()
        elif isinstance(value, numbers.Real):
            plain[name] = value.item() if isinstance(value, np.generic) else value
        else:
            raise ValueError(f"a learner's state holds tensors and numbers, but {name!r} is a {type(value).__name__}")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "observation_version": OBSERVATION_VERSION,
        "run": run,
        "notes": notes,
        "numbers": plain,
        "scalars": [name for name, tensor in tensors.items() if not tensor.ndim],
        "as_bytes": as_bytes,
    }
    write_tensors(folder / NAME, header, tensors)


def read(folder: Path) -> Checkpoint:
    path = folder / NAME
    header, arrays = read_tensors(path)
    for version, upgrade in ((1, _from_version_1), (2, _from_version_2)):
        if (header.get("format"), header.get("version")) == (FORMAT, version):
            with blame_file(path):
                header = upgrade(header)
    check_format(path, header, FORMAT, VERSION)
    check_version(path, header, "observation_version", OBSERVATION_VERSION)
    with blame_file(path):
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        tensors |= {name: tensors[name].reshape(()) for name in header["scalars"]}
        for name, (kind, shape) in header["as_bytes"].items():
            tensor = torch.empty(shape, dtype=getattr(torch, kind))
            _bytes_of(tensor).copy_(tensors[name])
            tensors[name] = tensor
        content = json.dumps([header["sha256"], header["numbers"], header["run"]["settings"]])
        sha256 = hashlib.sha256(content.encode()).hexdigest()
        return Checkpoint(path, header["run"], header["notes"], header["numbers"], tensors, sha256)


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.view(-1).view(torch.uint8)


def _from_version_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 2 kept how the run began among its notes, and three methods counted in ways of their own."""
    notes = dict(header["notes"])
    method = header["asked"].get("method", "ppo")
    settings = {"method": method} | _BEFORE_SETTINGS.get(method, {}) | header["asked"]
    run = {"settings": settings, "entrants": notes.pop("identities", {})}
    run |= {"chosen": notes.pop("chosen", []), "script": notes.pop("script", None)}
    counts = header["numbers"]
    if method in ("ppo", "mirror"):
        counts["steps"] = counts["num_timesteps"]
    elif method == "mmd":
        counts["games"] = settings["games"]
    return header | {"version": 3, "run": run, "notes": notes, "as_bytes": {}}


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept the state's numbers among its own keys. Its first release kept some counters only there."""
    plain = {name: value for name, value in header.items() if name not in _VERSION_1_KEYS}
    counters = {name: plain.get(name) for name in ("updates", "game_seconds", "entropy")}
    counters |= {"steps": plain.get("num_timesteps"), "env_steps": None, "cpu_seconds": None}
    return header | {"version": 2, "numbers": plain, "notes": counters | header["notes"]}
