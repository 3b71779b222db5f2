"""Action: the victim's probability of taking the row, with the card hidden and with it shown."""

import numpy as np

from donburiko_env.actions import TAKE
from donburiko_experiments.bluffs.cards import HiddenCards
from donburiko_experiments.bluffs.lineup import Lineup


def measure_action(cards: HiddenCards, lineup: Lineup, victim: int) -> None:
    """Fill in the free choices of the agent in this place of the line-up, which must have probabilities."""
    table = cards.table
    victims = cards.games.seating[table["game"], table["victim"]]
    own = np.flatnonzero(table["free_choice"] & (victims == victim))
    if not len(own):
        return
    takes = np.arange(len(own)), TAKE + table["row"][own]
    if_hidden = lineup.ask(victim, cards.hidden, own)[takes]
    if_shown = lineup.ask(victim, cards.shown, own)[takes]
    table["taken_if_hidden"][own] = if_hidden
    table["taken_if_shown"][own] = if_shown
