"""What the critic is shown beyond the observation. Nothing here reaches a policy's choice."""

import numpy as np

from donburiko_agents.reading import BEST_PAYOUT
from donburiko_agents.row_layout import layout
from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.compiler import entry_point
from donburiko_env.observation import FULL_STATE
from donburiko_env.primitives import as_record
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS
from donburiko_env.scoring import DONBURIKO, TALLY, tally_of

# Summed over the rows, so that their order has no say.
SECRETS = layout(
    hands=(MAX_PLAYERS - 1, KINDS),
    hidden=(KINDS,),
    hidden_payouts=(5,),  # rows with a card that we can't see, by what they really pay
    hidden_worth=(),
    finishers=(MAX_PLAYERS,),  # rows that each player could make a six of
    best=(2,),
)
NUM_SECRETS = SECRETS.itemsize // 4


def secrets_of(states: np.ndarray) -> np.ndarray:
    """(n, NUM_SECRETS) float32, from whole states that the engine gave."""
    rows = np.zeros((len(states), NUM_SECRETS), np.float32)
    _describe(states, rows)
    return rows


@entry_point
def _describe(states: np.ndarray, rows: np.ndarray) -> None:
    for index in range(len(states)):
        state, secrets = as_record(states[index], FULL_STATE), as_record(rows[index], SECRETS)
        for player in range(1, MAX_PLAYERS):
            for kind in range(KINDS):
                secrets["hands"][player - 1, kind] = state["hands"][player, kind] * (state["took"][player] == NONE)
        first = second = -1.0
        for row in range(MAX_ROWS):
            gone = state["cards"][row, 0] == NONE
            for player in range(MAX_PLAYERS):
                gone |= state["took"][player] == row
            if gone:
                continue
            tally, hidden = tally_of(state["true_cards"][row]), False
            for slot in range(MAX_ROW_LIMIT):
                if state["cards"][row, slot] == HIDDEN:
                    secrets["hidden"][state["true_cards"][row, slot]] += 1
                    hidden = True
            paid = int(BEST_PAYOUT[tally])
            worth = (paid + state["stakes"][row]) / 3
            if hidden:
                secrets["hidden_payouts"][(paid > -2) + (paid > 0) + (paid > 3) + (paid == DONBURIKO)] += 1
                secrets["hidden_worth"] += worth
            if state["cards"][row, 1] != NONE:
                first, second = max(first, worth), max(second, min(first, worth))
            for player in range(MAX_PLAYERS):
                finishes = False
                for kind in range(KINDS):
                    finishes |= state["hands"][player, kind] > 0 and BEST_PAYOUT[tally + TALLY[kind]] == DONBURIKO
                secrets["finishers"][player] += finishes and state["took"][player] == NONE
        secrets["best"][0], secrets["best"][1] = first, second
