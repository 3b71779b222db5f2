"""Counting cards: what follows from one observation about each row, each player and the cards not seen."""

from typing import Any

import numpy as np

from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.core.scoring import TALLIES, TALLY, payout, row_total, wild_acorns
from donburiko_env.core.state import DOWN, TOOK
from donburiko_env.core.turns import TURNS, read_turns
from donburiko_env.core.worlds import count_unseen
from donburiko_env.jit import Record, kernel, record_type
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS, MAX_TARGET


def _best_payouts() -> np.ndarray:
    choices = [[row_total(tally, min(fives, wild_acorns(tally))) for fives in range(4)] for tally in range(TALLIES)]
    totals, places = np.unique(choices, return_inverse=True)
    payouts = np.array([[payout(total, target) for total in totals] for target in range(MAX_TARGET + 1)], np.int8)
    return np.ascontiguousarray(payouts[:, places.reshape(TALLIES, -1)].max(axis=2))


# BEST_PAYOUT[target, tally] is what a row pays when the taker makes the best choice for its wild acorns.
BEST_PAYOUT = _best_payouts()
# FINISHERS[target, tally] has a bit for each kind of card that would make the row a Donburiko.
FINISHERS: Any = np.sum(
    [(np.roll(BEST_PAYOUT, -TALLY[kind], 1) == np.c_[: MAX_TARGET + 1]) << kind for kind in range(KINDS)], 0, np.int16
)

_MOST_COMBINATIONS = 1 + 9 + 43 + 140 + 343 + 665  # the multisets of 0 to 5 cards in the full deck

# The combinations that 0, 1, 2... hidden cards could be, given the `unseen` ones. Worked out only as far as is asked.
COMBINATIONS = record_type(
    ways=("f8", _MOST_COMBINATIONS),
    tally=("i8", _MOST_COMBINATIONS),
    copies=("i4", _MOST_COMBINATIONS),  # two bits for each kind
    highest=("i1", _MOST_COMBINATIONS),  # kind
    starts=("i8", MAX_ROW_LIMIT + 1),
    depth="i8",
    target="i8",  # of the rules
    unseen=("i1", KINDS),
)

# Players are counted from the observer, as in the observation.
READING = record_type(
    size=("i8", MAX_ROWS),  # 0 for a row that is taken, or absent
    tally=("i8", MAX_ROWS),  # of the cards that the observer sees
    open_tally=("i8", MAX_ROWS),  # of the cards that everyone sees
    hidden=("i8", MAX_ROWS),  # cards that the observer can't see
    hidden_at=("i8", MAX_ROWS),  # `tally` as it was when the last of those was played
    hidden_by=("i8", (MAX_ROWS, MAX_PLAYERS)),
    cards_left=("i8", MAX_PLAYERS),
    turns=TURNS,
    own=COMBINATIONS,
    onlooker=COMBINATIONS,  # for one who sees no hand and no hidden card
)


@kernel
def read(rules: Record, observation: Record, reading: Record) -> None:
    """Fill `reading` from an observation that is known to fit the rules."""
    players = rules["players"]
    own = reading["own"]
    onlooker = reading["onlooker"]
    count_unseen(rules, observation, own["unseen"])
    for kind in range(KINDS):
        onlooker["unseen"][kind] = own["unseen"][kind] + observation["hand"][kind]
    own["depth"] = onlooker["depth"] = NONE
    own["target"] = onlooker["target"] = rules["target"]
    reading["hidden_by"][:] = 0
    for player in range(MAX_PLAYERS):
        reading["cards_left"][player] = rules["hand_size"] if player < players else 0
    for row in range(MAX_ROWS):
        reading["size"][row] = row < rules["rows"]
        reading["tally"][row] = reading["open_tally"][row] = TALLY[observation["cards"][row, 0]]
        reading["hidden"][row] = reading["hidden_at"][row] = 0
    turns = reading["turns"]
    read_turns(observation, players, turns)
    for index in range(turns["count"]):
        turn = turns["list"][index]
        player = turn["player"]
        row = turn["row"]
        kind = turn["kind"]
        if turn["move"] == TOOK:
            reading["size"][row] = 0
            continue
        reading["size"][row] += 1
        reading["cards_left"][player] -= 1
        reading["tally"][row] += TALLY[kind]
        if kind == HIDDEN:
            reading["hidden"][row] += 1
            reading["hidden_at"][row] = reading["tally"][row]
        if turn["move"] != DOWN:
            reading["open_tally"][row] += TALLY[kind]
        else:
            reading["hidden_by"][row, player] += 1
            if player == 0 and not is_taken(observation, row):
                onlooker["unseen"][kind] += 1


@kernel
def is_taken(observation: Record, row: int) -> bool:
    taken = False
    for player in range(MAX_PLAYERS):
        taken |= observation["took"][player] == row
    return taken


@kernel
def _span(combinations: Record, hidden: int) -> tuple[int, int]:
    """The span of `combinations` that lists each multiset of `hidden` unseen cards, with the ways to draw it."""
    if combinations["depth"] == NONE:
        combinations["ways"][0] = 1.0
        combinations["tally"][0] = combinations["highest"][0] = combinations["copies"][0] = 0
        combinations["starts"][0] = 0
        combinations["starts"][1] = 1
        combinations["depth"] = 0
    while combinations["depth"] < hidden:
        _add_a_card(combinations)
    return combinations["starts"][hidden], combinations["starts"][hidden + 1]


@kernel
def _add_a_card(combinations: Record) -> None:
    depth = combinations["depth"]
    end = combinations["starts"][depth + 1]
    for shorter in range(combinations["starts"][depth], combinations["starts"][depth + 1]):
        for kind in range(combinations["highest"][shorter], KINDS):
            used = combinations["copies"][shorter] >> 2 * kind & 3
            if used < combinations["unseen"][kind]:
                combinations["ways"][end] = (
                    combinations["ways"][shorter] * (combinations["unseen"][kind] - used) / (used + 1)
                )
                combinations["tally"][end] = combinations["tally"][shorter] + TALLY[kind]
                combinations["highest"][end] = kind
                combinations["copies"][end] = combinations["copies"][shorter] + (1 << 2 * kind)
                end += 1
    combinations["starts"][depth + 2] = end
    combinations["depth"] = depth + 1


@kernel
def expected_payout(combinations: Record, tally: int, hidden: int, least: int, most: int) -> float:
    """The mean of a row's payout, kept from `least` to `most`, with each unseen card equally likely."""
    first, stop = _span(combinations, hidden)
    payouts = BEST_PAYOUT[combinations["target"]]
    total = 0.0
    ways = 0.0
    for index in range(first, stop):
        total += combinations["ways"][index] * min(max(payouts[tally + combinations["tally"][index]], least), most)
        ways += combinations["ways"][index]
    return total / ways


@kernel
def appraise(combinations: Record, tally: int, hidden: int, suspicion: float, hidden_at: int) -> tuple[float, float]:
    """A row's mean payout and its probability of a Donburiko, given `hidden` unseen cards.

    Those that made a Donburiko of the tally `hidden_at`, onto which they were played, are `suspicion` times as likely.
    """
    target = combinations["target"]
    payouts = BEST_PAYOUT[target]
    if hidden == 0:
        return float(payouts[tally]), 1.0 if payouts[tally] == target else 0.0
    first, stop = _span(combinations, hidden)
    total = ways = sixes = 0.0
    for index in range(first, stop):
        paid = payouts[tally + combinations["tally"][index]]
        weight = combinations["ways"][index] * (
            suspicion if payouts[hidden_at + combinations["tally"][index]] == target else 1.0
        )
        total += weight * paid
        sixes += weight * (paid == target)
        ways += weight
    return total / ways, sixes / ways


@kernel
def appraise_shown(combinations: Record, tally: int, hidden: int, shown: int) -> tuple[float, float]:
    """`appraise` with no suspicion, once one unseen card of the kind `shown` is known not to be hidden."""
    target = combinations["target"]
    payouts = BEST_PAYOUT[target]
    first, stop = _span(combinations, hidden)
    total = ways = sixes = 0.0
    for index in range(first, stop):
        left = combinations["unseen"][shown] - (combinations["copies"][index] >> 2 * shown & 3)
        # A combination that leaves no copy to show has no weight, and its tally may lie beyond the table.
        paid = payouts[tally + combinations["tally"][index] * (left > 0)]
        weight = combinations["ways"][index] * left
        total = total + weight * paid
        sixes = sixes + weight * (paid == target)
        ways = ways + weight
    return total / ways, sixes / ways
