"""A 64-bit key for each information set. Stored policies depend on it, so it must never change."""

import numpy as np

from donburiko_env.cards import NONE
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE
from donburiko_env.core.random_keys import Key, scramble
from donburiko_env.core.state import MAX_TURNS
from donburiko_env.jit import Array, as_record, copy_into, entry_point, kernel
from donburiko_env.rules import MAX_PLAYERS, MAX_ROWS

_WORDS = np.dtype([("words", "<u8", (OBSERVATION_SIZE // 8,)), ("tail", "u1", (OBSERVATION_SIZE % 8,))])


@kernel
def key_of(observation: Array) -> Key:
    parts = as_record(observation, _WORDS)
    key = np.uint64(1)
    for byte in range(OBSERVATION_SIZE % 8):
        key = key << np.uint64(8) | np.uint64(parts["tail"][byte])
    for word in range(OBSERVATION_SIZE // 8):
        key = scramble(key) ^ parts["words"][word]
    return scramble(key)


def keys_of(observations: np.ndarray) -> np.ndarray:
    keys = np.empty(len(observations), np.uint64)
    _write_keys(observations, keys)
    return keys


@entry_point
def _write_keys(observations: Array, keys: Array) -> None:
    for row in range(len(keys)):
        keys[row] = key_of(observations[row])


@kernel
def sort_rows(row: Array, rows: int, sorted_row: Array, places: Array) -> None:
    """The same observation with its rows in rising order of starting card. Row `r` goes to `places[r]`."""
    copy_into(sorted_row, row)
    old, new = as_record(row, OBSERVATION), as_record(sorted_row, OBSERVATION)
    for this in range(rows):
        place = 0
        for other in range(rows):
            place += (old["cards"][other, 0], other) < (old["cards"][this, 0], this)
        places[this] = place
        copy_into(new["cards"][place], old["cards"][this])
        new["stakes"][place], new["fives"][place] = old["stakes"][this], old["fives"][this]
    for player in range(MAX_PLAYERS):
        if old["took"][player] != NONE:
            new["took"][player] = places[old["took"][player]]
    for turn in range(MAX_TURNS):
        if old["turns"][turn] != NONE:
            move, this = divmod(old["turns"][turn], MAX_ROWS)
            new["turns"][turn] = move * MAX_ROWS + places[this]
