"""Files of settings, in TOML or JSON: rules, and the configs of experiments."""

import contextlib
import copy
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from donburiko_env.cards import plain
from donburiko_env.checks import whole_number
from donburiko_env.files import PathLike
from donburiko_env.rules import PRESETS, Rules
from donburiko_env.textfiles import MAX_SETTINGS_BYTES, LineError, known_keys, parse_json, parse_toml, read_text

VERSION = 1
RULES_KEYS = ("preset", *Rules.__dataclass_fields__)


class Settings:
    """A file's top-level `values`, with a way to blame a line for what is wrong with them."""

    def __init__(self, path: PathLike, keys: Iterable[str]) -> None:
        self.path, self._first_line = Path(path), 1
        self._text = read_text(path, MAX_SETTINGS_BYTES)
        with self.blame():
            is_json = self._text.lstrip().startswith("{") or self.path.suffix.lower() == ".json"
            table = parse_json(self._text) if is_json else parse_toml(self._text)
            if not table or not isinstance(table, dict):
                raise ValueError("the file holds no settings")
            # First, since a later version may have keys that this one doesn't know.
            check_version(next((value for key, value in table.items() if plain(key) == "version"), VERSION), VERSION)
            self.values = known_keys(table, ("version", *keys), "the file")
            self.values.pop("version", None)

    def from_table(self, name: str) -> "Settings":
        """The same file, but a key that many tables have is blamed where the table `name` has it."""
        later = copy.copy(self)
        later._first_line = self._find(_key_pattern(name)) or 1
        return later

    @contextlib.contextmanager
    def blame(self, key: str = "", text: str = "") -> Iterator[None]:
        """Name the file in any ValueError, and the line that has `text`, or a key that the error names, or `key`."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            keys = [
                *re.findall(r"^(?:unknown key|the key) '(.*?)'", str(error)),
                *re.findall(r"^(?:unknown )?(\w+)", str(error)),
                key,
            ]
            patterns = [rf"""["'\u201c]{re.escape(text)}["'\u201d]"""] * bool(text) + list(
                map(_key_pattern, filter(None, keys))
            )
            line = error.line if isinstance(error, LineError) else next(filter(None, map(self._find, patterns)), None)
            raise ValueError(f"{self.path}{f', line {line}' if line else ''}: {error}") from None

    def _find(self, pattern: str) -> int | None:
        lines = list(enumerate(self._text.split("\n"), 1))
        for number, line in lines[self._first_line - 1 :] + lines:
            if not line.lstrip().startswith("#") and re.search(pattern, line, re.IGNORECASE):
                return number
        return None


def _key_pattern(key: str) -> str:
    spelling = "[ _-]".join(map(re.escape, key.split("_")))
    return rf"""(?<![\w-]){spelling}[\s"'\u201d]*[=:\].]"""


def check_version(version: Any, known: int) -> None:
    if whole_number("version", version, 1) > known:
        raise ValueError(f"version {version} is newer than this release reads, which is up to {known}")


def written_rules(value: Any, players: int | None = None) -> Rules:
    """Rules as a file gives them: a preset's name, or fields, which may start from a `preset`."""
    fields: dict[str, Any] = {"preset": value} if isinstance(value, str) else known_keys(value, RULES_KEYS, "rules")
    preset = plain(str(fields.pop("preset", "standard")))
    if players is not None and preset == "standard":
        fields.setdefault("players", players)
    rules = Rules.preset(preset, **fields)
    if players is not None and rules.players != players:
        raise ValueError(f"players is {players!r}, but these rules are for {rules.players}")
    return rules


def read_rules(path: PathLike, players: int | None = None) -> Rules:
    """Rules from a TOML or JSON file of their fields, at its top level or in a table called `rules`."""
    settings = Settings(path, (*RULES_KEYS, "rules"))
    with settings.blame():
        if "rules" in settings.values and len(settings.values) > 1:
            raise ValueError("rules can't stand beside other keys: give the fields inside it, or leave it out")
        return written_rules(settings.values.get("rules", settings.values), players)


def named_rules(rules: Any, players: int | None = None, folder: PathLike = ".") -> Rules:
    """Rules from a preset's name, from fields, or from the name of a file of them."""
    if isinstance(rules, Rules):
        rules = rules.to_dict()
    if isinstance(rules, str) and plain(rules) not in PRESETS:
        path = Path(folder, os.path.expanduser(rules.strip()))
        if path.is_file() or path.suffix or os.sep in rules:
            return read_rules(path, players)
    return written_rules(rules, players)
