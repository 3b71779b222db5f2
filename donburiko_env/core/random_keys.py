"""Random numbers without a generator: each is a function of a key and a counter, so no order of calls matters."""

import hashlib
import secrets
from typing import Any

import numpy as np

from donburiko_env.jit import Array, entry_point, kernel
from donburiko_env.utils import whole_number

Key = Any  # a np.uint64

# Streams that branch from one seed, and never meet.
DEALS, ACTIONS, WORLDS, AGENTS, CHOICES, TRAINING, TOURNAMENT, PILOT, TOURNAMENT_ACTIONS, SEARCH = range(10)
ROUND_VALUES, RESPONSES, MEASURING = range(10, 13)


def as_seed(seed: int | None) -> int:
    """A user's seed as 64 bits. None draws one from the operating system."""
    if seed is None:
        return secrets.randbits(64)
    seed = whole_number("seed", seed, 0)
    if seed < 1 << 64:
        return seed
    return int.from_bytes(hashlib.sha256(hex(seed).encode()).digest()[:8], "little")


@kernel
def scramble(bits: Key) -> Key:
    """SplitMix64's output function. The ufuncs wrap silently in plain Python too, where `*` would warn."""
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return bits ^ (bits >> np.uint64(31))


@kernel
def branch(key: Key, counter: int) -> Key:
    """The `counter`th random 64 bits under `key`, which serve as a key in turn."""
    return scramble(np.add(key, np.multiply(np.uint64(counter + 1), np.uint64(0x9E3779B97F4A7C15))))


@kernel
def stream(seed: Key, purpose: int, game: int) -> Key:
    """The key for one purpose in one game of a batch."""
    return branch(branch(scramble(seed), purpose), game)


@kernel
def below(bits: Key, bound: int) -> int:
    """A number from 0 to `bound` - 1, uniform to one part in 2**48 / `bound`; `bound` is under 2**16."""
    return int(np.int64(((bits >> np.uint64(16)) * np.uint64(bound)) >> np.uint64(48)))


@kernel
def fraction(bits: Key) -> float:
    """A uniform number in [0, 1)."""
    return float(np.int64(bits >> np.uint64(11))) / (1 << 53)


@kernel
def shuffle(cards: Array, count: int, key: Key) -> None:
    """Shuffle the first `count` cards in place."""
    for last in range(count - 1, 0, -1):
        other = below(branch(key, last), last + 1)
        cards[last], cards[other] = cards[other], cards[last]


@entry_point
def _fill_streams(seeds: Array, purpose: int, games: Array, keys: Array) -> None:
    for index in range(len(keys)):
        keys[index] = stream(seeds[index], purpose, games[index])


def streams(seeds: Any, purpose: int, games: Any) -> np.ndarray:
    """`stream` for arrays of seeds and games, either of which may be one number."""
    seeds, games = np.broadcast_arrays(np.array(seeds, np.uint64, ndmin=1), np.array(games, np.int64, ndmin=1))
    keys = np.empty(len(seeds), np.uint64)
    _fill_streams(seeds.copy(), purpose, games.copy(), keys)
    return keys


def fractions(keys: np.ndarray) -> np.ndarray:
    """`fraction` for an array of keys."""
    return (keys >> np.uint64(11)) / (1 << 53)
