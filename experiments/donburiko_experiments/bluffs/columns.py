"""The table of `decisions.csv`: a row for each decision, to which `deception` adds what each hidden card did."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BLUFFS, OPEN, decisions_of
from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.cards import NONE
from donburiko_env.records import GameRecord
from donburiko_experiments.bluffs.cards import BELIEFS, MEASURED, belief_labels, posterior_bluffs

RECORDED = ("game", "round", "seat", "agent", "action", "points", "bluff", "edge", "taker", "taker_gain", "earned")
_BLANKS = {"victim": NONE, "free_choice": False, "posterior_bluff": "", "belief": ""} | dict.fromkeys(MEASURED, np.nan)


def tabulate(table: dict[str, list[Any]], rows: np.ndarray, game: int, names: Sequence[str]) -> None:
    """Add one game's decisions to a table with the columns `RECORDED`."""
    columns = ("round", "seat", "action", "points", "bluff", "edge", "settled", "taker", "taker_gain", "lead")
    for round_, seat, action, points, bluff, edge, settled, taker, gain, lead in zip(
        *(rows[column].tolist() for column in columns), strict=True
    ):
        values = (game, round_, seat, names[seat], ACTION_TEXTS[action], points[seat])
        hiding = (None, None) if bluff == OPEN else (BLUFFS[bluff], edge)
        taking = (taker, gain) if settled and taker != NONE else (None, None)
        earned = lead / (len(names) - 1) if settled else None
        for column, value in zip(table.values(), (*values, *hiding, *taking, earned), strict=True):
            column.append(value)


def by_decision(records: Sequence[GameRecord], table: np.ndarray) -> dict[str, np.ndarray]:
    """From the records' hidden cards, a value for each action. Where there is none it is NaN, -1, false or ""."""
    starts = np.cumsum([0] + [len(record.actions) for record in records])
    labels = {
        "posterior_bluff": np.take(BLUFFS, posterior_bluffs(table)),
        "belief": np.take(BELIEFS, belief_labels(table)),
    }
    columns = {}
    for name, blank in _BLANKS.items():
        values = labels[name] if name in labels else table[name]
        columns[name] = np.full(starts[-1], blank, values.dtype)
        columns[name][starts[table["game"]] + table["step"]] = values
    return columns


def decisions_table(records: Sequence[GameRecord], table: np.ndarray, first: int = 0) -> dict[str, list[Any]]:
    """`Bluffing.decisions` with more columns, which are None where they don't apply. Games are counted from `first`."""
    decisions: dict[str, list[Any]] = {column: [] for column in RECORDED}
    for number, record in enumerate(records, first):
        tabulate(decisions, decisions_of(record), number, record.labels)
    columns = by_decision(records, table)
    for name, column in columns.items():
        if name in MEASURED:
            blank = np.isnan(column)
        else:
            blank = columns["victim"] == NONE if name == "free_choice" else column == _BLANKS[name]
        decisions[name] = np.where(blank, None, column).tolist()  # type: ignore[call-overload]
    return decisions
