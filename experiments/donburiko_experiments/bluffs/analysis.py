"""`bluffing`: who bluffed in some recorded games, and how it went."""

import copy
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BLUFFS, OPEN, decisions_of, play_and_log
from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Part, Table
from donburiko_agents.scripted import Random
from donburiko_env import GameRecord, Rules, read_records
from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.cards import NONE
from donburiko_env.utils import PathLike
from donburiko_experiments.bluffs.counts import BUCKETS, COLUMNS, count, summarise
from donburiko_experiments.output.bluffing import bluffing_parts

BASELINE_GAMES = 2000
TABLE_COLUMNS = ("game", "round", "seat", "agent", "action", "points", "bluff", "edge", "taker", "taker_gain", "earned")


@dataclass(frozen=True, repr=False)
class Bluffing(Displayed):
    """`decisions` is a table, as a list of values for each column: `pandas.DataFrame` takes it as it is."""

    decisions: dict[str, list[Any]]
    agents: dict[str, dict[str, Any]]
    baseline: dict[str, Any] | None  # None if the games had different rules

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy({"agents": self.agents, "baseline": self.baseline})

    def to_csv(self) -> str:
        """The table of decisions."""
        return as_csv(Table("Decisions", TABLE_COLUMNS, zip(*self.decisions.values(), strict=True)))

    def parts(self) -> Iterable[Part]:
        return bluffing_parts(self.to_dict())


def bluffing(records: Iterable[GameRecord] | PathLike) -> Bluffing:
    """Measure the bluffing in records, or in a file of them. Seats with no agent named are `player_0` and so on.

    >>> record = GameRecord.from_dict({"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", 72]})
    >>> analysis = bluffing([record])
    >>> analysis.decisions["bluff"], analysis.agents["player_0"]["stash_stolen"]["value"]
    (['stash', None], 1.0)
    """
    table: dict[str, list[Any]] = {column: [] for column in TABLE_COLUMNS}
    counts: dict[str, np.ndarray] = {}
    deals: dict[Any, int] = {}
    variants = set()
    for number, record in enumerate(read_records(records) if isinstance(records, str | os.PathLike) else records):
        players = record.rules.players
        names = record.agents or [f"player_{seat}" for seat in range(players)]
        rows = decisions_of(record)
        tabulate(table, rows, number, names)
        # Games on the same first deck are one deal, as in a duplicate tournament.
        bucket = deals.setdefault(record.decks[0], len(deals)) % BUCKETS
        by_seat = count(rows, np.arange(players)[None], np.zeros(1, np.int64), players)[0]
        for name, columns in zip(names, by_seat, strict=True):
            if name not in counts:
                counts[name] = np.zeros((BUCKETS, len(COLUMNS)), np.int64)
            counts[name][bucket] += columns
        variants.add(record.rules)
    baseline = random_baseline(variants.pop()) if len(variants) == 1 else None
    return Bluffing(table, {name: summarise(columns) for name, columns in counts.items()}, baseline)


def tabulate(table: dict[str, list[Any]], rows: np.ndarray, game: int, names: Any) -> None:
    """Add one game's decisions to a table with `TABLE_COLUMNS`."""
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


def random_baseline(rules: Rules) -> dict[str, Any]:
    """The same figures for a table of `random` under these rules: 2,000 games from seed 0."""
    return copy.deepcopy(_random_baseline(rules))


@functools.lru_cache(maxsize=16)
def _random_baseline(rules: Rules) -> dict[str, Any]:
    seating = np.zeros((BASELINE_GAMES, rules.players), np.int64)
    _, rows = play_and_log([Random(rules)], rules, [], seating=seating)
    return summarise(count(rows, seating, np.arange(BASELINE_GAMES) % BUCKETS, 1)[:, 0])
