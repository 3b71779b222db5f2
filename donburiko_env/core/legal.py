"""The mover's legal actions, packed in one integer: the kinds in hand, the places open to them, and the calls.

Calls are the actions that play no card: taking a row, and choosing fives. Masks, checks and random draws all read this
one packing, so they can't disagree.
"""

import numpy as np

from donburiko_env.actions import NUM_ACTIONS, PLACES, TAKE, kind_played
from donburiko_env.cards import KINDS
from donburiko_env.core.random_keys import Key, below
from donburiko_env.jit import Array, as_record, copy_into, count_bits, kernel, record_type

_CALLS = NUM_ACTIONS - TAKE
_MASK = record_type(plays=("i1", (KINDS, PLACES)), calls=("i1", _CALLS))

_BITS = (np.arange(1 << KINDS)[:, None] >> np.arange(KINDS) & 1).astype(np.int8)
_BYTE_BITS = np.ascontiguousarray(_BITS[: 1 << PLACES, :PLACES])
_NTH_BIT = np.argsort(-_BITS, axis=1, kind="stable").astype(np.int8)
# The bits that must all be set for each action to be legal.
_NEEDS = np.array(
    [1 << kind_played(action) | 1 << KINDS + action % PLACES for action in range(TAKE)]
    + [1 << KINDS + PLACES + call for call in range(_CALLS)],
    np.int32,
)


@kernel
def pack(kinds: int, places: int, calls: int) -> int:
    """Zero only if there is no legal action."""
    plays = kinds | places << KINDS if (kinds != 0) & (places != 0) else 0
    return plays | calls << (KINDS + PLACES)


@kernel
def unpack(legal: int) -> tuple[int, int, int]:
    legal = int(legal)
    return legal & (1 << KINDS) - 1, legal >> KINDS & (1 << PLACES) - 1, legal >> (KINDS + PLACES)


@kernel
def is_legal(legal: int, action: int) -> bool:
    return 0 <= action < NUM_ACTIONS and legal & _NEEDS[action] == _NEEDS[action]


@kernel
def write_mask(legal: int, row: Array) -> None:
    kinds, places, calls = unpack(legal)
    mask = as_record(row, _MASK)
    for kind in range(KINDS):
        copy_into(mask["plays"][kind], _BYTE_BITS[places & -(kinds >> kind & 1)])
    copy_into(mask["calls"], _BYTE_BITS[calls, :_CALLS])


@kernel
def face_up_only(legal: int) -> int:
    return int(legal) & ~(0b10101010 << KINDS)


@kernel
def count_actions(legal: int) -> int:
    kinds, places, calls = unpack(legal)
    return count_bits(kinds) * count_bits(places) + count_bits(calls)


@kernel
def nth_action(legal: int, nth: int) -> int:
    """The legal actions in rising order, from 0 to below `count_actions`."""
    kinds, places, calls = unpack(legal)
    width = count_bits(places)
    plays = count_bits(kinds) * width
    # Both outcomes are worked out, because a branch on a random number is mispredicted.
    nth_kind, nth_place = divmod(np.uint32(nth), np.uint32(max(width, 1)))
    play = _NTH_BIT[kinds, nth_kind & 7] * PLACES + _NTH_BIT[places, nth_place]
    call = TAKE + _NTH_BIT[calls, (nth - plays) & 7]
    return int(play if nth < plays else call)


@kernel
def random_action(legal: int, bits: Key) -> int:
    """One of the legal actions, each equally likely. There must be one."""
    return nth_action(legal, below(bits, count_actions(legal)))


def masks_of(legal: np.ndarray) -> np.ndarray:
    """An int8 mask for each packing."""
    return ((legal[:, None] & _NEEDS) == _NEEDS).view(np.int8)
