"""Counting cards: what follows from one observation about each row, each player and the cards not seen."""

import numpy as np

from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.compiler import Record, kernel
from donburiko_env.engine import next_player, starter
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS
from donburiko_env.scoring import DONBURIKO, TALLIES, TALLY, payout, row_total, wild_acorns
from donburiko_env.state import DOWN, MAX_TURNS, TOOK
from donburiko_env.worlds import count_unseen

# What a row pays, by its tally, when the taker makes the best choice for its wild acorns.
BEST_PAYOUT = np.array(
    [max(payout(row_total(tally, fives)) for fives in range(wild_acorns(tally) + 1)) for tally in range(TALLIES)],
    np.int8,
)

_MOST_GUESSES = 1 + 9 + 43 + 140 + 343 + 665  # the multisets of 0 to 5 cards in the full deck

# What 0, 1, 2... hidden cards could be, given the `unseen` ones. Worked out only as far as is asked.
GUESSES = np.dtype(
    [
        ("ways", "f8", (_MOST_GUESSES,)),
        ("tally", "i8", (_MOST_GUESSES,)),
        ("highest", "i1", (_MOST_GUESSES,)),  # the highest kind in the guess, and its copies
        ("copies", "i1", (_MOST_GUESSES,)),
        ("starts", "i8", (MAX_ROW_LIMIT + 1,)),
        ("depth", "i8"),
        ("unseen", "i1", (KINDS,)),
    ],
    align=True,
)

# Players are counted from the observer, as in the observation.
READING = np.dtype(
    [
        ("size", "i8", (MAX_ROWS,)),  # 0 for a row that is taken, or absent
        ("tally", "i8", (MAX_ROWS,)),  # of the cards that the observer sees
        ("open_tally", "i8", (MAX_ROWS,)),  # of the cards that everyone sees
        ("hidden", "i8", (MAX_ROWS,)),  # cards that the observer can't see
        ("hidden_at", "i8", (MAX_ROWS,)),  # `tally` as it was when the last of those was played
        ("hidden_by", "i8", (MAX_ROWS, MAX_PLAYERS)),
        ("cards_left", "i8", (MAX_PLAYERS,)),
        ("took", "i1", (MAX_PLAYERS,)),
        ("own", GUESSES),
        ("onlooker", GUESSES),  # for one who sees no hand and no hidden card
    ],
    align=True,
)


@kernel
def read(rules: Record, observation: Record, reading: Record) -> None:
    """Fill `reading` from an observation that is known to fit the rules."""
    players, own, onlooker = rules["players"], reading["own"], reading["onlooker"]
    count_unseen(rules, observation, own["unseen"])
    for kind in range(KINDS):
        onlooker["unseen"][kind] = own["unseen"][kind] + observation["hand"][kind]
    own["depth"] = onlooker["depth"] = NONE
    reading["hidden_by"][:] = 0
    reading["took"][:] = NONE
    for player in range(MAX_PLAYERS):
        reading["cards_left"][player] = rules["hand_size"] if player < players else 0
    for row in range(MAX_ROWS):
        reading["size"][row] = row < rules["rows"]
        reading["tally"][row] = reading["open_tally"][row] = TALLY[observation["cards"][row, 0]]
        reading["hidden"][row] = reading["hidden_at"][row] = 0
    player = (starter(observation["round"], players) - observation["seat"]) % players
    for turn in range(MAX_TURNS):
        if observation["turns"][turn] == NONE:
            break
        move, row = divmod(observation["turns"][turn], MAX_ROWS)
        if move == TOOK:
            reading["took"][player] = row
            reading["size"][row] = 0
        else:
            kind = observation["cards"][row, reading["size"][row]]
            reading["size"][row] += 1
            reading["cards_left"][player] -= 1
            reading["tally"][row] += TALLY[kind]
            if kind == HIDDEN:
                reading["hidden"][row] += 1
                reading["hidden_at"][row] = reading["tally"][row]
            if move != DOWN:
                reading["open_tally"][row] += TALLY[kind]
            else:
                reading["hidden_by"][row, player] += 1
                if player == 0 and not _is_taken(observation, row):
                    onlooker["unseen"][kind] += 1
        player = next_player(reading["took"], player, players)


@kernel
def _is_taken(observation: Record, row: int) -> bool:
    taken = False
    for player in range(MAX_PLAYERS):
        taken |= observation["took"][player] == row
    return taken


@kernel
def guesses_for(guesses: Record, hidden: int) -> tuple[int, int]:
    """The span of `guesses` that lists each multiset of `hidden` unseen cards, with the ways to draw it."""
    if guesses["depth"] == NONE:
        guesses["ways"][0] = 1.0
        guesses["tally"][0] = guesses["highest"][0] = guesses["copies"][0] = 0
        guesses["starts"][0], guesses["starts"][1], guesses["depth"] = 0, 1, 0
    while guesses["depth"] < hidden:
        _guess_one_more(guesses)
    return guesses["starts"][hidden], guesses["starts"][hidden + 1]


@kernel
def recount(guesses: Record, kind: int, change: int) -> None:
    """Change how many of a kind are unseen, as when one is shown."""
    guesses["unseen"][kind] += change
    guesses["depth"] = NONE


@kernel
def _guess_one_more(guesses: Record) -> None:
    depth = guesses["depth"]
    end = guesses["starts"][depth + 1]
    for shorter in range(guesses["starts"][depth], guesses["starts"][depth + 1]):
        for kind in range(guesses["highest"][shorter], KINDS):
            used = guesses["copies"][shorter] if kind == guesses["highest"][shorter] else 0
            if used < guesses["unseen"][kind]:
                guesses["ways"][end] = guesses["ways"][shorter] * (guesses["unseen"][kind] - used) / (used + 1)
                guesses["tally"][end] = guesses["tally"][shorter] + TALLY[kind]
                guesses["highest"][end], guesses["copies"][end] = kind, used + 1
                end += 1
    guesses["starts"][depth + 2] = end
    guesses["depth"] = depth + 1


@kernel
def expected_payout(guesses: Record, tally: int, hidden: int, least: int, most: int) -> float:
    """The mean of a row's payout, kept from `least` to `most`, with each unseen card equally likely."""
    first, stop = guesses_for(guesses, hidden)
    total = ways = 0.0
    for guess in range(first, stop):
        total += guesses["ways"][guess] * min(max(BEST_PAYOUT[tally + guesses["tally"][guess]], least), most)
        ways += guesses["ways"][guess]
    return total / ways


@kernel
def appraise(guesses: Record, tally: int, hidden: int, suspicion: float, hidden_at: int) -> tuple[float, float]:
    """A row's mean payout and its chance of a Donburiko, given `hidden` unseen cards.

    Those that made a Donburiko of the tally `hidden_at`, onto which they were played, are `suspicion` times as likely.
    """
    if hidden == 0:
        return float(BEST_PAYOUT[tally]), 1.0 if BEST_PAYOUT[tally] == DONBURIKO else 0.0
    first, stop = guesses_for(guesses, hidden)
    total = ways = sixes = 0.0
    for guess in range(first, stop):
        paid = BEST_PAYOUT[tally + guesses["tally"][guess]]
        weight = guesses["ways"][guess] * (
            suspicion if BEST_PAYOUT[hidden_at + guesses["tally"][guess]] == DONBURIKO else 1.0
        )
        total += weight * paid
        sixes += weight * (paid == DONBURIKO)
        ways += weight
    return total / ways, sixes / ways
