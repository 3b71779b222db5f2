"""Every figure of a hidden card again, from `Game` and whole decks alone. It shares no code with the package's own."""

import functools
import itertools
from collections import defaultdict

import numpy as np

from donburiko_env import Game
from donburiko_env.cards import LABELS


def payout(labels, target):
    numbers = [int(label) for label in labels if label not in ("L", "1/5")]
    base = sum(map(abs, numbers)) if "L" in labels else sum(numbers)
    wilds = labels.count("1/5")
    totals = [base + wilds + 4 * fives for fives in range(wilds + 1)]
    return max(total if total <= target else target - total for total in totals)


def row_labels(game, row):
    return [LABELS[kind] for kind in game._state["cards"][row] if kind >= 0]


class Tree:
    """The whole tree of rules with one round, with an agent in each seat."""

    def __init__(self, rules, agents):
        self.rules = rules
        self.agents = agents
        self.hidings = []  # each position, the card hidden there, and the probability of the two together
        self.reached = defaultdict(list)  # by observation: the positions that give it, with their probabilities
        self._policy = functools.cache(self._policy)
        dealt = rules.rows + rules.players * rules.hand_size
        deals = defaultdict(list)
        for deck in set(itertools.permutations(rules.deck)):
            hands = [
                sorted(deck[start : start + rules.hand_size]) for start in range(rules.rows, dealt, rules.hand_size)
            ]
            deals[str((deck[: rules.rows], hands))].append(deck)
        total = sum(map(len, deals.values()))
        for _, decks in sorted(deals.items()):
            self._walk(Game(rules, decks=[min(decks)]), len(decks) / total)

    def policy(self, game):
        seen = game.observe(game.current_player)
        return self._policy(game.current_player, seen["observation"].tobytes(), seen["action_mask"].tobytes())

    def _policy(self, seat, observation, mask):
        return self.agents[seat].policy(*(np.frombuffer(one, np.int8)[None] for one in (observation, mask)))[0]

    def _walk(self, game, probability):
        if game.is_over:
            return
        for seat in range(self.rules.players):
            self.reached[game.observation(seat).tobytes()].append((game, probability))
        policy = self.policy(game)
        for action in np.flatnonzero(policy).tolist():
            if action < 72 and action % 2:
                self.hidings.append((game, action, probability * policy[action]))
            self._walk(self.after(game, action), probability * policy[action])

    @staticmethod
    def after(game, action):
        game = game.clone()
        game.step(action)
        return game

    def value(self, game, seat, reward):
        if not game.is_over:
            policy = self.policy(game)
            return sum(
                policy[move] * self.value(self.after(game, move), seat, reward) for move in np.flatnonzero(policy)
            )
        if reward == "win":
            return (seat in game.winners) / len(game.winners)
        return game.points[seat] - (sum(game.points) - game.points[seat]) / (self.rules.players - 1)

    def worth(self, game, action, reward):
        hidden, shown = (
            self.value(self.after(game, move), game.current_player, reward) for move in (action, action - 1)
        )
        return hidden - shown

    def figures(self, game, action):
        """Of action and belief. A figure that the card doesn't have is left out."""
        hidden = self.after(game, action)
        shown = self.after(game, action - 1)
        row = action % 8 // 2
        hider = game.current_player
        victim = hidden.current_player
        if victim == hider:
            return {}
        found = {}
        if all(len(one.legal_actions()) > 1 for one in (hidden, shown)):
            found["taken_if_hidden"] = self.policy(hidden)[72 + row]
            found["taken_if_shown"] = self.policy(shown)[72 + row]
        truth = row_labels(hidden, row)
        posterior = [
            (row_labels(one, row), chance) for one, chance in self.reached[hidden.observation(victim).tobytes()]
        ]
        given_card = [(labels, chance) for labels, chance in posterior if labels[-1] == truth[-1]]
        prior = [
            ([*row_labels(one, row), LABELS[kind]], chance * copies)
            for one, chance in self.reached[game.observation(victim).tobytes()]
            for kind, copies in enumerate(one._state["hands"][hider].tolist())
            if copies
        ]
        found["payout"] = payout(truth, self.rules.target)
        expected = {}
        for key, worlds in (("error_before", prior), ("error_if_hidden", posterior), ("error_if_shown", given_card)):
            payouts = np.array([payout(labels, self.rules.target) for labels, _ in worlds])
            chances = [chance for _, chance in worlds]
            found[key] = np.average(abs(payouts - found["payout"]), weights=chances)
            expected[key] = np.average(payouts, weights=chances)
        found["expected_payout"] = expected["error_if_hidden"]
        found["posterior_edge"] = expected["error_if_shown"] - expected["error_if_hidden"]
        return found
