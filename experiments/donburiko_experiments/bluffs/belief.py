"""Belief: how far a hidden card leaves an exact observer in the victim's seat from the truth about its row."""

import functools

import numpy as np

from donburiko_agents.arena.positions import observations_of
from donburiko_agents.base.oracle import sees_all_cards
from donburiko_agents.search.switch import Switch
from donburiko_env.actions import PLACES
from donburiko_env.cards import NONE
from donburiko_env.core.best_payouts import POSSIBLE_PAYOUTS, best_payout
from donburiko_env.core.scoring import TALLY
from donburiko_experiments.bluffs.cards import HiddenCards, interleaved
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.bluffs.payouts import payout_posteriors


def measure_belief(cards: HiddenCards, lineup: Lineup) -> None:
    """Fill in the cards whose victim faces only known policies. The victim's own policy is not needed.

    Each card must be followed by the blind hider's. Of that one, the observer knows that it was chosen blindly.
    """
    table = cards.table
    seating = cards.seating
    policies = lineup.policies()
    is_victim = np.arange(lineup.rules.players) == table["victim"][:, None]
    oracles = [place for place, agent in enumerate(lineup.agents) if sees_all_cards(agent)]
    fits = np.where(is_victim, ~np.isin(seating, oracles), np.isin(seating, list(policies)))
    known = fits.all(axis=1) & (table["victim"] != NONE) & ~table["blind"]
    for seats in np.unique(seating[known], axis=0):
        some = np.flatnonzero(known & (seating == seats).all(axis=1))
        victims = table["victim"][some]
        hiders = (table["seat"][some] - victims) % lineup.rules.players
        # Side by side, the two observations of a card share the model's work on the moves before it.
        observations = interleaved(
            observations_of(cards.before, some, victims), observations_of(cards.hidden, some, victims)
        )
        rows = table["row"][some].repeat(2)
        hiders = interleaved(hiders, np.full(len(some), NONE))
        legal = cards.before["legal"][some].repeat(2)
        model = Switch(policies, functools.partial(_agents_in, seats)).policy
        drawn, blind = payout_posteriors(lineup.rules, observations, model, rows, hiders, legal)
        explained = _fill_in(cards, some, drawn[0::2], drawn[1::2])
        _fill_in(cards, some[explained] + 1, drawn[0::2][explained], blind[0::2][explained])


def _agents_in(seats: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return seats[seen["seat"]]


def true_payouts(states: np.ndarray, indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    tallies = TALLY[states["cards"][indices, rows]].sum(axis=1)
    return best_payout(states["rules"][indices], tallies)


def _fill_in(cards: HiddenCards, some: np.ndarray, prior: np.ndarray, posterior: np.ndarray) -> np.ndarray:
    """Returns which of these cards the model explains."""
    table = cards.table
    kinds = table["action"][some] // PLACES
    given_card = posterior[np.arange(len(some)), kinds]
    # False for NaN too, and for a card so unlikely that rounding has lost it.
    explained = given_card.sum(axis=1) > 0
    some = some[explained]
    before = prior[explained].sum(axis=1)
    if_hidden = posterior[explained].sum(axis=1)
    if_shown = given_card[explained] / given_card[explained].sum(axis=1, keepdims=True)
    truth = true_payouts(cards.hidden, some, table["row"][some])
    distances = abs(POSSIBLE_PAYOUTS - truth[:, None])
    table["payout"][some] = truth
    table["expected_payout"][some] = (if_hidden * POSSIBLE_PAYOUTS).sum(axis=1)
    table["error_before"][some] = (before * distances).sum(axis=1)
    table["error_if_hidden"][some] = (if_hidden * distances).sum(axis=1)
    table["error_if_shown"][some] = (if_shown * distances).sum(axis=1)
    table["posterior_edge"][some] = ((if_shown - if_hidden) * POSSIBLE_PAYOUTS).sum(axis=1)
    return explained
