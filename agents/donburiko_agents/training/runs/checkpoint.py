"""All that a run needs to go on, in one safetensors file: the learner's state, what was asked, and the curves."""

import numbers
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from donburiko_agents.recipe import stored_settings
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version, read_tensors, write_tensors
from donburiko_agents.training.learner import Learner
from donburiko_env.core.observation import OBSERVATION_VERSION

NAME = "checkpoint.safetensors"
FORMAT = "training_checkpoint"
VERSION = 2
_SAFETENSORS_KEY = "__metadata__"
_VERSION_1_KEYS = {"format", "version", "observation_version", "asked", "notes", "scalars", "sha256"}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    asked: dict[str, Any]  # the rules, the seed and the settings
    notes: dict[str, Any]  # how far the run has come
    numbers: dict[str, float]  # this and the next are the learner's state
    tensors: dict[str, np.ndarray]

    def restore(self, learner: Learner, device: torch.device) -> None:
        """Put a learner that was made for the same run where the checkpoint left off."""
        tensors = {name: torch.tensor(tensor, device=device) for name, tensor in self.tensors.items()}
        with blame_file(self.path):
            try:
                learner.load_state_dict(self.numbers | tensors)
            except RuntimeError as error:
                raise ValueError(f"its weights are another policy's ({str(error).splitlines()[-1].strip()})") from None


def save(folder: Path, learner: Learner, asked: dict[str, Any], notes: dict[str, Any]) -> None:
    tensors = {}
    plain = {}
    for name, value in learner.state_dict().items():
        if not isinstance(name, str) or name == _SAFETENSORS_KEY:
            raise ValueError(f"a learner's state can't have the key {name!r}: give it another name")
        if torch.is_tensor(value):
            tensors[name] = value.detach().cpu().numpy()
        elif isinstance(value, numbers.Real):
            plain[name] = value.item() if isinstance(value, np.generic) else value
        else:
            raise ValueError(f"a learner's state holds tensors and numbers, but {name!r} is a {type(value).__name__}")
    header = {
        "format": FORMAT,
        "version": VERSION,
        "observation_version": OBSERVATION_VERSION,
        "asked": asked,
        "notes": notes,
        "numbers": plain,
        "scalars": [name for name, tensor in tensors.items() if not tensor.ndim],
    }
    write_tensors(folder / NAME, header, tensors)


def read(folder: Path) -> Checkpoint:
    path = folder / NAME
    header, tensors = read_tensors(path)
    if header.get("format") == FORMAT and header.get("version") == 1:
        with blame_file(path):
            header = _upgraded(header)
    check_format(path, header, FORMAT, VERSION)
    check_version(path, header, "observation_version", OBSERVATION_VERSION)
    with blame_file(path):
        tensors |= {name: tensors[name].reshape(()) for name in header["scalars"]}
        asked = stored_settings(header["asked"])
        return Checkpoint(path, asked, header["notes"], header["numbers"], tensors)


def _upgraded(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept the state's numbers among its own keys. Its first release kept some counters only there."""
    plain = {name: value for name, value in header.items() if name not in _VERSION_1_KEYS}
    counters = {name: plain.get(name) for name in ("updates", "game_seconds", "entropy")}
    counters |= {"steps": plain.get("num_timesteps"), "env_steps": None, "cpu_seconds": None}
    return header | {"version": VERSION, "numbers": plain, "notes": counters | header["notes"]}
