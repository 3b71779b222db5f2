"""Every distinct deal, grouped by the rows' starting cards.

Both players see those cards, so no information set spans two openings: each is a game of its own, small enough to stay
in cache and to take a core to itself.
"""

import itertools
from collections import Counter
from dataclasses import dataclass

import numpy as np

from donburiko_env.cards import MAX_CARDS, NONE, kinds_of
from donburiko_env.rules import Rules


@dataclass(frozen=True)
class Opening:
    starters: tuple[int, ...]  # a kind for each row
    prob: float  # of it and the openings that it stands for
    stands_for: int


def openings(rules: Rules, sorted_rows: bool = False) -> list[Opening]:
    """With `sorted_rows`, each order of the same cards is stood for by the rising one: the rules favour no row."""
    ways = Counter(itertools.permutations(kinds_of(rules.deck), rules.rows))
    orders = Counter(tuple(sorted(starters)) if sorted_rows else starters for starters in ways)
    return [
        Opening(starters, count * ways[starters] / ways.total(), count) for starters, count in sorted(orders.items())
    ]


def deals(rules: Rules, opening: Opening) -> tuple[np.ndarray, np.ndarray]:
    """A deck for each distinct pair of hands, and the number of ways to deal it."""
    rest = _without(sorted(kinds_of(rules.deck)), opening.starters)
    decks, ways = [], []
    for first, first_ways in _hands(rest, rules.hand_size).items():
        for second, second_ways in _hands(_without(rest, first), rules.hand_size).items():
            dealt = [*opening.starters, *first, *second]
            decks.append(dealt + [NONE] * (MAX_CARDS - len(dealt)))
            ways.append(first_ways * second_ways)
    return np.array(decks, np.int8), np.array(ways, np.int64)


def _hands(cards: list[int], size: int) -> Counter[tuple[int, ...]]:
    return Counter(itertools.combinations(cards, size))


def _without(cards: list[int], dealt: tuple[int, ...]) -> list[int]:
    rest = cards.copy()
    for kind in dealt:
        rest.remove(kind)
    return rest
