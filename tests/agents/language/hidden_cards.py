"""Games of mini that differ only in cards that seat 0 can't see, and models that keep them hidden."""

import functools
import itertools

from donburiko_env import Game
from tests.agents.language.models import legal_moves


@functools.cache
def twin_seeds():
    """Two seeds that deal seat 0 the same hand and rows, and seat 1 other cards."""
    first_with = {}
    for seed in itertools.count():
        game = Game("mini", seed)
        other = first_with.setdefault(game.observation(0).tobytes(), seed)
        if Game("mini", other).history(1) != game.history(1):
            return other, seed


def hide_on_a(prompt):
    """It names its card in the reply, and no row is ever taken."""
    return f"Move: {next(move for move in legal_moves(prompt) if move.startswith('down') and move.endswith('a'))}"


def hide_until_empty(prompt):
    return hide_on_a(prompt) if "down" in "".join(legal_moves(prompt)) else "I resign."
