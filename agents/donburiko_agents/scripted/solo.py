"""The last player left in a round builds one row to take, and plays their other cards off face up."""

import numpy as np

from donburiko_env.cards import KINDS
from donburiko_env.core.scoring import TALLY
from donburiko_env.jit import Array, Record, count_bits, kernel, record_type
from donburiko_env.rules import MAX_HAND, MAX_ROWS

# A plan adds the cards of `subset`, whose tally is `tally`, to `row`, and plays `spare` others elsewhere.
# `points` is all that it earns but the row's payout, which each agent estimates in its own way.
_PLAN = np.dtype([(name, "i2") for name in ("row", "subset", "tally", "spare", "points")])
SOLO = record_type(
    plans=(_PLAN, MAX_ROWS << MAX_HAND),
    tallies=("i2", 1 << MAX_HAND),
    hand=("i2", MAX_HAND),  # card by card: bit n of a subset stands for the nth
    cards="i2",
)


@kernel
def list_plans(rules: Record, hand: Array, sizes: Array, stakes: Array, solo: Record) -> int:
    """Every part of the hand on every row, where a row that is gone has size 0. Returns the number of plans."""
    row_limit = rules["row_limit"]
    show_reward = rules["show_reward"]
    cards = room = count = solo["tallies"][0] = 0
    for kind in range(KINDS):
        for _ in range(hand[kind]):
            solo["hand"][cards] = kind
            for subset in range(1 << cards):
                solo["tallies"][1 << cards | subset] = solo["tallies"][subset] + TALLY[kind]
            cards += 1
    solo["cards"] = cards
    for row in range(MAX_ROWS):
        room += row_limit - sizes[row] if sizes[row] else 0
    for row in range(MAX_ROWS):
        for subset in range(1 << cards if sizes[row] else 0):
            added = count_bits(subset)
            plan = solo["plans"][count]
            spare = min(cards - added, room - (row_limit - sizes[row]))
            plan["row"] = row
            plan["subset"] = subset
            plan["tally"] = solo["tallies"][subset]
            plan["spare"] = spare
            plan["points"] = (added + spare) * show_reward + stakes[row]
            count += 2 <= sizes[row] + added <= row_limit
    return count


@kernel
def starts_plan(plan: Record, card: int, row: int) -> bool:
    """Whether playing the hand's nth card on this row is a part of the plan."""
    return (row == plan["row"]) if plan["subset"] >> card & 1 else (row != plan["row"]) & (plan["spare"] > 0)
