"""A learner's state, which is one flat dict of tensors, gathered from the things that hold it."""

import json
from typing import Any

import numpy as np
import torch

from donburiko_agents.training.learner import State


def pack(**parts: Any) -> State:
    """One flat state from a learner's parts, as in `pack(policy=network, optimizer=adam)`.

    A part may be a module, an optimiser, a learning rate scheduler, a list of state dicts, or a NumPy array whose
    shape never changes.
    """
    state: State = {}
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            state[name] = torch.from_numpy(part)
        elif isinstance(part, torch.nn.Module):
            state |= _prefixed(name, part.state_dict())
        elif isinstance(part, list):
            state |= _numbered(name, dict(enumerate(part)))
        elif "param_groups" in (held := part.state_dict()):
            state |= _numbered(name, held["state"])
            state[f"{name}/param_groups"] = _as_bytes(held["param_groups"])
        else:
            state[f"{name}/values"] = _as_bytes(held)
    return state


def unpack(state: State, /, **parts: Any) -> None:
    """The reverse of `pack`, in place."""
    by_prefix: dict[str, State] = {}
    for key, tensor in state.items():
        prefix, _, rest = key.partition("/")
        by_prefix.setdefault(prefix, {})[rest] = tensor
    for name, part in parts.items():
        own = by_prefix.get(name, {})
        numbered = {int(key.partition(".")[2]): held for key, held in by_prefix.items() if key.startswith(f"{name}.")}
        if isinstance(part, np.ndarray):
            part[...] = state[name].cpu().numpy()
        elif isinstance(part, torch.nn.Module):
            part.load_state_dict(own)
        elif isinstance(part, list):
            part[:] = [numbered[number] for number in sorted(numbered)]
        elif "param_groups" in (held := part.state_dict()):
            if "param_groups" in own:  # a checkpoint of version 1 has none
                held["param_groups"] = _from_bytes(own["param_groups"])
            part.load_state_dict(held | {"state": numbered})
        else:
            part.load_state_dict(_from_bytes(state[f"{name}/values"]))


def _prefixed(prefix: str, tensors: State) -> State:
    return {f"{prefix}/{key}": tensor for key, tensor in tensors.items()}


def _numbered(name: str, states: dict[int, State]) -> State:
    return {f"{name}.{number}/{key}": tensor for number, state in states.items() for key, tensor in state.items()}


def _as_bytes(values: Any) -> torch.Tensor:
    """Plain Python values as JSON in a tensor, so that reading them back runs no code."""
    return torch.tensor(list(json.dumps(_tagged(values)).encode()), dtype=torch.uint8)


def _from_bytes(tensor: torch.Tensor) -> Any:
    return json.loads(bytes(tensor.tolist()), object_hook=_untagged)


def _tagged(value: Any) -> Any:
    """JSON alone would turn tuples into lists, and numbers that are keys into text."""
    if isinstance(value, dict):
        return {"dict": [[key, _tagged(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(_tagged, value))}
    if isinstance(value, list):
        return list(map(_tagged, value))
    if torch.is_tensor(value):
        return {"tensor": value.tolist(), "dtype": str(value.dtype).removeprefix("torch.")}
    return value.item() if isinstance(value, np.generic) else value


def _untagged(tagged: dict[str, Any]) -> Any:
    if "tensor" in tagged:
        return torch.tensor(tagged["tensor"], dtype=getattr(torch, tagged["dtype"]))
    return dict(tagged["dict"]) if "dict" in tagged else tuple(tagged["tuple"])
