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
import threading
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from donburiko_agents.arena.play import lay_table
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.results.identities import Identity
from donburiko_env.rules import Rules

_SCALARS = bool | int | float | str | None
_CONTAINERS = dict | list | set | deque
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState, itertools.count
_PLUMBING = io.IOBase, logging.Logger, type(threading.Lock()), type(threading.RLock())
# These change no move. Nor does the seed of most agents, whose actions are drawn by the table.
_NO_SETTING = re.compile(
    r"_*(name|base_name|seed|threads|concurrency|device|fallbacks|(\w*api|\w*access)_?(key|token)|\w*secret|\w*password)"
)
_TRIAL_GAMES = 2
_TRIAL_STEPS = 4

Place = tuple[str, ...]  # the attributes and keys that lead to a value


class UnknownStateError(Exception):
    """An agent holds something whose contents can't be read, such as a closure or a connection."""


def is_ours(agent: Any) -> bool:
    return type(agent).__module__.startswith("donburiko_")


def settings(agent: Any, with_arrays: bool) -> Identity:
    """Of one of our agents, which keep every setting as a public attribute, and nothing else."""
    public = {name: value for name, value in _attributes(agent).items() if not name.startswith("_")}
    kinds = _SCALARS | np.ndarray if with_arrays else _SCALARS
    plain = {name: value for name, value in public.items() if isinstance(value, kinds)}
    return _summary({place: leaf for name, value in plain.items() for place, leaf in _leaves(value, (name,), ())})


def own_state(agent: Any, rules: Rules, may_ask: bool) -> Identity:
    """Of a user's agent. A copy makes a few moves, and whatever that changes is a counter or a cache."""
    state = dict(_leaves_within(agent, (), (id(agent),)))
    if not may_ask:
        return _summary(state)
    played, moves = _trial(agent, rules) if state else (agent, [])
    for name, container in _attributes(agent).items():
        if isinstance(container, _CONTAINERS) and any(place[0] == name for place in state):
            emptied, same = _trial(agent, rules, name) if container else (played, moves)
            if same == moves and emptied is not agent and getattr(emptied, name):  # it fills up, and needn't be full
                state = {place: leaf for place, leaf in state.items() if place[0] != name}
    after = dict(_leaves_within(played, (), (id(played),)))
    found = _summary({place: leaf for place, leaf in state.items() if repr(after.get(place)) == repr(leaf)})
    return found | {"attributes": sorted(found)}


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
    state = object.__getstate__(thing) or {}
    parts = state if isinstance(state, tuple) else [state]  # with slots, it is a pair
    return {name: value for part in parts for name, value in (part or {}).items() if not _NO_SETTING.fullmatch(name)}


def _leaves_within(thing: Any, place: Place, above: tuple[int, ...]) -> Iterator[tuple[Place, Any]]:
    attributes = _attributes(thing)
    if callable(getattr(thing, "named_modules", None)):  # torch's, whose hooks and flags are no state of the agent
        attributes = {name: one for name, one in attributes.items() if name[0] != "_" and name != "training"}
        attributes["state_dict"] = dict(thing.state_dict())
    held = () if place else {id(one) for _, one in held_agents(thing)}  # these have identities of their own
    for name, value in attributes.items():
        yield from _leaves(value, (*place, name), (*above, *held))


def _leaves(value: Any, place: Place, above: tuple[int, ...]) -> Iterator[tuple[Place, Any]]:
    """Every plain value within `value`, by its place. `above` has the ids of what is accounted for already."""
    if isinstance(value, np.generic):
        value = value.item()
    if id(value) in above or isinstance(value, (*_GENERATORS, *_PLUMBING)) or type(value).__name__ == "Generator":
        return
    above = *above, id(value)
    if isinstance(value, _SCALARS):
        yield place, value
    elif isinstance(value, bytes | complex | range | enum.Enum | os.PathLike | np.dtype | re.Pattern | Rules):
        yield place, repr(value)
    elif isinstance(value, Mapping):
        yield (*place, ""), len(value)
        for key, one in value.items():
            yield from _leaves(one, (*place, repr(key)), above)
    elif isinstance(value, list | tuple | deque | set | frozenset):
        members = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        yield from _leaves(dict(enumerate(members)), place, above)
    elif isinstance(value, functools.partial):
        yield from _leaves([value.func, value.args, value.keywords], place, above)
    elif inspect.ismethod(value):
        yield from _leaves([value.__func__.__name__, value.__self__], place, above)
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value) or isinstance(value, np.ufunc):
        name = getattr(value, "__qualname__", value.__name__)
        if "<" in name and not inspect.isclass(value):
            raise UnknownStateError(f"its attribute {place[0]} holds a function with no name")
        yield place, name
    elif hasattr(value, "__array__"):
        array = np.asarray(value.detach().cpu().double() if hasattr(value, "detach") else value)
        contents = array.tolist() if array.dtype.hasobject else hashlib.sha256(array.tobytes()).hexdigest()
        yield from _leaves({"shape": str(array.shape), "contents": contents}, place, above)
    else:
        try:
            recipe = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except TypeError:
            raise UnknownStateError(f"its attribute {place[0]} holds a {type(value).__name__}") from None
        yield (*place, ""), type(value).__name__
        yield from _leaves_within(value, place, above) if _attributes(value) else _leaves(recipe[1:3], place, above)


def _summary(leaves: dict[Place, Any]) -> Identity:
    """A key for each attribute: its value, or a hash if that is large or may be private text."""
    found: Identity = {}
    hashed = defaultdict(list)
    for (name, *inner), leaf in leaves.items():
        if inner or (name.startswith("_") and isinstance(leaf, str)):
            hashed[name].append(repr((inner, leaf)))
        else:
            found[name] = leaf
    for name, parts in hashed.items():
        found[f"{name} contents"] = hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:16]
    return found


def _trial(agent: Any, rules: Rules, emptied: str = "") -> tuple[Any, list[list[int]]]:
    """A copy that has made a few moves, after one container was `emptied`; or the agent itself, if none can be made."""
    moves = []
    played = agent
    with contextlib.suppress(Exception, SystemExit):  # a game will name the fault, if one comes to it
        played = copy.deepcopy(agent, _stand_ins(agent, rules, ()))
        if emptied:
            getattr(played, emptied).clear()
        table = lay_table([played] * rules.players, rules, _TRIAL_GAMES, 0, threads=1)
        for actions in itertools.islice(table.turns(), _TRIAL_STEPS):
            moves.append(actions.tolist())
            table.batch.step(actions)
    return played, moves


def _stand_ins(agent: Any, rules: Rules, holders: tuple[int, ...]) -> dict[int, Any]:
    """For `deepcopy`: a trial asks no language model, and shares the locks and files that can't be copied."""
    if isinstance(core := unwrapped(agent), LanguageAgent):
        return {id(core): LanguageAgent(str, rules)}
    found = {id(value): value for value in _attributes(core).values() if isinstance(value, _PLUMBING)}
    for _, one in held_agents(core):
        if id(one) not in holders:
            found |= _stand_ins(one, rules, (*holders, id(one)))
    return found
