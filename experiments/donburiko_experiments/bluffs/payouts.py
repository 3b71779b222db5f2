"""The exact posterior over what a row pays. It needs the hidden cards jointly, which `beliefs` doesn't give."""

from typing import Any

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.search.holdings import Listing, combine
from donburiko_agents.search.posterior import Posterior, in_parts
from donburiko_env.cards import KINDS, NONE
from donburiko_env.core.best_payouts import POSSIBLE_PAYOUTS, best_payout
from donburiko_env.core.legal import count_actions, pack, unpack
from donburiko_env.core.observation import fields
from donburiko_env.core.scoring import TALLY
from donburiko_env.core.state import new_states
from donburiko_env.jit import Array, Record, entry_point, kernel, record_type
from donburiko_env.rules import Rules

_LEAST = int(POSSIBLE_PAYOUTS[0])
# `hider` is counted from the observer, `legal` is that player's packing, and `tally` is of the row's open cards.
_QUESTION = record_type(row="i8", hider="i8", legal="i8", tally="i8")


def payout_posteriors(
    rules: Rules, observations: np.ndarray, model: Policy, rows: Any, hiders: Any = NONE, legal: Any = 0
) -> np.ndarray:
    """(2, n, 9, POSSIBLE_PAYOUTS): the joint probability of the kind of a row's last hidden card, and of its payout.

    Where `hiders` is not NONE, that player, with the packed moves `legal`, is supposed to hide one more card on the
    row. In the first array it is drawn from their hand, and in the second it is chosen as `random` would. A row with
    no hidden card has all its probability under kind 0. An observation that the model gives no probability gets NaN.
    """
    found = np.zeros((len(observations), 2, KINDS, len(POSSIBLE_PAYOUTS)))
    questions = np.zeros(len(observations), _QUESTION)
    questions["row"] = rows
    questions["hider"] = hiders
    questions["legal"] = legal
    questions["tally"] = TALLY[fields(observations)["cards"][np.arange(len(observations)), rows]].sum(axis=1)
    for some in in_parts(rules, observations):
        posterior = Posterior(rules, observations[some], model)
        _add_payouts(posterior.listing, posterior.room_for_joints(), new_states(rules), questions[some], found[some])
        found[some][~posterior.explained] = np.nan
    return (found / found.sum(axis=(2, 3), keepdims=True)).swapaxes(0, 1)


@entry_point
def _add_payouts(listing: Listing, joints: Array, states: Array, questions: Array, found: Array) -> None:
    """Each joint is a set of cards for each other player. Within it, every choice of the hidden ones is a world."""
    unknowns, sets, holdings = listing
    rules = states[0]["rules"]
    for index in range(len(unknowns)):
        below = 0.0
        for joint in joints[: combine(unknowns[index], sets, joints)]:
            one, two, three = sets[joint["sets"][0]], sets[joint["sets"][1]], sets[joint["sets"][2]]
            scale = (joint["cumulative"] - below) / (one["weight"] * two["weight"] * three["weight"])
            below = joint["cumulative"]
            for first in range(one["first"], one["stop"]):
                for second in range(two["first"], two["stop"]):
                    for third in range(three["first"], three["stop"]):
                        weight = holdings[first]["weight"] * holdings[second]["weight"] * holdings[third]["weight"]
                        if weight > 0:
                            world = holdings[first]["kinds"], holdings[second]["kinds"], holdings[third]["kinds"]
                            _add_world(unknowns[index], world, weight * scale, rules, questions[index], found[index])


@kernel
def _add_world(unknown: Record, world: tuple, weight: float, rules: Record, question: Record, found: Array) -> None:
    """`world` has the kinds in each other player's holding."""
    tally = question["tally"]
    last = 0
    for place in unknown["face_down"][: unknown["face_down_count"]]:
        if place["row"] == question["row"]:
            last = int(world[place["other"]][place["card"]])
            tally += TALLY[last]
    if question["hider"] == NONE:
        for way in range(2):
            found[way, last, best_payout(rules, tally) - _LEAST] += weight
        return
    other = question["hider"] - 1
    hand = world[other][unknown["hidden"][other] : unknown["size"][other]]
    kinds = 0
    for kind in hand:
        kinds |= 1 << int(kind)
    _, places, calls = unpack(question["legal"])
    moves = count_actions(pack(kinds, places, calls))
    for kind in hand:
        payout = best_payout(rules, tally + TALLY[kind]) - _LEAST
        found[0, kind, payout] += weight / len(hand)
        if kinds >> kind & 1:  # a second copy gives `random` no second move
            found[1, kind, payout] += weight / moves
            kinds ^= 1 << int(kind)
