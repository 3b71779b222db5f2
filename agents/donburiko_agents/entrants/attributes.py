"""An agent's attributes, less its generators, counters and caches, which change as it plays and don't change it."""

import contextlib
import copy
import enum
import functools
import hashlib
import inspect
import io
import itertools
import logging
import os
import pickle
import random
import re
import sys
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from donburiko_agents.arena.play import lay_table
from donburiko_agents.base.fingerprints import is_ours
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.results.identities import Identity
from donburiko_agents.results.tensor_files import digest
from donburiko_env.rules import Rules

_SCALARS = bool | int | float | str | None
_CONTAINERS = dict | list | set | deque
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState, itertools.count
_PLUMBING = io.IOBase, logging.Logger, type(threading.Lock()), type(threading.RLock())
# These change no move. Nor does the seed of most agents, whose actions are drawn by the table.
_NO_SETTING = re.compile(r"_*(seed|threads|concurrency|device|fallbacks|\w*((api|access)_?key|token|secret|password))")
_PRIVATE_TEXT = re.compile(r"^_|key$|auth|credential")
_OWN_KEYS = {"class", "hiding", "holds", "identity", "probabilities", "attributes", "unknown", "source", "sha256"}
_TRIAL_GAMES = 2
_TRIAL_STEPS = 4
_ENTRIES_KEPT = 64

Place = tuple[str, ...]  # the attributes and keys that lead to a value
Leaves = dict[Place, Any]


class _Hash(str):
    """Of an array or a torch module."""


def settings(agent: Any, with_arrays: bool) -> Identity:
    """Of one of our agents, which keep every setting as a public attribute, and nothing else."""
    kinds = _SCALARS | np.ndarray if with_arrays else _SCALARS
    return {
        name: digest({name: value}) if isinstance(value, np.ndarray) else value
        for name, value in _attributes(agent).items()
        if isinstance(value, kinds) and not name.startswith("_") and name not in ("name", "base_name")
    }


def own_state(agent: Any, rules: Rules, may_ask: bool) -> Identity:
    """Of a user's agent. A copy makes a few moves, and whatever that changes is a counter or a cache.

    It has the key `unknown` if an attribute can't be read.
    """
    state, unknown = _state(agent)
    if not (may_ask and state):
        return _summary(state) | unknown
    played, moves = _trial(agent, rules)
    after, _ = _state(played)
    kept = {place: leaf for place, leaf in state.items() if repr(after.get(place, ...)) == repr(leaf)}
    found: Identity = {"attributes": sorted(_attributes(agent) | _attributes(played))}
    for place, container in _containers(agent, state).items():
        emptied, same = _trial(agent, rules, container) if container else (played, moves)
        if same == moves and emptied is not agent and _containers(emptied, state).get(place):
            # It fills up, and needn't be full. A learnt table that lacks the trial's positions looks the same.
            found[f"{'.'.join(place)} entries"] = _some_entries(kept, place) if isinstance(container, dict) else {}
            kept = {at: leaf for at, leaf in kept.items() if at[: len(place)] != place} | {(*place, ""): "cache"}
    return _summary(kept) | found | unknown


def pickled_hash(agent: Any) -> str | None:
    """Far quicker than `own_state` for a large table. Equal agents may have different ones, or none."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file)
    pickler.dispatch_table = dict.fromkeys((*_GENERATORS, *_PLUMBING), lambda _: (int, ()))
    try:
        pickler.dump((type(agent), _attributes(agent)))
    except Exception:
        return None
    return hashlib.sha256(file.getbuffer()).hexdigest()


def held_agents(agent: Any) -> Iterator[tuple[str, Any]]:
    """The agents among its attributes, alone or in a list or a dict. Ours keep only their helpers private."""
    for name, value in _attributes(agent).items():
        members = {name: value}
        if isinstance(value, list | tuple):
            members = {f"{name}[{index}]": one for index, one in enumerate(value)}
        elif isinstance(value, dict):
            members = {f"{name}[{key}]": one for key, one in value.items()}
        if not (name.startswith("_") and is_ours(agent)):
            yield from ((place, one) for place, one in members.items() if _is_agent(one))


def _is_agent(value: Any) -> bool:
    return any(inspect.ismethod(getattr(value, method, None)) for method in ("policy", "act", "decide"))


def _attributes(thing: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(thing) or {}
    parts = state if isinstance(state, tuple) else [state]  # with slots, it is a pair
    found = {name: value for part in parts for name, value in (part or {}).items()}
    if "<locals>" in type(thing).__qualname__:  # its methods may read the variables of the function that made it
        for method in filter(inspect.isfunction, vars(type(thing)).values()):
            with contextlib.suppress(TypeError, ValueError):
                found |= inspect.getclosurevars(inspect.unwrap(method)).nonlocals
    if _is_module(thing):  # torch's hooks and flags are no state of the agent
        plain = vars(sys.modules["torch"].nn.Module())
        found = {name: one for name, one in found.items() if name not in plain}
        if type(thing).__module__.startswith("torch."):
            found = {name: one for name, one in found.items() if name[0] != "_" and name != "forward"}
    return {name: value for name, value in found.items() if not _NO_SETTING.fullmatch(name)}


def _is_module(thing: Any) -> bool:
    return "torch" in sys.modules and isinstance(thing, sys.modules["torch"].nn.Module)


def _state(agent: Any) -> tuple[Leaves, Identity]:
    """The leaves of each attribute that can be read, and as `unknown` why another can't."""
    attributes = _attributes(agent)
    above = id(agent), *(id(one) for _, one in held_agents(agent))  # these have identities of their own
    if _is_module(agent):
        attributes |= {"weights": _weights(agent), "layers": _layers(agent)}
    leaves: Leaves = {}
    unknown = {}
    for name, value in attributes.items():
        try:
            leaves |= dict(_leaves(value, (name,), above))
        except Exception as error:  # a user's object may fail in any way, and still play
            unknown["unknown"] = f"its attribute {name} can't be read ({error})"
    return leaves, unknown


def _weights(module: Any) -> _Hash:
    tensors = {name: one for name, one in module.state_dict().items() if hasattr(one, "detach")}
    return _Hash(digest({name: one.cpu().float().numpy() for name, one in tensors.items()}))


def _layers(module: Any) -> dict[str, Any]:
    return {name: (type(one).__name__, _attributes(one)) for name, one in module.named_modules() if name}


def _leaves(value: Any, place: Place, above: tuple[int, ...]) -> Iterator[tuple[Place, Any]]:
    """Every plain value within `value`, by its place. `above` has the ids of what is accounted for already."""
    if isinstance(value, _SCALARS):
        yield place, value.item() if isinstance(value, np.generic) else value
        return
    if id(value) in above or isinstance(value, (*_GENERATORS, *_PLUMBING)) or type(value).__name__ == "Generator":
        return
    above = *above, id(value)
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield place, _Hash(digest({place[-1]: np.asarray(value)}))
    elif isinstance(value, bytes | complex | range | enum.Enum | os.PathLike | np.dtype | re.Pattern | Rules):
        yield place, repr(value)
    elif isinstance(value, Mapping):
        yield (*place, ""), len(value)
        for key, one in value.items():
            yield from _leaves(one, (*place, _as_key(key, above)), above)
    elif isinstance(value, list | tuple | deque | set | frozenset):
        members = sorted(value, key=lambda one: _as_key(one, above)) if isinstance(value, set | frozenset) else value
        yield from _leaves(dict(enumerate(members)), place, above)
    elif isinstance(value, functools.partial):
        yield from _leaves([value.func, value.args, value.keywords], place, above)
    elif inspect.ismethod(value):
        yield from _leaves([value.__func__.__name__, value.__self__], place, above)
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value) or isinstance(value, np.ufunc):
        name = getattr(value, "__qualname__", None) or value.__name__
        if "<" in name and not inspect.isclass(value):
            raise TypeError("it holds a function with no name")
        yield place, name
    elif hasattr(value, "__array__"):
        array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
        yield from _leaves(array.tolist() if array.dtype.hasobject else array, place, above[:-1])
    else:
        yield (*place, ""), type(value).__name__
        for name, one in _parts(value).items():
            yield from _leaves(one, (*place, name), above)
        if _is_module(value):
            yield place, _weights(value)


def _as_key(value: Any, above: tuple[int, ...]) -> str:
    """Text that is the same in every process, which an address and the order of a set are not."""
    text = repr(value)
    return repr(list(_leaves(value, ("",), above))) if " at 0x" in text or "frozenset" in text else text


def _parts(thing: Any) -> dict[str, Any]:
    if _is_module(thing):
        return _attributes(thing) | {"layers": _layers(thing)}
    recipe = thing.__reduce_ex__(pickle.DEFAULT_PROTOCOL)  # which a connection refuses
    return _attributes(thing) or {"recipe": recipe[1:3]}


def _containers(agent: Any, state: Leaves) -> dict[Place, Any]:
    """Those among the attributes that its `state` covers, and among the attributes of those."""
    covered = {place[0] for place in state}
    found: dict[Place, Any] = {}
    for name, value in _attributes(agent).items():
        if name in covered:
            found[(name,)] = value
            if not (callable(value) or inspect.ismodule(value)):
                found |= {(name, inner): one for inner, one in _attributes(value).items()}
    return {place: value for place, value in found.items() if isinstance(value, _CONTAINERS)}


def _hashed(leaves: Leaves, place: Place = ()) -> dict[str, str]:
    """A short hash of each thing that is directly within `place`."""
    depth = len(place)
    parts = defaultdict(list)
    for at, leaf in leaves.items():
        if at[:depth] == place and len(at) > depth:
            parts[at[depth]].append(repr((at[depth + 1 :], leaf)))
    return {name: _short_hash(repr(sorted(own))) for name, own in parts.items()}


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _some_entries(leaves: Leaves, place: Place) -> dict[str, str]:
    """Those with the least hashes of their keys, so that two tables keep much the same ones."""
    entries = {_short_hash(key): value for key, value in _hashed(leaves, place).items() if key}
    return dict(sorted(entries.items())[:_ENTRIES_KEPT])


def _summary(leaves: Leaves) -> Identity:
    """A hash of each attribute, after the values of those that are plain and can't be private text."""
    plain = {place[0]: leaf for place, leaf in leaves.items() if len(place) == 1 and place[0] not in _OWN_KEYS}
    shown = {name: leaf for name, leaf in plain.items() if type(leaf) is not str or not _PRIVATE_TEXT.search(name)}
    return shown | {f"{name} contents": contents for name, contents in _hashed(leaves).items()}


def _trial(agent: Any, rules: Rules, emptied: Any = None) -> tuple[Any, list[list[int]]]:
    """A copy that has made a few moves, with one container `emptied`; or the agent itself, if none can be made."""
    moves = []
    played = agent
    with _same_draws(), contextlib.suppress(Exception, SystemExit):  # a game will name the fault, if one comes to it
        stand_ins = _stand_ins(agent, rules, ())
        if emptied is not None:
            stand_ins[id(emptied)] = copy.copy(emptied)
            stand_ins[id(emptied)].clear()
        played = copy.deepcopy(agent, stand_ins)
        table = lay_table([played] * rules.players, rules, _TRIAL_GAMES, 0, threads=1)
        for actions in itertools.islice(table.turns(), _TRIAL_STEPS):
            moves.append(actions.tolist())
            table.batch.step(actions)
    return played, moves


@contextlib.contextmanager
def _same_draws() -> Iterator[None]:
    """Put back the generators of the whole process, which a user may have seeded for the games to come."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    torch = sys.modules.get("torch")
    with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
        yield
    random.setstate(python_state)
    np.random.set_state(numpy_state)  # noqa: NPY002


def _stand_ins(agent: Any, rules: Rules, holders: tuple[int, ...]) -> dict[int, Any]:
    """For `deepcopy`: a trial asks no language model, and shares the locks and files that can't be copied."""
    if isinstance(core := unwrapped(agent), LanguageAgent):
        return {id(core): LanguageAgent(str, rules)}
    found = {id(value): value for value in _attributes(core).values() if isinstance(value, _PLUMBING)}
    for _, one in held_agents(core):
        if id(one) not in holders:
            found |= _stand_ins(one, rules, (*holders, id(one)))
    return found
