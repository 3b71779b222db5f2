"""`bluffing`: who bluffed in some recorded games, and how it went."""

import copy
import functools
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import decisions_of, play_and_log
from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Part, Table
from donburiko_agents.scripted import Random
from donburiko_env import GameRecord, Rules
from donburiko_env.utils import PathLike
from donburiko_experiments.bluffs.columns import RECORDED, tabulate
from donburiko_experiments.bluffs.counts import COLUMNS, count, summarise
from donburiko_experiments.bluffs.figures import BUCKETS, bucket_of
from donburiko_experiments.bluffs.tables import bluffing_parts
from donburiko_experiments.runs.recorded import read_games

BASELINE_GAMES = 2000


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
        return as_csv(Table("Decisions", RECORDED, zip(*self.decisions.values(), strict=True)))

    def parts(self) -> Iterable[Part]:
        return bluffing_parts(self.to_dict())


def bluffing(records: Iterable[GameRecord] | PathLike) -> Bluffing:
    """Measure the bluffing in records, or in a file of them. Seats with no agent named are `player_0` and so on.

    >>> record = GameRecord.from_dict({"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", 72]})
    >>> analysis = bluffing([record])
    >>> analysis.decisions["bluff"], analysis.agents["player_0"]["stash_stolen"]["value"]
    (['stash', None], 1.0)
    """
    table: dict[str, list[Any]] = {column: [] for column in RECORDED}
    counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros((BUCKETS, len(COLUMNS)), np.int64))
    deals: dict[Any, int] = {}
    variants = set()
    for number, record in enumerate(read_games(records) if isinstance(records, str | os.PathLike) else records):
        players = record.rules.players
        rows = decisions_of(record)
        tabulate(table, rows, number, record.labels)
        bucket = bucket_of(record, deals)
        by_seat = count(rows, np.arange(players)[None], np.zeros(1, np.int64), players)[0]
        for name, columns in zip(record.labels, by_seat, strict=True):
            counts[name][bucket] += columns
        variants.add(record.rules)
    baseline = random_baseline(variants.pop()) if len(variants) == 1 else None
    return Bluffing(table, {name: summarise(columns) for name, columns in counts.items()}, baseline)


def random_baseline(rules: Rules) -> dict[str, Any]:
    """The same figures for a table of `random` under these rules: 2,000 games from seed 0."""
    return copy.deepcopy(_random_baseline(rules))


@functools.lru_cache(maxsize=16)
def _random_baseline(rules: Rules) -> dict[str, Any]:
    seating = np.zeros((BASELINE_GAMES, rules.players), np.int64)
    _, rows = play_and_log([Random(rules)], rules, [], seating=seating)
    return summarise(count(rows, seating, np.arange(BASELINE_GAMES) % BUCKETS, 1)[:, 0])
