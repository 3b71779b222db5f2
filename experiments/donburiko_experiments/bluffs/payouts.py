"""The exact posterior over what a row pays. It needs the hidden cards jointly, which `beliefs` doesn't give."""

from typing import Any

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.search.holdings import Scratch, combine
from donburiko_agents.search.posterior import Posterior, in_parts
from donburiko_env.cards import HIDDEN, KINDS, NONE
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
        _PayoutPosterior(rules, observations[some], model).add_payouts(questions[some], found[some])
    return (found / found.sum(axis=(2, 3), keepdims=True)).swapaxes(0, 1)


class _PayoutPosterior(Posterior):
    def add_payouts(self, questions: np.ndarray, found: np.ndarray) -> None:
        _add_payouts(self._unknowns, self._holdings, self._scratch(), new_states(self.rules), questions, found)
        found[~self.explained] = np.nan


@entry_point
def _add_payouts(
    unknowns: Array, holdings: Array, scratch: Scratch, states: Array, questions: Array, found: Array
) -> None:
    """Each joint is a set of cards for each other player. Within it, every choice of the hidden ones is a world."""
    sums, shares, joints, chosen, _ = scratch
    rules = states[0]["rules"]
    for index in range(len(unknowns)):
        below = 0.0
        for joint in joints[: combine(unknowns[index : index + 1], holdings, sums, shares, joints)]:
            one, two, three = joint["firsts"]
            scale = (joint["cumulative"] - below) / (sums[one] * sums[two] * sums[three])
            below = joint["cumulative"]
            for first in range(one, one + holdings[one]["alike"]):
                for second in range(two, two + holdings[two]["alike"]):
                    for third in range(three, three + holdings[three]["alike"]):
                        chosen[0] = first
                        chosen[1] = second
                        chosen[2] = third
                        weight = holdings[first]["weight"] * holdings[second]["weight"] * holdings[third]["weight"]
                        if weight > 0:
                            world = holdings, chosen, scratch.used
                            _add_world(unknowns[index], world, weight * scale, rules, questions[index], found[index])


@kernel
def _add_world(unknown: Record, world: tuple, weight: float, rules: Record, question: Record, found: Array) -> None:
    holdings, chosen, used = world
    tally = question["tally"]
    last = 0
    used[:] = 0
    for turn in unknown["turns"]["list"][: unknown["turns"]["count"]]:
        if turn["kind"] == HIDDEN:
            other = turn["player"] - 1
            if turn["row"] == question["row"]:
                last = int(holdings[chosen[other]]["kinds"][used[other]])
                tally += TALLY[last]
            used[other] += 1
    if question["hider"] == NONE:
        for way in range(2):
            found[way, last, best_payout(rules, tally) - _LEAST] += weight
        return
    other = question["hider"] - 1
    hand = holdings[chosen[other]]["kinds"][used[other] : unknown["size"][other]]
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
