"""A tournament written down in TOML."""

from collections.abc import Container
from typing import Any

from donburiko_agents.entrants import Loader, relative_to, tidy_name
from donburiko_agents.recipe import written_agent
from donburiko_env.rules import Rules
from donburiko_env.settings import named_rules
from donburiko_env.utils import ConfigFile, InvalidValueError, PathLike, as_list, plain, whole_number
from donburiko_experiments.tournaments.entrants import checked_groups, numbered, spaced
from donburiko_experiments.tournaments.plan import MAX_GAMES, MAX_MATCH, check_precision

KEYS = ("agents", "rules", "players", "games", "precision", "seed", "versus", "match", "groups", "records", "workers")
_WHOLE = {"players": (2, 4), "games": (1, MAX_GAMES), "seed": (0, None), "match": (1, MAX_MATCH), "workers": (1, None)}


def read_config(path: PathLike, **changes: Any) -> dict[str, Any]:
    """The arguments of `tournament` that a file gives, checked: `tournament(**read_config(path))`.

    Paths in the file are relative to it. `changes` replace its values. A `module:factory` in it is imported and called.
    """
    config = ConfigFile(path, KEYS)
    values = dict(config.values)
    with config.blame():
        _check_plain_values(values)
        config.check_placed("rules", values.get("rules"), set(KEYS) - {"players"})
        if isinstance(groups := values.get("groups"), dict):
            config.check_placed("groups", {key: one for key, one in groups.items() if not isinstance(one, list)}, KEYS)
    if changes.keys() & {"games", "precision"}:
        values = {key: value for key, value in values.items() if key not in ("games", "precision")}
    values |= changes
    if "rules" not in values:
        values["rules"] = own_rules_in(config, changes.get("agents")) or "standard"
    with config.blame("rules"):
        values["rules"] = named_rules(values["rules"], values.pop("players", None), config.folder)
    if "agents" not in changes:
        values["agents"] = written_agents(config, "agents", values["rules"], KEYS)
    if "groups" in values and "groups" not in changes:
        with config.blame("groups"):
            names = values["agents"] if isinstance(values["agents"], dict) else numbered(values["agents"])
            values["groups"] = checked_groups(_tidy_members(values["groups"], names), list(names))
    return values


def own_rules_in(config: ConfigFile, agents: Any = None) -> Rules | None:
    """Those that these agents were made for, or else the file's."""
    with config.blame("agents"):
        listed = agents or config.values.get("agents")
        listed = list(listed.values()) if isinstance(listed, dict) else as_list(listed)
        if not agents:
            listed = [relative_to(config.folder, tidy_name(name)) for name in listed if isinstance(name, str)]
        return Loader().shared_rules(listed)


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
            raise InvalidValueError(f"{key} must be true or false, not {values[key]!r}", key)
    if "precision" in values:
        check_precision(values["precision"], values.get("games"))


def written_agents(config: ConfigFile, key: str, rules: Rules | None, top_keys: Container[str]) -> dict[str, str]:
    """Entrants by name, from the list or table under `key`. Each is loaded, so that a bad one is blamed on its line."""
    agents = config.values.get(key)
    with config.blame(key):
        if isinstance(agents, dict):  # an entrant may have a setting's name, but not such a value
            strays = {name: one for name, one in agents.items() if not isinstance(one, str) or plain(name) == "rules"}
            config.check_placed(key, strays, top_keys)
        sources = list(agents.values()) if isinstance(agents, dict) else agents
        if not (isinstance(sources, list) and sources and all(isinstance(source, str) for source in sources)):
            raise ValueError(f"{key} must be a list of agents as text, or a table of names and agents")
        names = (
            [name.strip() for name in agents] if isinstance(agents, dict) else numbered(list(map(tidy_name, sources)))
        )
        if len(set(map(spaced, names))) < len(names):
            raise ValueError(f"{key} gives a name twice")
    return {name: written_agent(config, key, source, rules) for name, source in zip(names, sources, strict=True)}
