import random

import numpy as np

from donburiko_env import Game, fields


def cards_in_hands(game):
    return int(fields(game.state())["hands"].sum())


def position(rules, seed, cards, hidden=None):
    """A game of random play in which the hands hold this many cards, with this many face down if that is given."""
    draw = random.Random(seed)
    while True:
        game = Game(rules, draw.getrandbits(32))
        while not game.is_over and cards_in_hands(game) != cards:
            game.step(draw.choice(game.legal_actions()))
        seen = np.array([game.observation(seat) for seat in range(game.rules.players)])
        if not game.is_over and hidden in (None, (fields(seen)["cards"] == 9).any(axis=0).sum()):
            return game
