"""Privileged features: what the critic is shown beyond the observation. Nothing here reaches a policy's choice."""

import numpy as np

from donburiko_agents.networks.row_layout import layout
from donburiko_agents.scripted.card_counting import is_taken
from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.core.best_payouts import best_payout, finishing_kinds
from donburiko_env.core.observation import FULL_STATE
from donburiko_env.core.scoring import donburiko_payout, tally_of
from donburiko_env.core.state import new_states
from donburiko_env.jit import Array, as_record, entry_point
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS, Rules

# Summed over the rows, so that their order has no say.
PRIVILEGED = layout(
    hands=(MAX_PLAYERS - 1, KINDS),
    hidden=(KINDS,),
    hidden_payouts=(5,),  # rows with a card that we can't see, by what they really pay
    hidden_value=(),
    finishers=(MAX_PLAYERS,),  # rows that each player could make a Donburiko of
    best=(2,),
)
NUM_PRIVILEGED = PRIVILEGED.itemsize // 4


def privileged_features(rules: Rules, states: np.ndarray) -> np.ndarray:
    """(n, NUM_PRIVILEGED) float32, from whole states that the engine gave."""
    rows = np.zeros((len(states), NUM_PRIVILEGED), np.float32)
    _describe(new_states(rules), states, rows)
    return rows


@entry_point
def _describe(blanks: Array, states: Array, rows: Array) -> None:
    rules = blanks[0]["rules"]
    most = donburiko_payout(rules)
    for index in range(len(states)):
        state = as_record(states[index], FULL_STATE)
        features = as_record(rows[index], PRIVILEGED)
        for player in range(1, MAX_PLAYERS):
            for kind in range(KINDS):
                features["hands"][player - 1, kind] = state["hands"][player, kind] * (state["took"][player] == NONE)
        first = second = -1.0
        for row in range(MAX_ROWS):
            if state["cards"][row, 0] == NONE or is_taken(state, row):
                continue
            tally = tally_of(state["true_cards"][row])
            hidden = False
            for slot in range(MAX_ROW_LIMIT):
                if state["cards"][row, slot] == HIDDEN:
                    features["hidden"][state["true_cards"][row, slot]] += 1
                    hidden = True
            paid = int(best_payout(rules, tally))
            value = (paid + state["stakes"][row]) / 3
            if hidden:
                features["hidden_payouts"][(paid > -2) + (paid > 0) + (2 * paid > most) + (paid == most)] += 1
                features["hidden_value"] += value
            if state["cards"][row, 1] != NONE:
                second = max(second, min(first, value))
                first = max(first, value)
            for player in range(MAX_PLAYERS):
                finishes = False
                for kind in range(KINDS):
                    finishes |= state["hands"][player, kind] > 0 and finishing_kinds(rules, tally) >> kind & 1 == 1
                features["finishers"][player] += finishes and state["took"][player] == NONE
        features["best"][0] = first
        features["best"][1] = second
