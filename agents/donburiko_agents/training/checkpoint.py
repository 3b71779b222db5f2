"""All that a run needs to go on, in one safetensors file: the learner's state, what was asked, and the curves."""

from typing import Any

import torch

from donburiko_agents.results.run_folder import RunFolder
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version, read_tensors, write_tensors
from donburiko_agents.training.learner import Learner, State
from donburiko_env.core.observation import OBSERVATION_VERSION

NAME, FORMAT, VERSION = "checkpoint.safetensors", "training_checkpoint", 1
_HEADER = {"format": FORMAT, "version": VERSION, "observation_version": OBSERVATION_VERSION}
_RESERVED = {*_HEADER, "asked", "notes", "scalars", "sha256"}


def pack(**parts: Any) -> State:
    """One flat state from modules, optimisers, and lists of state dicts: `pack(policy=net, optimizer=adam)`."""
    named = {}
    for name, part in parts.items():
        if isinstance(part, torch.nn.Module):
            named[name] = part.state_dict()
        else:
            numbered = enumerate(part) if isinstance(part, list) else part.state_dict()["state"].items()
            named |= {f"{name}.{number}": tensors for number, tensors in numbered}
    return {f"{name}/{key}": tensor for name, tensors in named.items() for key, tensor in tensors.items()}


def unpack(state: State, **parts: Any) -> None:
    """The reverse of `pack`, in place."""
    named: dict[str, State] = {}
    for key, tensor in state.items():
        name, _, rest = key.partition("/")
        named.setdefault(name, {})[rest] = tensor
    for name, part in parts.items():
        numbered = {int(key.partition(".")[2]): held for key, held in named.items() if key.startswith(f"{name}.")}
        if isinstance(part, torch.nn.Module):
            part.load_state_dict(named[name])
        elif isinstance(part, list):
            part[:] = [numbered[number] for number in sorted(numbered)]
        else:
            part.load_state_dict(part.state_dict() | {"state": numbered})


def save(folder: RunFolder, learner: Learner, asked: dict[str, Any], notes: dict[str, Any]) -> None:
    state = learner.state_dict()
    tensors = {name: value.detach().cpu().numpy() for name, value in state.items() if torch.is_tensor(value)}
    numbers = {name: value for name, value in state.items() if name not in tensors}
    for name, value in numbers.items():
        if name in _RESERVED or not isinstance(value, int | float):
            raise ValueError(f"a learner's state holds tensors, and numbers under names of its own: not {name!r}")
    scalars = [name for name, tensor in tensors.items() if not tensor.ndim]
    write_tensors(folder.path / NAME, _HEADER | {"asked": asked, "notes": notes, "scalars": scalars} | numbers, tensors)


def restore(folder: RunFolder, learner: Learner, asked: dict[str, Any], defaults: dict[str, Any], device: Any) -> State:
    """Put a learner that was asked for the same run where the checkpoint left off. Returns the notes."""
    path = folder.path / NAME
    header, tensors = read_tensors(path)
    check_format(path, header, FORMAT, VERSION)
    check_version(path, header, "observation_version", OBSERVATION_VERSION)
    folder.check_same(defaults | header.get("asked", {}), {"method": asked["method"]} | asked)
    with blame_file(path):
        state = {name: value for name, value in header.items() if name not in _RESERVED}
        for name, tensor in tensors.items():
            state[name] = torch.tensor(tensor.reshape(()) if name in header["scalars"] else tensor, device=device)
        try:
            learner.load_state_dict(state)
        except RuntimeError as error:
            raise ValueError(f"its weights are another policy's ({str(error).splitlines()[-1].strip()})") from None
        # The first release kept these counters only in the learner's state.
        counters = {name: header.get(name) for name in ("updates", "game_seconds", "entropy")}
        uncounted = {"env_steps": None, "cpu_seconds": None}
        return counters | uncounted | {"steps": header.get("num_timesteps")} | header["notes"]
