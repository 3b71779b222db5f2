"""A batch of played games as arrays, and the positions that they went through."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donburiko_env.actions import WAIT
from donburiko_env.cards import MAX_CARDS, NONE
from donburiko_env.core import engine
from donburiko_env.core.decks import deal_next, deck_array
from donburiko_env.core.legal import is_legal
from donburiko_env.core.random_keys import DEALS, branch, streams
from donburiko_env.core.state import DEALING, new_states
from donburiko_env.jit import Array, copy_into, entry_point
from donburiko_env.records import GameRecord
from donburiko_env.rules import Rules


@dataclass(frozen=True)
class Games:
    rules: Rules
    numbers: np.ndarray  # (games,), by which results and errors know them
    seating: np.ndarray  # (games, players) places in the line-up
    seeds: np.ndarray  # (games,): a round that `decks` lacks is dealt as in `Game(rules, seed)`
    decks: np.ndarray  # (games, rounds, 16) kinds, from round 1
    openings: np.ndarray  # (games, 1 + players): the round in which each began, and its points then
    actions: np.ndarray  # (games, steps), filled up with WAIT
    drawn: np.ndarray  # the probability with which each action was drawn, or NaN

    @classmethod
    def from_seeds(
        cls, rules: Rules, numbers: np.ndarray, seating: np.ndarray, seeds: np.ndarray, actions: np.ndarray
    ) -> "Games":
        decks = np.empty((len(numbers), 0, MAX_CARDS), np.int8)
        openings = np.tile([1] + [rules.start_points] * rules.players, (len(numbers), 1))
        return cls(rules, numbers, seating, seeds, decks, openings, actions, np.full(actions.shape, np.nan))

    @classmethod
    def from_records(cls, records: Sequence[GameRecord], labels: Sequence[str] = (), first: int = 0) -> "Games":
        """For records with the same rules. A seat's place is that of its label in `labels`, or else the seat."""
        rules = records[0].rules
        decks = np.full((len(records), max(record.last_round for record in records), MAX_CARDS), NONE, np.int8)
        actions = np.full((len(records), max(len(record.actions) for record in records)), WAIT)
        drawn = np.full(actions.shape, np.nan)
        seating = np.tile(np.arange(rules.players), (len(records), 1))
        for game, record in enumerate(records):
            decks[game, record.round - 1 : record.last_round] = deck_array(rules, record.decks)
            actions[game, : len(record.actions)] = record.actions
            if record.probabilities and len(record.probabilities) == len(record.actions):
                drawn[game, : len(record.actions)] = record.probabilities
            if labels:
                seating[game] = [labels.index(label) for label in record.labels]
        usual = [rules.start_points] * rules.players
        openings = np.array([[record.round, *(record.points or usual)] for record in records])
        numbers = first + np.arange(len(records))
        return cls(rules, numbers, seating, np.zeros(len(records), np.int64), decks, openings, actions, drawn)

    @property
    def made(self) -> np.ndarray:
        return self.actions != WAIT

    def positions_before(self, wanted: np.ndarray) -> np.ndarray:
        """The engine's state before each move that is `wanted`, in the order of `np.nonzero(wanted)`."""
        found = new_states(self.rules, int(wanted.sum()))
        deals = streams(self.seeds, DEALS, 0), self.decks, self.openings
        actions = np.ascontiguousarray(self.actions, np.int64)
        game, step = _replay(new_states(self.rules), deals, actions, np.ascontiguousarray(wanted), found)
        if game != NONE:
            raise ValueError(f"action {step + 1} of game {self.numbers[game]} is illegal")
        return found


@entry_point
def _replay(states: Array, deals: tuple, actions: Array, wanted: Array, found: Array) -> tuple[int, int]:
    """Returns the game and the step of an illegal action, or NONE."""
    keys, decks, openings = deals
    state = states[0]
    count = 0
    for game in range(len(actions)):
        engine.begin(state, branch(keys[game], 0))
        state["round"] = openings[game, 0] - 1
        for player in range(state["rules"]["players"]):
            state["bank"] += state["points"][player] - openings[game, 1 + player]
            state["points"][player] = openings[game, 1 + player]
        for step in range(actions.shape[1]):
            if actions[game, step] == WAIT:
                continue
            if state["phase"] == DEALING:
                deal_next(state, decks[game])
            if not is_legal(state["legal"], actions[game, step]):
                return game, step
            if wanted[game, step]:
                copy_into(found[count : count + 1], states)
                count += 1
            engine.step(state, actions[game, step])
    return NONE, NONE
