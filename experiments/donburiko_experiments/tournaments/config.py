"""A tournament written down in TOML."""

import os
from pathlib import Path
from typing import Any

from donburiko_agents.registry import load, relative_to, tidy_name
from donburiko_env.cards import plain
from donburiko_env.checks import whole_number
from donburiko_env.files import PathLike
from donburiko_env.rules import Rules
from donburiko_env.settings import Settings, named_rules
from donburiko_experiments.tournaments.entrants import checked_groups, numbered
from donburiko_experiments.tournaments.plan import MAX_GAMES, check_precision

KEYS = ("agents", "rules", "players", "games", "precision", "seed", "versus", "groups", "records", "workers")
_WHOLE = {"players": (2, 4), "games": (1, MAX_GAMES), "seed": (0, None), "workers": (1, None)}


def read_config(path: PathLike, **changes: Any) -> dict[str, Any]:
    """The arguments of `tournament` that a file gives, checked: `tournament(**read_config(path))`.

    Paths in the file are relative to it. `changes` replace its values. A `module:factory` in it is imported and called.
    """
    settings = Settings(path, KEYS)
    folder, values = Path(os.path.expanduser(path)).parent, dict(settings.values)
    with settings.blame():
        _check_plain_values(values)
    if changes.keys() & {"games", "precision"}:
        values = {key: value for key, value in values.items() if key not in ("games", "precision")}
    values |= changes
    with settings.blame("rules"):
        values["rules"] = named_rules(values.get("rules", "standard"), values.pop("players", None), folder)
    if "agents" not in changes:
        values["agents"] = written_agents(settings, "agents", values["rules"])
    if "groups" in values and "groups" not in changes:
        with settings.blame("groups"):
            names = values["agents"] if isinstance(values["agents"], dict) else numbered(values["agents"])
            values["groups"] = checked_groups(_tidy_members(values["groups"], names), list(names))
    return values


def _tidy_members(groups: Any, names: Any) -> Any:
    """Members as their entrants are named, whatever their case and spacing."""
    spelt = {plain(name): name for name in names}

    def tidy(member: Any) -> Any:
        return member if not isinstance(member, str) or member in names else spelt.get(plain(tidy_name(member)), member)

    if not isinstance(groups, dict):
        return groups
    return {
        group: list(map(tidy, members)) if isinstance(members, list) else members for group, members in groups.items()
    }


def _check_plain_values(values: dict[str, Any]) -> None:
    for key, (low, high) in _WHOLE.items():
        if key in values:
            whole_number(key, values[key], low, high)
    for key in ("versus", "records"):
        if not isinstance(values.get(key, False), bool):
            raise ValueError(f"{key} must be true or false, not {values[key]!r}")
    if "precision" in values:
        check_precision(values["precision"], values.get("games"))


def written_agents(settings: Settings, key: str, rules: Rules) -> dict[str, str]:
    """Entrants by name, from the list or table under `key`. Each is loaded, so that a bad one is blamed on its line."""
    agents, folder = settings.values.get(key), Path(os.path.expanduser(settings.path)).parent
    with settings.blame(key):
        sources = list(agents.values()) if isinstance(agents, dict) else agents
        if not (isinstance(sources, list) and sources and all(isinstance(source, str) for source in sources)):
            raise ValueError(f"{key} must be a list of agents as text, or a table of names and agents")
        names = (
            [name.strip() for name in agents] if isinstance(agents, dict) else numbered(list(map(tidy_name, sources)))
        )
        if len(set(names)) < len(names):
            raise ValueError(f"{key} gives a name twice")
    found = {}
    for name, source in zip(names, sources, strict=True):
        with settings.blame(key, text=source):
            found[name] = relative_to(folder, tidy_name(source))
            load(found[name], rules)
    return found
