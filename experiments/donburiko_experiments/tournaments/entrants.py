"""Entrants: their names, what plays for them, and what a result cites to repeat them."""

import hashlib
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.oracle import check_named_as_oracle, sees_all_cards
from donburiko_agents.entrants import Entrant, Loader, is_factory, name_of, resolves, searches
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.search.over_policy import PolicySearch
from donburiko_env.agent import decides_in_batches, has_policy
from donburiko_env.rules import RulesLike
from donburiko_env.utils import one_of

MAX_ENTRANTS = 200
_MODEL_CHUNK_GAMES = 256  # enough to keep a language model busy. Its replies are kept one by one.


def enter_by_label(agents: Any, rules: RulesLike | None, seed: int, loader: Loader) -> dict[str, Entrant]:
    """From a mapping of labels to agents, or a list of agents, which are labelled as they were typed."""
    if isinstance(agents, Mapping):
        names = list(agents)
        agents = list(agents.values())
    elif isinstance(agents, list | tuple):
        names = numbered([name_of(agent) for agent in agents])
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
    entrants = dict(zip(names, loader.enter_all(agents, rules, seed), strict=True))
    for name, entrant in entrants.items():
        check_named_as_oracle(name, entrant.agent)
    return entrants


def cited(entrant: Entrant) -> dict[str, Any]:
    return entrant.cited() | ({"sees_all_cards": True} if sees_all_cards(entrant.agent) else {})


def spaced(name: str) -> str:
    return " ".join(name.split())


def numbered(names: list[str]) -> list[str]:
    """The second `honest` becomes `honest#2`."""
    unique: list[str] = []
    for name in names:
        copies = (name if copy == 1 else f"{name}#{copy}" for copy in range(1, len(names) + 2))
        unique.append(next(candidate for candidate in copies if candidate not in unique))
    return unique


def chunk_games(entrant: Entrant) -> int:
    """Slow agents get small chunks, so that a kill loses little. The number of workers has no say in it."""
    agent = entrant.agent
    if decides_in_batches(agent):
        return 1024
    if not has_policy(agent):
        return _MODEL_CHUNK_GAMES if isinstance(unwrapped(agent), LanguageAgent) else 64
    return 16 if isinstance(unwrapped(agent), PolicySearch) else 256 if searches(agent) or resolves(agent) else 4096


def code_hash(entrant: Entrant) -> str | None:
    """Of the file that defines a user's own agent."""
    module = entrant.name.partition(":")[0] if is_factory(entrant.name) else type(unwrapped(entrant.agent)).__module__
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


def check_different(members: Mapping[str, Entrant], group: str) -> None:
    """Copies of one agent would show no spread, and so narrow their group's interval."""
    for (name, one), (other_name, other) in combinations(members.items(), 2):
        if one.is_same_agent(other):
            raise ValueError(f"{group} holds the same agent twice, as {name!r} and {other_name!r}")
