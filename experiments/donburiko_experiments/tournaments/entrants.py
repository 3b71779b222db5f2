"""Entrants: their names, what plays for them, and what a result cites to repeat them."""

import hashlib
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.oracle import check_named_as_oracle, sees_all_cards
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.registry import AgentLike, is_factory, load_all, name_of, resolves, searches, weights_hash
from donburiko_agents.search.over_policy import PolicySearch
from donburiko_env.agent import AnyAgent, decides_in_batches, has_policy
from donburiko_env.rules import Rules
from donburiko_env.utils import one_of

MAX_ENTRANTS = 200
MODEL_CHUNK_GAMES = 256  # enough to keep a language model busy. Its replies are kept one by one.


@dataclass(frozen=True)
class Entrants:
    names: tuple[str, ...]
    agents: tuple[
        AgentLike, ...
    ]  # loaded, so that a worker needs no files; but a factory is called anew for each chunk
    sources: dict[str, dict[str, Any]]
    code: dict[str, str | None]  # a hash of the file that defines each of the user's own agents
    live: dict[str, AnyAgent]
    chunk_games: int


def enter(agents: Any, rules: Rules, seed: int) -> Entrants:
    """From a mapping of names to agents, or a list of agents. Every one is loaded, so that a bad one fails now."""
    if isinstance(agents, Mapping):
        names, given = list(agents), list(agents.values())
    elif isinstance(agents, list | tuple):
        names, given = numbered([name_of(agent) for agent in agents]), list(agents)
    else:
        raise ValueError(f"agents must be a list of agents, or a mapping of names to agents, not {agents!r}")
    if not 1 <= len(names) <= MAX_ENTRANTS:
        raise ValueError(f"a tournament takes 1 to {MAX_ENTRANTS} entrants, not {len(names)}")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"an entrant's name must be some text, not {name!r}")
    for name, copies in Counter(map(spaced, names)).items():
        if copies > 1:
            raise ValueError(f"the name {name!r} is given twice: names that differ only in their spaces look alike")
    loaded = load_all(given, rules, seed)
    sources: dict[str, dict[str, Any]] = {
        name: {"source": name_of(agent), "sha256": weights_hash(live)}
        for name, agent, live in zip(names, given, loaded, strict=True)
    }
    for name, live in zip(names, loaded, strict=True):
        check_named_as_oracle(name, live)
        if sees_all_cards(live):
            sources[name]["sees_all_cards"] = True
    playing = tuple(agent if is_factory(agent) else live for agent, live in zip(given, loaded, strict=True))
    code = dict(zip(names, map(_code_hash, playing), strict=True))
    by_name = dict(zip(names, loaded, strict=True))
    return Entrants(tuple(names), playing, sources, code, by_name, min(map(_chunk_games, loaded)))


def spaced(name: str) -> str:
    return " ".join(name.split())


def numbered(names: list[str]) -> list[str]:
    """The second `honest` becomes `honest#2`."""
    unique: list[str] = []
    for name in names:
        copies = (name if copy == 1 else f"{name}#{copy}" for copy in range(1, len(names) + 2))
        unique.append(next(candidate for candidate in copies if candidate not in unique))
    return unique


def _chunk_games(agent: AnyAgent) -> int:
    """Slow agents get small chunks, so that a kill loses little. The number of workers has no say in it."""
    if decides_in_batches(agent):
        return 1024
    if not has_policy(agent):
        return MODEL_CHUNK_GAMES if isinstance(unwrapped(agent), LanguageAgent) else 64
    return 16 if isinstance(unwrapped(agent), PolicySearch) else 256 if searches(agent) or resolves(agent) else 4096


def _code_hash(agent: Any) -> str | None:
    module = agent.partition(":")[0].strip() if isinstance(agent, str) else type(unwrapped(agent)).__module__
    path = getattr(sys.modules.get(module), "__file__", None)
    if module.startswith("donburiko_") or path is None or not Path(path).is_file():
        return None
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def checked_groups(groups: Any, names: Sequence[str]) -> dict[str, list[str]]:
    if groups is None:
        return {}
    if not isinstance(groups, Mapping):
        raise ValueError(f"groups must map each group's name to a list of entrants, not {groups!r}")
    for group, members in groups.items():
        if not isinstance(members, list | tuple) or len(members) < 2:
            raise ValueError(
                f"groups: {group!r} must be a list of two entrants or more, to show the spread between them"
            )
        if len({one_of("entrant", member, names) for member in members}) < len(members):
            raise ValueError(f"groups: {group!r} names an entrant twice")
    return {str(group): list(members) for group, members in groups.items()}
