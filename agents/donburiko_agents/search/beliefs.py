"""`beliefs`: what a seat should think of the cards that it can't see."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.scripted.card_counting import READING, InfoState, read
from donburiko_agents.search.holdings import add_marginals
from donburiko_agents.search.posterior import Posterior, in_parts
from donburiko_env.cards import HIDDEN, KINDS
from donburiko_env.core.observation import OBSERVATION, as_observations
from donburiko_env.core.random_keys import WORLDS, as_seed, fractions, streams
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import check_fit
from donburiko_env.game import Game, fit_game
from donburiko_env.jit import Array, as_record, entry_point
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS, Rules


@dataclass(frozen=True, eq=False)
class Beliefs:
    """The exact posterior for each of n observations. Players are counted from the observer.

    Attributes:
        cards: (n, 4, 6, 9), each kind's probability at each place of the observation's `cards`. It is 1 for a card
            that the observer sees, and all are 0 where there is no card.
        hands: (n, 4, 9), the expected copies of each kind in each hand.
        explained: (n,), false where the model gives what was seen no probability. Cards are then counted instead.
    """

    cards: np.ndarray
    hands: np.ndarray
    explained: np.ndarray
    _rules: Rules = field(repr=False)
    _observations: np.ndarray = field(repr=False)
    _parts: list[tuple[slice, Posterior]] = field(repr=False)  # none for counting cards

    def sample(self, seed: int | None = 0) -> list[Game]:
        """A `Game` for each observation, drawn from the posterior. It can be played on to the end, from any round."""
        keys = streams(as_seed(seed), WORLDS, np.arange(len(self.cards)))
        orders: Any = [None] * len(keys)
        for some, part in self._parts:
            orders[some] = part.orders(fractions(keys[some])[:, None])[:, 0]
        return [
            fit_game(Game(self._rules), observation, keys[index : index + 1], orders[index])
            for index, observation in enumerate(self._observations)
        ]


def infer(rules: Rules, observations: Any, policy: Policy | None) -> Beliefs:
    """With every other player taken to play `policy`, or for None by counting cards."""
    observations = as_observations(observations).copy()
    check_fit(rules, observations)
    count = len(observations)
    cards = np.zeros((count, MAX_ROWS, MAX_ROW_LIMIT, KINDS))
    hands = np.zeros((count, MAX_PLAYERS, KINDS))
    _add_counts(new_states(rules), observations, policy is None, np.empty(1, READING), cards, hands)
    explained = np.ones(count, np.bool_)
    parts = []
    for some in [] if policy is None else in_parts(rules, observations):
        posterior = Posterior(rules, observations[some], policy)
        add_marginals(posterior.listing, cards[some], hands[some])
        explained[some] = posterior.explained
        parts.append((some, posterior))
    return Beliefs(cards, hands, explained, rules, observations, parts)


@entry_point
def _add_counts(
    states: Array, observations: Array, counting: bool, readings: Array, cards: Array, hands: Array
) -> None:
    """What the observer sees; and if `counting`, the rest by counting cards."""
    reading = readings[0]
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        read(InfoState(states[0]["rules"], observation, reading))
        unseen = reading["own"]["unseen"]
        total = unseen.sum()
        for kind in range(KINDS):
            prob = counting * unseen[kind] / max(total, 1)
            hands[index, 0, kind] = observation["hand"][kind]
            for player in range(1, MAX_PLAYERS):
                hands[index, player, kind] = prob * reading["cards_left"][player]
            for row in range(MAX_ROWS):
                for slot in range(MAX_ROW_LIMIT):
                    shown = observation["cards"][row, slot]
                    cards[index, row, slot, kind] = prob if shown == HIDDEN else shown == kind
