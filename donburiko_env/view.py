"""The decoder: an observation as plain Python values, with players numbered as they really sit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_env.actions import ROW_NAMES
from donburiko_env.cards import HIDDEN, LABELS, NONE
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_HIGH, OBSERVATION_LOW, as_observations
from donburiko_env.core.state import DOWN, TOOK
from donburiko_env.core.turns import TURNS, read_turns
from donburiko_env.jit import Array, entry_point
from donburiko_env.rules import MAX_PLAYERS, MAX_ROWS

PHASES = ("turn", "fives", "over", "forfeited")
MOVES = ("up", "down", "take")


@dataclass(frozen=True)
class Card:
    label: str | None  # None if the observer can't see it
    player: int | None  # who played it; None for a row's starting card
    face_down: bool  # as it was played


@dataclass(frozen=True)
class Row:
    name: str
    cards: tuple[Card, ...]
    stakes: int
    taker: int | None
    fives: int | None


@dataclass(frozen=True)
class Turn:
    player: int
    move: str  # "up", "down" or "take"
    row: str
    card: str | None  # None for a take, or if the observer can't see it


@dataclass(frozen=True)
class View:
    seat: int
    round: int
    phase: str  # "turn", "fives", "over" or "forfeited"
    mover: int  # once the game has ended, whoever moved last
    last_round: bool
    bank: int
    points: tuple[int, ...]
    opening_points: tuple[int, ...]
    hand: tuple[str, ...]
    rows: tuple[Row, ...]
    turns: tuple[Turn, ...]


def decode(observation: Any) -> View:
    """Read one observation: the array, or the dict that the environment gives.

    >>> from donburiko_env import Game
    >>> game = Game("micro", decks=["1 2 3 4 5 -2 L"])
    >>> game.step("down 3 b")
    >>> view = decode(game.observation(1))
    >>> view.hand, view.points, view.rows[1].cards[1]
    (('4',), (3, 4), Card(label=None, player=0, face_down=True))
    """
    array = as_observations(observation["observation"] if isinstance(observation, dict) else observation, ndim=1)
    records = array.view(OBSERVATION)
    named = {name: records[name].tolist()[0] for name in OBSERVATION.names or ()}
    seat = named["seat"]
    players = MAX_PLAYERS - named["points"].count(NONE)
    if (array < OBSERVATION_LOW).any() or (array > OBSERVATION_HIGH).any() or not seat < players >= 2:
        raise ValueError("this is not an observation: a value is outside its field's range")

    def by_seat(name: str) -> tuple[int, ...]:
        return tuple(named[name][(player - seat) % players] for player in range(players))

    rows, turns = _read_table(records, named, players)
    return View(
        seat=seat,
        round=named["round"],
        phase=PHASES[named["phase"]],
        mover=(seat + named["mover"]) % players,
        last_round=bool(named["last_round"]),
        bank=named["bank"],
        points=by_seat("points"),
        opening_points=by_seat("opening_points"),
        hand=tuple(label for label, count in zip(LABELS, named["hand"], strict=True) for _ in range(count)),
        rows=rows,
        turns=turns,
    )


def _read_table(records: Array, named: dict[str, Any], players: int) -> tuple[tuple[Row, ...], tuple[Turn, ...]]:
    labels = [[None if kind == HIDDEN else LABELS[kind] for kind in row if kind != NONE] for row in named["cards"]]
    cards = [[Card(label, None, False) for label in row[:1]] for row in labels]
    logs = np.zeros(1, TURNS)
    if not _read_turns(records, players, logs) or logs["sizes"][0].tolist() != [max(len(row), 1) for row in labels]:
        raise ValueError("this is not an observation: its turns don't lead to its table")
    log = logs[0]
    seat = named["seat"]
    turns = []
    for offset, move, row, slot, _ in log["list"][: log["count"]].tolist():
        player = (seat + offset) % players
        label = None if move == TOOK else labels[row][slot]
        if move != TOOK:
            cards[row].append(Card(label, player, move == DOWN))
        turns.append(Turn(player, MOVES[move], ROW_NAMES[row], label))
    takers = {row: (seat + offset) % players for offset, row in enumerate(log["took"].tolist())}
    fives = [None if count == NONE else count for count in named["fives"]]
    rows = [
        Row(ROW_NAMES[row], tuple(cards[row]), named["stakes"][row], takers.get(row), fives[row])
        for row in range(MAX_ROWS)
        if cards[row]
    ]
    return tuple(rows), tuple(turns)


@entry_point
def _read_turns(observations: Array, players: int, logs: Array) -> bool:
    return read_turns(observations[0], players, logs[0])
