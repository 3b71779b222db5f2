"""Text that people wrote or saved: its encodings, its slips of typography, and limits on its size."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from donburiko_env.cards import plain
from donburiko_env.checks import one_of
from donburiko_env.files import PathLike

MAX_NESTING = 8
MAX_SETTINGS_BYTES = 1 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Strings and comments come first, so that nothing inside one is taken for syntax.
_TOKENS = re.compile(
    r"""(?P<kept>"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*+'?|\#[^\n]*+)|(?P<opens>[\[{])|(?P<closes>[\]}])"""
    r"|(?P<word>\b(?i:true|false|null)\b)|(?P<space>[^\S\n ]|[\ufeff\u200b])|(?P<minus>[\u2212\u2013])"
)
_STRAIGHT_QUOTES = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')


class LineError(ValueError):
    """A fault at a known line of some text, counted from 1."""

    def __init__(self, message: str, line: int = 1) -> None:
        super().__init__(message)
        self.line = line


def read_text(path: PathLike, most_bytes: int) -> str:
    """A file in UTF-8 or UTF-16, with or without a byte-order mark, with its line ends as newlines."""
    path = Path(os.path.expanduser(path))
    try:
        with open(path, "rb") as file:
            too_long = os.fstat(file.fileno()).st_size > most_bytes
            data = b"" if too_long else file.read(most_bytes + 1)
    except OSError as error:
        raise ValueError(f"can't read {path}: {error.strerror}") from None
    if too_long or len(data) > most_bytes:
        raise ValueError(f"{path} is larger than the limit of {most_bytes >> 20} MB")
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if encoding is None:
        encoding = "utf-16-be" if data[:1] == b"\0" else "utf-16-le" if data[1:2] == b"\0" else "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(f"{path}, line {line}: this is cut off, or is not UTF-8 or UTF-16; save it as UTF-8") from None
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str) -> Any:
    try:
        return _parse(text, lambda tidy: json.loads(tidy, object_pairs_hook=_without_repeats))
    except json.JSONDecodeError as error:
        cut = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip())
        fault = "the line is cut off" if cut else f"this is not JSON: {error.msg} at column {error.colno}"
        raise LineError(fault, error.lineno) from None


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return _parse(text, tomllib.loads)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        if line is None:
            raise LineError(f"the file is cut off: {error}", text.rstrip().count("\n") + 1) from None
        raise LineError(f"this is not TOML: {error}", int(line[1])) from None


def _parse(text: str, loads: Callable[[str], Any]) -> Any:
    try:
        return loads(_tidy(text))
    except (json.JSONDecodeError, tomllib.TOMLDecodeError):
        straight = text.translate(_STRAIGHT_QUOTES)
        if straight == text:
            raise
        return loads(_tidy(straight))


def _tidy(text: str) -> str:
    """Mend `True`, odd spaces and minus signs outside strings; refuse nesting that would exhaust a parser."""
    depth = 0

    def mend(token: re.Match[str]) -> str:
        nonlocal depth
        kind = token.lastgroup
        depth += (kind == "opens") - (kind == "closes")
        if depth > MAX_NESTING:
            raise LineError(
                f"brackets nest deeper than the limit of {MAX_NESTING}", text.count("\n", 0, token.start()) + 1
            )
        return " " if kind == "space" else "-" if kind == "minus" else token[0].lower() if kind == "word" else token[0]

    return _TOKENS.sub(mend, text)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} is given twice")
        found[key] = value
    return found


def known_keys(table: Any, keys: Iterable[str], name: str) -> dict[str, Any]:
    """`table` with its keys as `keys` spells them, whatever their case and spacing."""
    if not isinstance(table, dict):
        raise ValueError(f"{name} must be a table of keys and values, not {str(table)[:40]!r}")
    spelt = (re.sub(r"[ -]", "_", plain(key)) for key in table)
    return _without_repeats(
        [(one_of("key", key, keys), value) for key, value in zip(spelt, table.values(), strict=True)]
    )


def json_text(content: dict[str, Any]) -> str:
    """A result as it is printed and stored. NaN is refused, as other readers of JSON would refuse it."""
    return json.dumps(content, indent=2, allow_nan=False) + "\n"
