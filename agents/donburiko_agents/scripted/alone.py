"""The last player left in a round: which cards to build a row with, and which to play off for their points."""

import numpy as np

from donburiko_agents.reading import appraise
from donburiko_agents.scripted.choice import NEVER
from donburiko_env.actions import PLACES, TAKE
from donburiko_env.cards import KINDS
from donburiko_env.compiler import Record, kernel
from donburiko_env.primitives import count_bits
from donburiko_env.rules import MAX_ROWS
from donburiko_env.scoring import TALLY


@kernel
def score_alone(
    rules: Record, observation: Record, reading: Record, weights: Record, outlook: Record, scores: np.ndarray
) -> None:
    """Try every part of the hand on every row, and score the moves that start the best plan."""
    cards = list_subsets(observation, outlook)
    room = 0
    for row in range(MAX_ROWS):
        room += rules["row_limit"] - reading["size"][row] if reading["size"][row] else 0
    best, best_row, best_subset, best_spare = NEVER, 0, 0, 0
    for row in range(MAX_ROWS):
        size, stakes = reading["size"][row], observation["stakes"][row]
        for subset in range(1 << cards if size else 0):
            added = count_bits(subset)
            if not 2 <= size + added <= rules["row_limit"]:
                continue
            spare = min(cards - added, room - (rules["row_limit"] - size))
            tally = reading["tally"][row] + outlook["subsets"][subset]
            paid, _ = appraise(
                reading["own"], tally, reading["hidden"][row], weights["suspicion"], reading["hidden_at"][row]
            )
            points = added + spare + stakes + paid
            if points > best:
                best, best_row, best_subset, best_spare = points, row, subset, spare
    if best_subset == 0 and best_spare == 0:
        scores[TAKE + best_row] = best
    for card in range(cards):
        for row in range(MAX_ROWS):
            builds = best_subset >> card & 1
            if (builds and row == best_row) or (not builds and row != best_row and best_spare):
                scores[outlook["hand"][card] * PLACES + 2 * row] = best


@kernel
def list_subsets(observation: Record, outlook: Record) -> int:
    """List the hand card by card, with the tally of each subset. Returns its size."""
    cards = outlook["subsets"][0] = 0
    for kind in range(KINDS):
        for _ in range(observation["hand"][kind]):
            outlook["hand"][cards] = kind
            for subset in range(1 << cards):
                outlook["subsets"][1 << cards | subset] = outlook["subsets"][subset] + TALLY[kind]
            cards += 1
    return cards
