"""In a small game most observations recur, and a policy need see each only once."""

import numpy as np

from donburiko_env.core.random_keys import Key, branch
from donburiko_env.jit import Array, entry_point, kernel

_MIX = np.random.default_rng(0).integers(2**31, size=256, dtype=np.int32)  # any would do, to hash rows this long


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For observations or states: where each different one first stands, and for every row which of those it is."""
    first = np.empty(len(rows), np.int64)
    which = np.empty(len(rows), np.int64)
    slots = np.full(2 << len(rows).bit_length(), -1, np.int32)
    found = _number(rows, slots, first, which)
    return first[:found], which


@entry_point
def _number(rows: Array, slots: Array, first: Array, which: Array) -> int:
    found = 0
    for index in range(len(rows)):
        row = rows[index]
        slot = 0
        for column in range(len(row)):
            slot += int(row[column]) * int(_MIX[column])
        slot &= len(slots) - 1
        while slots[slot] >= 0 and not are_equal(row, rows[first[slots[slot]]]):
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = found
            first[found] = index
            found += 1
        which[index] = slots[slot]
    return found


@kernel
def are_equal(one: Array, other: Array) -> bool:
    differences = 0
    for place in range(len(one)):
        differences += one[place] != other[place]
    return differences == 0


def keys_of_rows(rows: np.ndarray) -> np.ndarray:
    """A uint64 hash of each row."""
    keys = np.empty(len(rows), np.uint64)
    _hash(rows, keys)
    return keys


@entry_point
def _hash(rows: Array, keys: Array) -> None:
    for index in range(len(rows)):
        keys[index] = key_of_row(np.uint64(0), rows[index])


@kernel
def key_of_row(key: Key, row: Array) -> Key:
    for byte in row:
        key = branch(key, int(byte) + 1)
    return key
