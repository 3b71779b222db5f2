"""The rows of hidden cards as columns beside every decision: for `decisions.csv`, and for the labelled data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BLUFFS, decisions_of
from donburiko_env.records import GameRecord
from donburiko_experiments.bluffs.analysis import TABLE_COLUMNS, tabulate
from donburiko_experiments.bluffs.cards import BELIEFS, MEASURED, belief_labels, posterior_bluffs
from donburiko_experiments.bluffs.games import names_in

_OWN_COLUMNS = ("victim", "free_choice", "posterior_bluff", "belief", *MEASURED)
COLUMNS = (*TABLE_COLUMNS, *_OWN_COLUMNS)
_BLANKS = {"victim": -1, "free_choice": False, "posterior_bluff": "", "belief": ""}


def by_decision(records: Sequence[GameRecord], table: np.ndarray) -> dict[str, np.ndarray]:
    """A value for each action of the records. Where there is none it is NaN, -1, false or an empty string."""
    starts = np.cumsum([0] + [len(record.actions) for record in records])
    values = {name: table[name] for name in ("victim", "free_choice", *MEASURED)}
    values["posterior_bluff"] = np.array(BLUFFS)[posterior_bluffs(table)]
    values["belief"] = np.array(BELIEFS)[belief_labels(table)]
    columns = {}
    for name in _OWN_COLUMNS:
        columns[name] = np.full(starts[-1], _BLANKS.get(name, np.nan), values[name].dtype)
        columns[name][starts[table["game"]] + table["step"]] = values[name]
    return columns


def decisions_table(records: Sequence[GameRecord], numbers: np.ndarray, table: np.ndarray) -> dict[str, list[Any]]:
    """`Bluffing.decisions` with more columns, which are None where they don't apply."""
    decisions: dict[str, list[Any]] = {column: [] for column in TABLE_COLUMNS}
    for number, record in zip(numbers.tolist(), records, strict=True):
        tabulate(decisions, decisions_of(record), number, names_in(record))
    columns = by_decision(records, table)
    for name, column in columns.items():
        blank = columns["victim"] < 0 if name in ("victim", "free_choice") else _is_blank(column)
        decisions[name] = np.where(blank, None, column).tolist()  # type: ignore[call-overload]
    return decisions


def _is_blank(column: np.ndarray) -> np.ndarray:
    return column == "" if column.dtype.kind == "U" else np.isnan(column)
