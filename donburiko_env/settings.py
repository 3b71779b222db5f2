"""Rules as people write them: a preset's name, a table of fields, or a file of them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from donburiko_env.rules import PRESETS, Rules
from donburiko_env.utils import ConfigFile, InvalidValueError, PathLike, known_keys, plain

FIELDS = tuple(Rules.__dataclass_fields__)
RULES_KEYS = ("preset", *FIELDS)
_SIZES = ("rows", "hand_size", "start_points")


def written_rules(value: Any, players: int | None = None, changes: Mapping[str, Any] | None = None) -> Rules:
    """Rules as a file gives them: a preset's name, or fields, which may start from a `preset`."""
    fields: dict[str, Any] = {"preset": value} if isinstance(value, str) else known_keys(value, RULES_KEYS, "rules")
    changes = changes or {}
    preset = plain(str(changes.get("preset", fields.get("preset", "standard"))))
    if preset == "standard" and "players" in fields and changes.get("players", fields["players"]) != fields["players"]:
        fields = _without_sizes(fields)
    fields |= changes
    fields.pop("preset", None)
    if players is not None and preset == "standard":
        fields.setdefault("players", players)
    rules = Rules.preset(preset, **fields)
    if players is not None and rules.players != players:
        raise InvalidValueError(f"players is {players!r}, but these rules are for {rules.players}", "players")
    return rules


def _without_sizes(fields: dict[str, Any]) -> dict[str, Any]:
    """For another number of players: rows, hands and start points that were only `standard`'s follow that number."""
    standard = Rules(players=fields["players"])
    return {name: value for name, value in fields.items() if name not in _SIZES or value != getattr(standard, name)}


def read_rules(path: PathLike, players: int | None = None) -> Rules:
    """Rules from a TOML or JSON file of their fields, at its top level or in a table called `rules`."""
    settings = ConfigFile(path, (*RULES_KEYS, "rules"))
    with settings.blame():
        if "rules" in settings.values and len(settings.values) > 1:
            raise InvalidValueError(
                "rules can't stand beside other keys: put the fields inside it, or leave it out", "rules"
            )
        return written_rules(settings.values.get("rules", settings.values), players)


def named_rules(
    rules: Any, players: int | None = None, folder: PathLike = ".", changes: Mapping[str, Any] | None = None
) -> Rules:
    """Rules from a preset's name, from fields, or from the name of a file of them. `changes` replace fields."""
    if isinstance(rules, Rules):
        rules = rules.to_dict()
    if isinstance(rules, str) and plain(rules) not in PRESETS:
        path = Path(folder, os.path.expanduser(rules.strip()))
        if path.is_file() or path.suffix or os.sep in rules:
            rules = read_rules(path, players).to_dict()
    return written_rules(rules, players, changes)
