"""Values and best responses in a tree. A *policy* is a probability for each sequence, given its set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.solver.tree import Choices, Tree
from donburiko_env.core.legal import masks_of
from donburiko_env.jit import Array, entry_point

BATCH = 4096  # observations in each call of an agent's policy


@dataclass(frozen=True)
class Evaluation:
    """Both seats' policies, judged given the opening."""

    value: float  # seat 0's
    best_values: list[float]  # of a best response in each seat, to the other's policy
    best_policies: list[np.ndarray]

    def times(self, prob: float) -> np.ndarray:
        """The value and both best values, as their part in a mean over openings."""
        return prob * np.array([self.value, *self.best_values])


def policy_in(tree: Tree, seat: int, policy: Policy) -> np.ndarray:
    """An agent's probability for each sequence."""
    choices = tree.seats[seat]
    weights = [np.ones(tree.root_sets[seat] + 1)]
    for start in range(tree.root_sets[seat], len(choices.legal), BATCH):
        masks = masks_of(choices.legal[start : start + BATCH])
        observations = tree.observations(seat, start + np.arange(len(masks)))
        weights.append(policy(observations, masks)[masks.view(np.bool_)])
    return normalised(choices, np.concatenate(weights))


def evaluate(tree: Tree, policies: Sequence[np.ndarray]) -> Evaluation:
    plans = list(map(plan_of, tree.seats, policies))
    values = [values_of(tree, seat, plans[1 - seat]) for seat in range(2)]
    value = float((values[0] * plans[0]).sum())
    best_policies = [np.zeros(choices.sequences) for choices in tree.seats]
    for seat in range(2):
        _respond(tree.seats[seat], values[seat], best_policies[seat])
    return Evaluation(value, [float(own[0]) for own in values], best_policies)


def best_values(tree: Tree, seat: int, other_policy: np.ndarray) -> np.ndarray:
    """The counterfactual value of each sequence, if the seat goes on from it with a best response."""
    choices = tree.seats[seat]
    values = values_of(tree, seat, plan_of(tree.seats[1 - seat], other_policy))
    _respond(choices, values, np.zeros(choices.sequences))
    return values


def plan_of(choices: Choices, policy: np.ndarray) -> np.ndarray:
    """The realisation plan: the probability that the seat's own actions follow each sequence."""
    plan = np.empty(choices.sequences)
    write_plan(choices, policy, plan)
    return plan


def values_of(tree: Tree, seat: int, other_plan: np.ndarray) -> np.ndarray:
    """Counterfactual values: what each sequence earns from the ends that come straight after it."""
    values = np.empty(tree.seats[seat].sequences)
    write_values(tree.ends, seat, other_plan, values)
    values *= tree.scale
    return values


def following(choices: Choices, policy: np.ndarray, values: np.ndarray) -> np.ndarray:
    """`values`, with all that `policy` goes on to earn after each sequence added."""
    totals = values.copy()
    _follow(choices, policy, totals)
    return totals


def normalised(choices: Choices, weights: np.ndarray) -> np.ndarray:
    """A policy in proportion to `weights`, and uniform in a set that has none."""
    policy = np.ones(choices.sequences)
    _normalise(choices.starts, weights, policy)
    return policy


@entry_point
def write_plan(choices: Choices, policy: Array, plan: Array) -> None:
    parents, starts = choices.parents, choices.starts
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
def _respond(choices: Choices, values: Array, policy: Array) -> None:
    parents, starts = choices.parents, choices.starts
    for infoset in range(len(parents) - 1, -1, -1):
        best = starts[infoset]
        for sequence in range(starts[infoset] + 1, starts[infoset + 1]):
            if values[sequence] > values[best]:
                best = sequence
        policy[best] = 1.0
        values[parents[infoset]] += values[best]


@entry_point
def _follow(choices: Choices, policy: Array, values: Array) -> None:
    for infoset in range(len(choices.parents) - 1, -1, -1):
        for sequence in range(choices.starts[infoset], choices.starts[infoset + 1]):
            values[choices.parents[infoset]] += policy[sequence] * values[sequence]


@entry_point
def _normalise(starts: Array, weights: Array, policy: Array) -> None:
    for infoset in range(len(starts) - 1):
        first, stop = starts[infoset], starts[infoset + 1]
        total = 0.0
        for sequence in range(first, stop):
            total += weights[sequence]
        for sequence in range(first, stop):
            policy[sequence] = weights[sequence] / total if total > 0 else 1 / (stop - first)
