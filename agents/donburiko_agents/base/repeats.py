"""In a small game most observations recur, and a policy need see each only once."""

import numpy as np

from donburiko_env.core.random_keys import branch
from donburiko_env.jit import Array, entry_point

_MIX = np.random.default_rng(0).integers(2**31, size=256, dtype=np.int32)  # any would do, to hash rows this long


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For observations or states: where each different one first stands, and for every row which of those it is."""
    first = np.empty(len(rows), np.int64)
    which = np.empty(len(rows), np.int64)
    return first[: _number(rows, np.full(2 << len(rows).bit_length(), -1, np.int32), first, which)], which


def draw_from(probs: np.ndarray, which: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """An action for each of `which`, from that row of `probs`."""
    actions = np.empty(len(which), np.int64)
    _draw(probs.cumsum(axis=1, dtype=np.float64), which, uniforms, actions)
    return actions


@entry_point
def _number(rows: Array, slots: Array, first: Array, which: Array) -> int:
    found = 0
    for index in range(len(rows)):
        row = rows[index]
        slot = 0
        for column in range(len(row)):
            slot += int(row[column]) * int(_MIX[column])
        slot &= len(slots) - 1
        while slots[slot] >= 0:
            earlier = rows[first[slots[slot]]]
            differences = 0
            for column in range(len(row)):
                differences += row[column] != earlier[column]
            if not differences:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = found
            first[found] = index
            found += 1
        which[index] = slots[slot]
    return found


@entry_point
def _draw(sums: Array, which: Array, uniforms: Array, actions: Array) -> None:
    for index in range(len(which)):
        row = sums[which[index]]
        actions[index] = np.searchsorted(row, (1 - uniforms[index]) * row[-1])


def keys_of_rows(rows: np.ndarray) -> np.ndarray:
    """A uint64 hash of each row."""
    keys = np.empty(len(rows), np.uint64)
    _hash(rows, keys)
    return keys


@entry_point
def _hash(rows: Array, keys: Array) -> None:
    for index in range(len(rows)):
        key = np.uint64(0)
        for byte in rows[index]:
            key = branch(key, int(byte) + 1)
        keys[index] = key
