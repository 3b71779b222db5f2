"""Discounted CFR (Brown and Sandholm, 2019) on one opening's tree, with the seats updated in turn.

The discounts have exponents 1.5 for positive regrets, 0 for negative, and 2 for the average. Predictive CFR+ needs
more iterations on this game, and more time.
"""

import numpy as np

from donburiko_agents.solver.tree import Choices, Tree
from donburiko_agents.solver.values import normalised, write_plan, write_values
from donburiko_env.jit import Array, entry_point, kernel


class Regrets:
    """The state of the search in one opening: for each seat, a regret, a policy and a sum of plans by sequence."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.tables = [np.zeros((3, choices.sequences)) for choices in tree.seats]
        for choices, (regrets, policy, _) in zip(tree.seats, self.tables, strict=True):
            policy[:] = normalised(choices, regrets)

    def iterate(self, done: int, count: int) -> None:
        """Run `count` iterations, after the `done` so far."""
        longest = max(choices.sequences for choices in self.tree.seats)
        _iterate(self.tree.ends, self.tree.seats, tuple(self.tables), done, count, np.empty((2, longest)))

    def policies(self) -> list[np.ndarray]:
        """The average policies, which are what converges; rounded as a file holds them, so its figures hold."""
        averages = (normalised(choices, table[2]) for choices, table in zip(self.tree.seats, self.tables, strict=True))
        rounded = (average.astype(np.float32).astype(np.float64) for average in averages)
        return [normalised(choices, policy) for choices, policy in zip(self.tree.seats, rounded, strict=True)]


@entry_point
def _iterate(ends: Array, seats: tuple, tables: tuple, done: int, count: int, scratch: Array) -> None:
    plan, values = scratch[0], scratch[1]
    write_plan(seats[1], tables[1][1], plan)
    for iteration in range(done + 1, done + count + 1):
        for seat in range(2):
            regrets, policy, sums = tables[seat][0], tables[seat][1], tables[seat][2]
            write_values(ends, seat, plan, values)
            _update(seats[seat], values, regrets, policy, iteration)
            write_plan(seats[seat], policy, plan)
            weight = float(iteration) ** 2
            for sequence in range(len(sums)):
                sums[sequence] += weight * plan[sequence]


@kernel
def positive_discount(iteration: int) -> float:
    return iteration**1.5 / (iteration**1.5 + 1)


@kernel
def discounted(regret: float, kept: float) -> float:
    """`kept` is the iteration's `positive_discount`."""
    return regret * (kept if regret > 0 else 0.5)


@kernel
def _update(choices: Choices, values: Array, regrets: Array, policy: Array, iteration: int) -> None:
    parents, starts = choices.parents, choices.starts
    kept = positive_discount(iteration)
    for infoset in range(len(parents) - 1, -1, -1):
        first, stop = np.uint32(starts[infoset]), np.uint32(starts[infoset + 1])
        expected = total = 0.0
        for sequence in range(first, stop):
            expected += policy[sequence] * values[sequence]
        for sequence in range(first, stop):
            regret = regrets[sequence] + values[sequence] - expected
            regrets[sequence] = discounted(regret, kept)
            policy[sequence] = max(regret, 0.0)
            total += policy[sequence]
        share, even = (1 / total, 0.0) if total > 0 else (0.0, 1 / (stop - first))
        for sequence in range(first, stop):
            policy[sequence] = policy[sequence] * share + even
        values[np.uint32(parents[infoset])] += expected
