"""What a row pays a taker who makes the best choice for its wild acorns, looked up by its tally.

The tables have an axis for each rule that `scoring.payout` reads. Only this file knows which rules those are.
"""

from typing import Any

import numpy as np

from donburiko_env.cards import KINDS
from donburiko_env.core.scoring import TALLIES, TALLY, payout, row_payout, row_total, wild_acorns
from donburiko_env.jit import Record, kernel
from donburiko_env.rules import MAX_TARGET

_TARGETS = range(MAX_TARGET + 1)


def _tabulate_payouts() -> np.ndarray:
    choices = [[row_total(tally, min(fives, wild_acorns(tally))) for fives in range(4)] for tally in range(TALLIES)]
    totals, places = np.unique(choices, return_inverse=True)
    payouts = np.array([[payout(total, target) for total in totals] for target in _TARGETS], np.int8)
    return np.ascontiguousarray(payouts[:, places.reshape(TALLIES, -1)].max(axis=2))


def _tabulate_finishers(payouts: np.ndarray) -> np.ndarray:
    donburikos = payouts == payouts.max(axis=-1, keepdims=True)
    bits = [np.roll(donburikos, -TALLY[kind], axis=-1) << kind for kind in range(KINDS)]
    return np.sum(bits, axis=0).astype(np.int16)


_PAYOUTS = _tabulate_payouts()
_FINISHERS = _tabulate_finishers(_PAYOUTS)
POSSIBLE_PAYOUTS = np.arange(_PAYOUTS.min(), _PAYOUTS.max() + 1)  # under any rules


@kernel
def best_payout(rules: Record, tally: Any) -> Any:
    """Called from Python, it also takes an array of tallies.

    >>> from donburiko_env import Rules
    >>> from donburiko_env.cards import kinds_of
    >>> from donburiko_env.core.state import rules_record
    >>> int(best_payout(rules_record(Rules()), TALLY[kinds_of("1/5 -1")].sum()))
    4
    """
    return _PAYOUTS[rules["target"], tally]


@kernel
def finishing_kinds(rules: Record, tally: int) -> int:
    """A bit for each kind of card that would make the row a Donburiko."""
    return _FINISHERS[rules["target"], tally]


@kernel
def best_fives(rules: Record, tally: int) -> int:
    """The fewest wild acorns that must count as 5 for the row to pay its best."""
    best = 0
    for fives in range(1, wild_acorns(tally) + 1):
        if row_payout(rules, tally, fives) > row_payout(rules, tally, best):
            best = fives
    return best
