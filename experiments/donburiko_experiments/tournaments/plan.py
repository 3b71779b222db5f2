"""Who sits where, on which deals, in which chunks. All of it follows from the entrants and the seed."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import numpy as np

from donburiko_env.core.random_keys import CHOICES, PILOT, TOURNAMENT, TOURNAMENT_ACTIONS, streams
from donburiko_env.records import Match
from donburiko_env.rules import Rules
from donburiko_env.utils import InvalidValueError

MAX_SEATINGS = 500_000
MAX_GAMES = 200_000_000
MAX_MATCH = 1000


@dataclasses.dataclass(frozen=True)
class Plan:
    """Game `n` is deal `n // seatings` in seating `n % seatings`. Each run of `match` deals makes a match a seating.

    Games are played match by match, so that a chunk holds whole matches.
    """

    rules: Rules
    names: tuple[str, ...]
    versus: bool
    seed: int
    deals: int
    chunk_games: int
    records: bool = False
    pilot: bool = False  # a pilot has deals of its own
    match: int = 1  # games for which a memory lasts
    shared_noise: bool = False
    moves: int | None = None  # the most that the first entrant is asked for

    @property
    def seatings(self) -> np.ndarray:
        """(seatings, players) indices into `names`."""
        return seatings(len(self.names), self.rules.players, self.versus)

    @property
    def games(self) -> int:
        return self.deals * len(self.seatings)

    @property
    def chunks(self) -> int:
        return -(-self.games // self.chunk_games)

    @property
    def matches(self) -> int:
        """In each seating. They are the independent units, and without `match` they are the deals."""
        return self.deals // self.match

    def games_of(self, chunk: int) -> range:
        """Counted in the order of play."""
        return range(self.games)[chunk * self.chunk_games : (chunk + 1) * self.chunk_games]

    def numbers(self, played: range) -> np.ndarray:
        """The numbers of games that are counted in the order of play."""
        matches, within = np.divmod(np.arange(played.start, played.stop), self.match)
        runs, places = np.divmod(matches, len(self.seatings))
        return (runs * self.match + within) * len(self.seatings) + places

    def match_of(self, game: int) -> Match:
        return Match(*divmod(game // len(self.seatings), self.match), games=self.match)

    def deal_seeds(self, deals: Any) -> np.ndarray:
        """Each deal is that of `Game(rules, seed)`. 48 bits survive a spreadsheet and JavaScript."""
        return (streams(self.seed, PILOT if self.pilot else TOURNAMENT, deals) >> np.uint64(16)).astype(np.int64)

    def action_seed(self, chunk: int, game: int = 0) -> int:
        """For this game of each of the chunk's matches."""
        return int(streams(self.seed, TOURNAMENT_ACTIONS, 2 * (chunk * self.match + game) + self.pilot)[0])

    def noise_seeds(self, games: np.ndarray) -> np.ndarray | None:
        """With shared noise, a seed for each game's actions. The entrants, who decide the chunks, have no say in it."""
        key = streams(self.seed, CHOICES, self.pilot)
        return streams(key, TOURNAMENT_ACTIONS, games) >> np.uint64(1) if self.shared_noise else None

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"rules": self.rules.to_dict(), "names": list(self.names)}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Plan":
        restored: dict[str, Any] = {"rules": Rules(**fields["rules"]), "names": tuple(fields["names"])}
        return cls(**fields | restored)


@functools.lru_cache(maxsize=4)
def seatings(entrants: int, players: int, versus: bool) -> np.ndarray:
    """Every distinct seating. With fewer entrants than seats, they repeat as evenly as they can.

    >>> seatings(2, 3, versus=True).tolist(), len(seatings(2, 4, versus=False)), len(seatings(5, 4, versus=False))
    ([[0, 1, 1], [1, 0, 1], [1, 1, 0]], 6, 120)
    """
    seats = range(players)
    if versus:
        if entrants < 2:
            raise ValueError("versus needs at least two entrants: one to test, and its opponents")
        tables: Any = [[0 if seat == own else rival for seat in seats] for rival in range(1, entrants) for own in seats]
    elif entrants >= players:
        if math.perm(entrants, players) > MAX_SEATINGS:
            raise ValueError(
                f"{entrants} entrants make {math.perm(entrants, players):,} seatings of each deal, over the limit of "
                f"{MAX_SEATINGS:,}: enter fewer, or use versus"
            )
        tables = list(itertools.permutations(range(entrants), players))
    else:
        every = itertools.product(range(entrants), repeat=players)
        tables = [table for table in every if np.ptp(np.bincount(table, minlength=entrants)) <= 1]
    array = np.array(tables, np.int64)
    array.flags.writeable = False
    return array


def check_precision(precision: Any, games: Any) -> None:
    if games is not None:
        raise InvalidValueError("precision sizes the run itself: give it or games, not both", "precision")
    if not isinstance(precision, float | np.floating) or not 0 < precision < 0.5:
        message = f"precision must be a share above 0 and below 0.5, such as 0.01, not {precision!r}"
        raise InvalidValueError(message, "precision")
