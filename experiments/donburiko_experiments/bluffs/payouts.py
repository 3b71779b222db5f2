"""The exact posterior over what a row pays. It needs the hidden cards jointly, which `beliefs` doesn't give."""

from collections.abc import Mapping, Sequence

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.scripted.card_counting import BEST_PAYOUT
from donburiko_agents.search.holdings import JOINT, OTHERS, combine
from donburiko_agents.search.posterior import Posterior, in_parts
from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.core.observation import fields
from donburiko_env.core.scoring import TALLY
from donburiko_env.jit import Array, Record, entry_point, kernel
from donburiko_env.rules import Rules

_LEAST = int(BEST_PAYOUT.min())
PAYOUTS = np.arange(_LEAST, BEST_PAYOUT.max() + 1)


def payout_posteriors(
    rules: Rules, observations: np.ndarray, model: Policy, rows: np.ndarray, adders: np.ndarray
) -> np.ndarray:
    """(n, 9, PAYOUTS): the joint probability of the kind of a row's last hidden card, and of the row's payout.

    Where `adders` is not NONE, that player, counted from the observer, is supposed to hide one more card on the row,
    drawn at random from their hand. A row with no hidden card has all its probability under kind 0. An observation
    that the model gives no probability gets NaN.
    """
    found = np.zeros((len(observations), KINDS, len(PAYOUTS)))
    seen = TALLY[fields(observations)["cards"][np.arange(len(rows)), rows]].sum(axis=1)
    questions = np.stack([rows, adders, seen], axis=1).astype(np.int64)
    for some in in_parts(rules, observations):
        _PayoutPosterior(rules, observations[some], model).add_payouts(questions[some], found[some])
    return found / found.sum(axis=(1, 2), keepdims=True)


def model_by_seat(policies: Mapping[int, Policy], seating: Sequence[int]) -> Policy:
    """One policy that plays each seat as its own agent does. A seat that is never asked needs no policy."""

    def model(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        agents = np.asarray(seating)[fields(observations)["seat"]]
        probabilities = np.empty(masks.shape)
        for agent in np.unique(agents).tolist():
            own = agents == agent
            probabilities[own] = policies[agent](observations[own], masks[own])
        return probabilities

    return model


class _PayoutPosterior(Posterior):
    def add_payouts(self, questions: np.ndarray, found: np.ndarray) -> None:
        scratch = self._sums, self._shares, np.empty(self._most_joints, JOINT), *np.zeros((2, OTHERS), np.int64)
        _add_payouts(self._unknowns, self._holdings, scratch, BEST_PAYOUT[self.rules.target], questions, found)
        found[~self.explained] = np.nan


@entry_point
def _add_payouts(
    unknowns: Array, holdings: Array, scratch: tuple, payouts: Array, questions: Array, found: Array
) -> None:
    """Each joint is a set of cards for each other player. Within it, every choice of the hidden ones is a world."""
    sums, shares, joints, chosen, used = scratch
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
                            world = holdings, chosen, used
                            _add_world(unknowns[index], world, weight * scale, payouts, questions[index], found[index])


@kernel
def _add_world(unknown: Record, world: tuple, weight: float, payouts: Array, question: Array, found: Array) -> None:
    holdings, chosen, used = world
    row, adder, tally = question
    last = 0
    used[:] = 0
    for turn in unknown["turns"]["list"][: unknown["turns"]["count"]]:
        if turn["kind"] == HIDDEN:
            other = turn["player"] - 1
            if turn["row"] == row:
                last = int(holdings[chosen[other]]["kinds"][used[other]])
                tally += TALLY[last]
            used[other] += 1
    if adder == NONE:
        found[last, payouts[tally] - _LEAST] += weight
        return
    hand = holdings[chosen[adder - 1]]["kinds"][used[adder - 1] : unknown["size"][adder - 1]]
    for kind in hand:
        found[kind, payouts[tally + TALLY[kind]] - _LEAST] += weight / len(hand)
