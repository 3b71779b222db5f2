"""What an agent is, through every wrapper, so that no resumed run mixes two agents."""

import contextlib
import dis
import functools
import hashlib
import inspect
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from donburiko_agents.base.fingerprints import differ, fingerprint
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.results.run_folder import RunFolder
from donburiko_agents.results.tensor_files import blame_file, check_format, digest
from donburiko_agents.search.ismcts import Search
from donburiko_agents.search.over_policy import PolicySearch
from donburiko_env.agent import AnyAgent, has_policy, remembers
from donburiko_env.rules import Rules

NAME = "identities.json"
FORMAT = "identities"
VERSION = 1

Identity = dict[str, Any]  # flat JSON, in which the key "base.weights" is the "weights" of the agent's `base`

_SCALARS = bool | int | float | str | None
# These change no move. Nor does the seed of most agents, whose actions are drawn by the table.
_NOT_SETTINGS = {"self", "name", "seed", "threads", "concurrency", "cache", "device"}
_SECRET = re.compile(r"(key|token|secret|password)$")
_FUNCTION_DEPTH = 3


def identity(agent: AnyAgent, rules: Rules) -> Identity:
    """All that can be known of how a live agent plays, without a search or a call to a language model.

    That is its class, its weights, the constructor's arguments that it keeps under their own names, and the same for
    each agent that it holds. A policy that these don't pin down is known by its probabilities on fixed observations.

    >>> from donburiko_agents import load
    >>> found = identity(load("bluffer:0.3+search:50", "duel"), Rules.preset("duel"))
    >>> found["rollouts"], found["base.class"]
    (50, 'Bluffer')
    """
    return json.loads(json.dumps(_identity(agent, rules, ())))


def difference(was: Identity, now: Identity) -> str:
    """The first thing in which `was` differs, in words that follow "it has"; empty if they are the same agent."""
    return next((words for _, words in _differences(was, now)), "")


def check_identities(folder: RunFolder, identities: Mapping[str, Identity], failed: str | None = None) -> list[str]:
    """Note a new run's agents, or refuse to resume with others. Call it once the run has written its first file.

    The agent named `failed` may have been mended, though not given another model. Returns its name if it was.
    A folder from a release that noted no identities passes.
    """
    path = folder.path / NAME
    content = {"format": FORMAT, "version": VERSION, "agents": dict(identities)}
    if not folder.resumed:
        folder.write_json(NAME, content)
        return []
    if not path.exists():
        return []
    with blame_file(path):
        saved = dict(json.loads(path.read_bytes()))
        agents = {name: dict(one) for name, one in dict(saved["agents"]).items()}
    check_format(path, saved, FORMAT, VERSION)
    mended = set()
    for name, now in identities.items():
        for key, words in _differences(agents.get(name, {}), now):
            if name != failed or key.rpartition(".")[2] == "model":
                raise ValueError(f"can't resume {folder.path}, which began with other agents: its {name!r} has {words}")
            mended.add(name)
    if mended:
        folder.write_json(NAME, content)
    return list(mended)


def _differences(was: Identity, now: Identity) -> Iterator[tuple[str, str]]:
    """A key that only one of them has is no difference: a later release may know more of the same agent."""
    for key in [key for key in now if key in was]:
        holder, _, part = key.rpartition(".")
        where = f" in its {holder}" if holder else ""
        if part == "probabilities":
            if differ(was[key], now[key]):
                yield key, f"other probabilities{where}"
        elif json.dumps(was[key]) == json.dumps(now[key]):
            continue
        elif part == "function":
            yield key, f"another text function{where} (a LanguageAgent that is given model= is known by that name)"
        else:
            yield key, f"{part} {json.dumps(was[key])}{where}, not {json.dumps(now[key])}"


def _identity(agent: Any, rules: Rules, holders: tuple[int, ...]) -> Identity:
    core: Any = unwrapped(agent)
    found: Identity = {"class": type(core).__name__, "hiding": "allowed" if core is agent else "barred"}
    if isinstance(core, LanguageAgent):
        return found | _of_language_agent(core)
    held = {name: one for name, one in _held_agents(core) if id(one) not in (*holders, id(core))}
    weights = None if held else getattr(core, "sha256", None)
    if isinstance(weights, str):
        found["weights"] = weights
    is_ours = type(core).__module__.startswith("donburiko_")
    searches = isinstance(core, Search | PolicySearch)
    if searches:
        found["seed"] = core.seed
    if has_policy(core) and not searches and not (is_ours and (held or weights)):
        found["probabilities"] = fingerprint(core, rules)
        if found["probabilities"] is not None and not is_ours:
            return found  # its other settings, such as where it logs, need not change its play
    found |= _settings(core)
    if is_ours and isinstance(core, PolicySearch):
        found |= core.own_play._asdict()
    elif is_ours and remembers(core):
        found["name"] = getattr(core, "name", None)
    found["parts"] = list(held)
    for name, one in held.items():
        inner = _identity(one, rules, (*holders, id(core)))
        found |= {f"{name}.{key}": value for key, value in inner.items()}
    return found


def _of_language_agent(agent: LanguageAgent) -> Identity:
    found: Identity = {"model": agent.model, "history": agent.history, "reask": agent.reask}
    if not agent.model:
        # A hash, since what a function refers to may be a secret.
        described = json.dumps(_of_function(agent.complete, _FUNCTION_DEPTH))
        found["function"] = hashlib.sha256(described.encode()).hexdigest()
    return found


def _held_agents(agent: Any) -> Iterator[tuple[str, Any]]:
    """The agents among its public attributes, alone or in a list or a dict."""
    for name, value in getattr(agent, "__dict__", {}).items():
        members = {name: value}
        if isinstance(value, list | tuple):
            members = {f"{name}[{index}]": one for index, one in enumerate(value)}
        elif isinstance(value, dict):
            members = {f"{name}[{key}]": one for key, one in value.items()}
        if not name.startswith("_"):
            yield from ((place, one) for place, one in members.items() if _is_agent(one))


def _is_agent(value: Any) -> bool:
    return any(inspect.isroutine(getattr(value, method, None)) for method in ("policy", "act", "decide"))


def _settings(thing: Any) -> Identity:
    """The constructor's arguments that it keeps under their own names, and the weights of any torch module it holds."""
    attributes = getattr(thing, "__dict__", {})
    found: Identity = {}
    for kind in type(thing).__mro__:
        constructor = vars(kind).get("__init__")
        for name in inspect.signature(constructor).parameters if inspect.isfunction(constructor) else ():
            if name in _NOT_SETTINGS or _SECRET.search(name) or name not in attributes:
                continue
            if isinstance(attributes[name], _SCALARS):
                found[name] = attributes[name]
            elif isinstance(attributes[name], np.ndarray | np.generic):
                found[name] = digest({name: np.asarray(attributes[name])})
    if not type(thing).__module__.startswith("donburiko_"):
        for name, value in {"weights": thing, **attributes}.items():
            with contextlib.suppress(AttributeError, TypeError):  # it is no module, and torch is not ours to import
                found[name] = digest({key: one.cpu().float().numpy() for key, one in value.state_dict().items()})
    return found


def _of_function(function: Any, depth: int) -> Any:
    """A function's name and constants, and the values that it reads but never assigns, such as a model's name."""
    if isinstance(function, _SCALARS):
        return function
    if depth == 0 or not callable(function):
        return type(function).__name__
    if isinstance(function, functools.partial):
        parts = [function.func, *function.args, *function.keywords.values()]
    elif inspect.ismethod(function):
        return [function.__qualname__, _settings(function.__self__)]
    elif inspect.isfunction(function):
        code = function.__code__
        stores = [one for one in dis.get_instructions(code) if one.opname in ("STORE_DEREF", "STORE_GLOBAL")]
        assigned = {store.argval for store in stores}
        outside = inspect.getclosurevars(function)
        read = {**outside.globals, **outside.nonlocals}
        parts = [function.__qualname__, *code.co_names, *code.co_consts]
        parts += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        parts += [read[name] for name in sorted(read) if name not in assigned]
    else:
        return [type(function).__name__, _settings(function)]
    return [_of_function(part, depth - 1) for part in parts]
