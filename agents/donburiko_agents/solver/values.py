"""Values and best responses in one opening's tree. A *policy* is a probability for each sequence, given its set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donburiko_agents.solver.tree import Choices, Tree
from donburiko_env.jit import Array, entry_point


@dataclass(frozen=True)
class Evaluation:
    """Both seats' policies, judged given the opening."""

    value: float  # seat 0's
    best_values: tuple[float, float]  # of a best response in each seat, to the other's policy
    best_policies: tuple[np.ndarray, np.ndarray]


def evaluate(tree: Tree, policies: Sequence[np.ndarray]) -> Evaluation:
    plans = [plan_of(choices, policy) for choices, policy in zip(tree.seats, policies, strict=True)]
    value, best, best_policies = 0.0, [], []
    for seat, choices in enumerate(tree.seats):
        values = values_of(tree, seat, plans[1 - seat])
        if seat == 0:
            value = float((values * plans[0]).sum())
        best_policies.append(np.zeros(choices.sequences))
        _respond(choices.parents, choices.starts, values, best_policies[-1])
        best.append(float(values[0]))
    return Evaluation(value, (best[0], best[1]), (best_policies[0], best_policies[1]))


def best_values(tree: Tree, seat: int, other_policy: np.ndarray) -> np.ndarray:
    """The counterfactual value of each sequence, if the seat goes on from it with a best response."""
    choices = tree.seats[seat]
    values = values_of(tree, seat, plan_of(tree.seats[1 - seat], other_policy))
    _respond(choices.parents, choices.starts, values, np.zeros(choices.sequences))
    return values


def plan_of(choices: Choices, policy: np.ndarray) -> np.ndarray:
    """The realisation plan: the probability that the seat's own actions follow each sequence."""
    plan = np.empty(choices.sequences)
    write_plan(choices.parents, choices.starts, policy, plan)
    return plan


def values_of(tree: Tree, seat: int, other_plan: np.ndarray) -> np.ndarray:
    """Counterfactual values: what each sequence earns from the ends that come straight after it."""
    values = np.empty(tree.seats[seat].sequences)
    write_values(tree.ends, seat, other_plan, values)
    return values * tree.scale


def following(choices: Choices, policy: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values`, with all that `policy` goes on to earn after each sequence added."""
    totals = values.copy()
    _follow(choices.parents, choices.starts, policy, totals)
    return totals


def normalised(choices: Choices, weights: np.ndarray) -> np.ndarray:
    """A policy in proportion to `weights`, and uniform in a set that has none."""
    policy = np.ones(choices.sequences)
    _normalise(choices.starts, weights, policy)
    return policy


@entry_point
def write_plan(parents: Array, starts: Array, policy: Array, plan: Array) -> None:
    plan[0] = 1.0
    for infoset in range(len(parents)):
        reach = plan[np.uint32(parents[infoset])]
        for sequence in range(np.uint32(starts[infoset]), np.uint32(starts[infoset + 1])):
            plan[sequence] = reach * policy[sequence]


@entry_point
def write_values(ends: Array, seat: int, other_plan: Array, values: Array) -> None:
    values[:] = 0.0
    sign = 1.0 - 2 * seat
    for index in range(len(ends)):
        own, other = ends[index]["sequences"][seat], ends[index]["sequences"][1 - seat]
        values[np.uint32(own)] += sign * ends[index]["payoff"] * other_plan[np.uint32(other)]


@entry_point
def _respond(parents: Array, starts: Array, values: Array, policy: Array) -> None:
    for infoset in range(len(parents) - 1, -1, -1):
        best = starts[infoset]
        for sequence in range(starts[infoset] + 1, starts[infoset + 1]):
            if values[sequence] > values[best]:
                best = sequence
        policy[best] = 1.0
        values[parents[infoset]] += values[best]


@entry_point
def _follow(parents: Array, starts: Array, policy: Array, values: Array) -> None:
    for infoset in range(len(parents) - 1, -1, -1):
        for sequence in range(starts[infoset], starts[infoset + 1]):
            values[parents[infoset]] += policy[sequence] * values[sequence]


@entry_point
def _normalise(starts: Array, weights: Array, policy: Array) -> None:
    for infoset in range(len(starts) - 1):
        first, stop, total = starts[infoset], starts[infoset + 1], 0.0
        for sequence in range(first, stop):
            total += weights[sequence]
        for sequence in range(first, stop):
            policy[sequence] = weights[sequence] / total if total > 0 else 1 / (stop - first)
