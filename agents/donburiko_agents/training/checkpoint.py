"""All that a run needs to go on, in one safetensors file: weights, their average, the optimiser and the pool."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from donburiko_agents.recipe import Recipe
from donburiko_agents.tensor_files import blame_file, check_format, check_version, read_tensors, write_tensors
from donburiko_agents.training.self_play import SelfPlayPPO
from donburiko_env.files import check_same
from donburiko_env.observation import OBSERVATION_VERSION

NAME, FORMAT, VERSION = "checkpoint.safetensors", "training_checkpoint", 1
_COUNTERS = ("num_timesteps", "updates", "games", "game_seconds", "entropy")


def save(folder: Path, model: SelfPlayPPO, asked: dict[str, Any], notes: dict[str, Any]) -> None:
    parts = {"policy": model.policy.state_dict(), "average": model.average.state_dict()}
    parts |= {f"past.{number}": weights for number, weights in enumerate(model.past)}
    parts |= {f"optimizer.{index}": state for index, state in model.policy.optimizer.state_dict()["state"].items()}
    tensors = {f"{part}/{name}": tensor.cpu().numpy() for part, held in parts.items() for name, tensor in held.items()}
    header = {"format": FORMAT, "version": VERSION, "observation_version": OBSERVATION_VERSION, "asked": asked}
    header |= {"notes": notes, "scalars": [name for name, tensor in tensors.items() if not tensor.ndim]}
    write_tensors(folder / NAME, header | {name: getattr(model, name) for name in _COUNTERS}, tensors)


def restore(folder: Path, model: SelfPlayPPO, asked: dict[str, Any]) -> dict[str, Any]:
    """Put a model that was asked for the same run where the checkpoint left off. Returns the notes."""
    path = folder / NAME
    header, tensors = read_tensors(path)
    check_format(path, header, FORMAT, VERSION)
    check_version(path, header, "observation_version", OBSERVATION_VERSION)
    check_same(Recipe().to_dict() | header.get("asked", {}), asked, folder)  # a run may be older than a setting
    with blame_file(path):
        parts = _parts(tensors, header["scalars"], model.device)
        try:
            model.policy.load_state_dict(parts["policy"])
            model.average.load_state_dict(parts["average"])
        except RuntimeError as error:
            raise ValueError(f"its weights are another policy's ({str(error).splitlines()[-1].strip()})") from None
        model.past = [weights for _, weights in sorted(_numbered(parts, "past").items())]
        optimizer = model.policy.optimizer
        optimizer.load_state_dict(optimizer.state_dict() | {"state": _numbered(parts, "optimizer")})
        for name in _COUNTERS:
            setattr(model, name, header[name])
        return dict(header["notes"])


def _parts(tensors: dict[str, np.ndarray], scalars: list[str], device: torch.device) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for key, tensor in tensors.items():
        part, _, name = key.partition("/")
        parts.setdefault(part, {})[name] = torch.tensor(tensor.reshape(()) if key in scalars else tensor, device=device)
    return parts


def _numbered(parts: dict[str, Any], kind: str) -> dict[int, Any]:
    return {int(part.removeprefix(f"{kind}.")): held for part, held in parts.items() if part.startswith(f"{kind}.")}
