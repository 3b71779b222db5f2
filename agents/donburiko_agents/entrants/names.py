"""What users call agents: built-in names, paths and factories, with their settings and suffixes."""

import importlib.util
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from donburiko_agents.language.servers import is_llm
from donburiko_agents.pretrained.champions import champion
from donburiko_agents.scripted import Bluffer, Greedy, Honest, Random, Style
from donburiko_agents.search.adaptive import Adaptive
from donburiko_agents.search.ismcts import Search
from donburiko_agents.solver.nash import nash
from donburiko_env.agent import AnyAgent

BUILT_IN: dict[str, Callable[..., AnyAgent]] = {
    "random": Random,
    "greedy": Greedy,
    "honest": Honest,
    "bluffer": Bluffer,
    "style": Style,
    "adaptive": Adaptive,
    "search": Search,
    "nash": nash,
    "champion": champion,
}
# For agents that take a setting after a colon: its name, its type and an example.
_SETTINGS: dict[str, tuple[str, type, str]] = {
    "bluffer": ("rate", float, "bluffer:0.3"),
    "style": ("style", str, "style:baiter"),
    "adaptive": ("rollouts", int, "adaptive:500"),
    "search": ("simulations", int, "search:200"),
    "nash": ("reward", str, "nash:win"),
    "champion": ("generation", int, "champion:1"),
    "+oracle": ("rollouts", int, "champion+oracle:50"),
    "+search": ("rollouts", int, "champion+search:500"),
    "+resolve": ("cards", int, "champion+resolve:2"),
}
_FACTORY = re.compile(r"([^\W\d]\w*(?:\.\w+)*):([^\W\d]\w*(?:\.\w+)*)")
_SUFFIX = re.compile(r"(.*\S)\s*(\+\s*(?:honest|(?:search|resolve|oracle)(?:\s*:\s*[^+/\\]*)?))", re.IGNORECASE)

HONEST = "+honest"
TRUSTED = "trusted:"
SCRIPTED = ("random", "greedy", "honest", "bluffer")


def split_name(agent: str) -> tuple[str, list[str]]:
    """A typed name's base and suffixes, without stray spaces, and with built-in names in lower case.

    >>> split_name(" Bluffer : 0.3 + HONEST+search: 9")
    ('bluffer:0.3', ['+honest', '+search:9'])
    """
    if (suffixed := _SUFFIX.fullmatch(agent.strip())) and not os.path.exists(agent):
        base, suffixes = split_name(suffixed[1])
        return base, [*suffixes, "".join(suffixed[2].lower().split())]
    name, colon, setting = map(str.strip, agent.lower().partition(":"))
    return name + colon + setting if name in BUILT_IN else agent.strip(), []


def tidy_name(agent: str) -> str:
    base, suffixes = split_name(agent)
    return base + "".join(suffixes)


def without_suffixes(agent: str) -> str:
    return split_name(agent)[0]


def with_setting(text: str) -> tuple[str, dict[str, Any]]:
    """A built-in name or a suffix, and the keyword that follows its colon.

    >>> with_setting("search:200")
    ('search', {'simulations': 200})
    """
    name, colon, value = text.partition(":")
    if not colon:
        return name, {}
    if name not in _SETTINGS:
        raise ValueError(f"the agent {name} takes no setting, but was given {value!r}")
    setting, convert, example = _SETTINGS[name]
    try:
        return name, {setting: convert(value)}
    except ValueError:
        raise ValueError(f"{value!r} won't do as {name}'s {setting}: write it like {example}") from None


def relative_to(folder: Path, agent: str) -> str:
    """A tidy name as seen from `folder`: a relative path to weights starts there, and anything else is as it was."""
    if agent.startswith(TRUSTED):
        return TRUSTED + str(folder / os.path.expanduser(agent.removeprefix(TRUSTED).strip()))
    base = agent if os.path.exists(folder / agent) else without_suffixes(agent)
    return str(folder / os.path.expanduser(agent)) if is_file(base, folder) else agent


def is_file(base: str, folder: Path = Path()) -> bool:
    """Whether a name without suffixes is the path of weights, or of the run that holds them."""
    if base.partition(":")[0] in BUILT_IN or base.startswith(TRUSTED) or is_llm(base):
        return False
    named_like_one = re.search(r"[/\\]|\.(safetensors|zip)$", base)
    return bool(named_like_one or (base and os.path.exists(folder / os.path.expanduser(base))))


def runs_code(agent: str) -> bool:
    """Whether loading this name runs code that is not ours, or reaches a model."""
    return agent.strip().startswith(TRUSTED) or is_llm(agent) or is_factory(agent)


def is_factory(agent: object) -> bool:
    """Whether `agent` names user code to call, as package.module:factory does."""
    if not isinstance(agent, str) or agent.strip().startswith(TRUSTED):
        return False
    name = agent.partition("+")[0].strip()
    if not _FACTORY.fullmatch(name) or name.partition(":")[0].lower() in BUILT_IN:
        return False
    return not is_llm(name) or _is_defined(name)  # the user may have a module called llm


def _is_defined(name: str) -> bool:
    module, _, factory = name.partition(":")
    try:
        found = module in sys.modules or importlib.util.find_spec(module)
        return bool(found) and hasattr(importlib.import_module(module), factory.partition(".")[0])
    except (Exception, SystemExit):
        return True  # calling it will name the fault
