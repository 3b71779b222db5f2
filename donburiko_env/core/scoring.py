"""What a row is worth, and what a card earns. The engine, the features and the agents all ask here."""

import numpy as np

from donburiko_env.cards import LOACH, WILD
from donburiko_env.jit import Array, Record, kernel

# A tally sums up a row in one number, with bits for its acorns, ponds, wild acorns and loaches.
# The tally of a row is the sum of its cards' tallies.
_POND, _WILD, _LOACH = 1 << 5, 1 << 8, 1 << 10
TALLY = np.array([1, 2, 3, 4, 5, _WILD, _POND, 2 * _POND, _LOACH, 0, 0], np.int16)  # HIDDEN and NONE add nothing
TALLIES = 3 * _LOACH
assert TALLY[WILD] == _WILD
assert TALLY[LOACH] == _LOACH


@kernel
def tally_of(cards: Array) -> int:
    tally = 0
    for slot in range(len(cards)):
        tally += int(TALLY[cards[slot]])
    return tally


@kernel
def wild_acorns(tally: int) -> int:
    return tally % _LOACH // _WILD


@kernel
def ponds(tally: int) -> int:
    """The sum of a row's ponds, without their sign."""
    return tally % _WILD // _POND


@kernel
def has_loach(tally: int) -> bool:
    return tally >= _LOACH


@kernel
def row_total(tally: int, fives: int) -> int:
    """The total of a row in which `fives` of the wild acorns count as 5."""
    acorns = tally % _POND + wild_acorns(tally) + 4 * fives
    return acorns + ponds(tally) if has_loach(tally) else acorns - ponds(tally)


@kernel
def payout(total: int, target: int) -> int:
    """What a row's total earns its taker; negative when the taker pays.

    >>> [payout(total, 6) for total in (-3, 0, 5, 6, 8)]
    [-3, 0, 5, 6, -2]
    """
    return total if total <= target else target - total


@kernel
def row_payout(rules: Record, tally: int, fives: int) -> int:
    return payout(row_total(tally, fives), int(rules["target"]))


@kernel
def is_donburiko(rules: Record, tally: int, fives: int) -> bool:
    return row_total(tally, fives) == int(rules["target"])


@kernel
def donburiko_payout(rules: Record) -> int:
    """The most that a row pays. No other row pays as much, so agents tell a Donburiko by it."""
    target = int(rules["target"])
    return payout(target, target)


@kernel
def payable(due: int, bank: int, points: int) -> int:
    """What changes hands when a payout is `due` to a player who has `points`. Either side pays only what it has."""
    return max(min(due, bank), -points)


@kernel
def show_earnings(rules: Record, bank: int) -> int:
    """What the bank pays for a card that is played face up."""
    return min(rules["show_reward"], bank)
