"""A public state of a one-round game as a linear program in sequence form. It uses `Game`, and none of the solver."""

import itertools
from collections import Counter, defaultdict

import numpy as np
from scipy.optimize import linprog

from donburiko_env import Game
from donburiko_env.public import public_observations


def worlds(rules, observation, policy):
    """Each game that looks like this one to an onlooker, with its probability if both seats play `policy`."""
    example = Game.sample(rules, observation)
    public = public_observations(rules, observation)
    rows = example.decks[0][: rules.rows]
    rest = list((Counter(rules.deck) - Counter(rows)).elements())
    size = rules.hand_size
    hands = Counter(
        (*sorted(order[:size]), *sorted(order[size : 2 * size]), *sorted(order[2 * size :]))
        for order in itertools.permutations(rest)
    )
    found = [(Game(rules, decks=[[*rows, *order]]), ways) for order, ways in hands.items()]
    for action in example.actions:
        alike = [kind * 8 + action % 8 for kind in range(9)] if action < 72 and action % 2 else [action]
        later = []
        for game, weight in found:
            seen = game.observe(game.current_player)
            for move in set(alike) & set(game.legal_actions()):
                child = game.clone()
                child.step(move)
                later.append((child, weight * policy(seen["observation"][None], seen["action_mask"][None])[0, move]))
        found = later
    found = [
        (game, weight) for game, weight in found if (public_observations(rules, game.observation(0)) == public).all()
    ]
    total = sum(weight for _, weight in found)
    return [(game, weight / total) for game, weight in found if weight > 0]


class Program:
    """Its variables are the opponent's realisation plan, and then the value of each of the mover's information sets."""

    def __init__(self, worlds):
        self.mover = worlds[0][0].current_player
        self.sequences = [{(): 0}, {(): 0}]  # the mover's, and the opponent's
        self.parents = [{}, {}]
        self.payoffs = defaultdict(float)
        self.range = defaultdict(float)
        for game, weight in worlds:
            self.range[game.observation(self.mover).tobytes()] += weight
            self._walk(game, weight, [0, 0])
        plans = len(self.sequences[1])
        self.places = {infoset: plans + place for place, infoset in enumerate(self.parents[0])}
        self.size = plans + len(self.places)
        self.bounds = [(0, None)] * plans + [(None, None)] * len(self.places)
        # What each of the mover's sequences earns
        self.earns = np.zeros((len(self.sequences[0]), self.size))
        for (own, other), payoff in self.payoffs.items():
            self.earns[own, other] += payoff
        for infoset, parent in self.parents[0].items():
            self.earns[parent, self.places[infoset]] += 1
        self.at_most = self.earns[1:].copy()
        for row, (infoset, _) in zip(self.at_most, list(self.sequences[0])[1:], strict=True):
            row[self.places[infoset]] -= 1
        self.flows = np.zeros((1 + len(self.parents[1]), self.size))
        self.flows[0, 0] = 1
        for row, (infoset, parent) in zip(self.flows[1:], self.parents[1].items(), strict=True):
            row[parent] = -1
            row[[number for key, number in self.sequences[1].items() if key[:1] == (infoset,)]] = 1
        self.value = self.least(self.earns[0])

    def _walk(self, game, weight, last):
        if game.is_over:
            self.payoffs[tuple(last)] += weight * (game.points[self.mover] - game.points[1 - self.mover])
            return
        side = int(game.current_player != self.mover)
        infoset = game.observation(game.current_player).tobytes()
        self.parents[side][infoset] = last[side]
        for action in game.legal_actions():
            child = game.clone()
            child.step(action)
            sequence = self.sequences[side].setdefault((infoset, action), len(self.sequences[side]))
            self._walk(child, weight, [last[0], sequence] if side else [sequence, last[1]])

    def least(self, objective, slack=None):
        """With `slack`, over the opponent's plans that are within so much of an equilibrium."""
        rows, limits = self.at_most, np.zeros(len(self.at_most))
        if slack is not None:
            rows, limits = np.vstack([rows, self.earns[0]]), np.append(limits, self.value + slack)
        return linprog(objective, rows, limits, self.flows, np.eye(len(self.flows))[0], self.bounds).fun

    def _move(self, observation, action):
        return self.earns[self.sequences[0][observation.tobytes(), action]]

    def action_value_bounds(self, observation, action, slack):
        """Over the equilibria. The upper one is tight where the mover has no later choice."""
        objective = self._move(observation, action) / self.range[observation.tobytes()]
        return self.least(objective, slack), -self.least(-objective, slack)

    def locked_value(self, observations, policy):
        moves = zip(*policy.nonzero(), strict=True)
        return self.least(sum(policy[row, action] * self._move(observations[row], action) for row, action in moves))
