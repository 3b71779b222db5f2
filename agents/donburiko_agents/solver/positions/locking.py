"""One public state, solved as it is or with the mover's first decision locked, as poker solvers lock a node."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from donburiko_agents.solver.cfr import Regrets
from donburiko_agents.solver.subgames.pruning import without_dominated
from donburiko_agents.solver.subgames.public_tree import public_trees
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.tree import END, Tree
from donburiko_agents.solver.values import best_values, evaluate, plan_of
from donburiko_env.core.legal import masks_of
from donburiko_env.rules import Rules

_NASH_CONV = {"margin": 0.002, "win": 0.001}
_FIRST_ITERATIONS = 32
_TREMBLE = 1e-4  # of a locked policy, spread over all moves, so that the opponent has a reply to each
_RARE = 0.002  # a smaller probability is left over from the first iterations
_FAINT = 1e-12  # regrets of this size set a policy, and yield to any real one


def reward_of(rules: Rules) -> str:
    return "margin" if rules.rounds == 1 else "win"


def accuracy(rules: Rules) -> float:
    """How far a public state's value may be from the true one, in points of margin or as a share of the win."""
    return _NASH_CONV["margin"] if rules.rounds == 1 else _NASH_CONV["win"] / 2


def losses(action_values: np.ndarray) -> np.ndarray:
    """What each move gives up against the best in its row, and zero for an illegal one."""
    return np.nan_to_num(np.nanmax(action_values, axis=-1, keepdims=True) - action_values)


class Equilibrium(NamedTuple):
    """A row for each of the mover's private states."""

    policy: np.ndarray
    action_values: np.ndarray  # if the mover goes on with a best response to the opponent's part of the equilibrium
    value: float  # of the public state


class RootDecision:
    """The mover's decision in one public state, in worlds that have these weights.

    Attributes:
        observations: a row for each of the mover's private states, as `masks` and every policy here have.
        range: the probability of each.
    """

    def __init__(self, ranges: Ranges, weights: np.ndarray) -> None:
        self._reward = reward_of(ranges.public.rules)
        weights = weights / weights.sum()
        whole = public_trees(ranges, weights, self._reward)
        root = whole.public_nodes[0]
        self._seat = seat = int(root["mover"])
        choices = whole.seats[seat]
        sets = np.arange(root["first"], root["stop"])
        self.observations = whole.observations(seat, sets)
        self.masks = masks_of(choices.legal[sets])
        self.range = np.bincount(ranges.indices[:, seat], weights)[choices.parents[sets] - 1]
        self._rows, self._actions = self.masks.nonzero()
        sequences = np.arange(choices.starts[root["first"]], choices.starts[root["stop"]])
        # Every first move needs a value, so none counts as dominated.
        whole.betters[seat, sequences] = sequences - choices.starts[sets][self._rows]
        left = without_dominated(whole)
        self._sequences = left.renamed[seat][sequences]
        self._sets = left.public_nodes[0]["first"], left.public_nodes[0]["stop"]
        self._tree = Tree(seats=left.seats, ends=_merged(left.ends), nodes=left.nodes, infosets=left.infosets)

    @property
    def uniform(self) -> np.ndarray:
        return self.masks / self.masks.sum(axis=1, keepdims=True)

    def solve(self) -> Equilibrium:
        """It starts from the replies to random moves, so a move that the equilibrium shuns still meets a sound one."""
        start = Regrets(self._locked(self.uniform))
        start.iterate(0, _FIRST_ITERATIONS)
        first_policies = start.policies()
        first_policies[self._seat][self._sequences] = self.uniform[self._rows, self._actions]
        search = Regrets(self._tree)
        for (regrets, policy, _), first in zip(search.tables, first_policies, strict=True):
            policy[:] = first
            regrets[:] = _FAINT * first
        policies = self._converged(search)
        policy = np.zeros(self.masks.shape)
        policy[self._rows, self._actions] = policies[self._seat][self._sequences]
        values = self._action_values(policies[1 - self._seat])
        return Equilibrium(without_rare_moves(policy), values, float(self.range @ np.nanmax(values, axis=1)))

    def against_reply_to(self, policy: np.ndarray) -> np.ndarray:
        """The action values, once the opponent knows that the mover decides by `policy` and both play on at best."""
        locked = self._locked((1 - _TREMBLE) * policy + _TREMBLE * self.uniform)
        return self._action_values(self._converged(Regrets(locked))[1 - self._seat])

    def value(self, policy: np.ndarray, action_values: np.ndarray) -> float:
        return float(self.range @ np.nansum(policy * action_values, axis=1))

    def locked_value(self, policy: np.ndarray) -> float:
        return self.value(policy, self.against_reply_to(policy))

    def _locked(self, policy: np.ndarray) -> Tree:
        """The tree in which chance makes the first move. Each first move has a set to itself, and keeps its number."""
        choices = self._tree.seats[self._seat]
        probs = np.ones(choices.sequences)
        probs[self._sequences] = policy[self._rows, self._actions]
        ends = self._tree.ends.copy()
        ends["payoff"] *= plan_of(choices, probs)[ends["sequences"][:, self._seat]]
        first, stop = self._sets
        copies = np.ones(len(choices.parents), np.int64)
        copies[first:stop] = np.diff(choices.starts[first : stop + 1])
        singles = np.arange(choices.starts[first], choices.starts[stop], dtype=np.int32)
        seats = list(self._tree.seats)
        seats[self._seat] = choices._replace(
            parents=choices.parents.repeat(copies),
            starts=np.concatenate([choices.starts[:first], singles, choices.starts[stop:]]),
        )
        return replace(self._tree, seats=tuple(seats), ends=ends)

    def _converged(self, search: Regrets) -> list[np.ndarray]:
        done = 0
        while True:
            count = max(done // 2, _FIRST_ITERATIONS)
            search.iterate(done, count)
            done += count
            policies = search.policies()
            if sum(evaluate(search.tree, policies).best_values) <= _NASH_CONV[self._reward]:
                return policies

    def _action_values(self, reply: np.ndarray) -> np.ndarray:
        values = np.full(self.masks.shape, np.nan)
        rewards = best_values(self._tree, self._seat, reply)[self._sequences] / self.range[self._rows]
        values[self._rows, self._actions] = rewards if self._reward == "margin" else (rewards + 1) / 2
        return values


def without_rare_moves(policy: np.ndarray) -> np.ndarray:
    kept = policy * (policy >= _RARE)
    return kept / kept.sum(axis=-1, keepdims=True)


def _merged(ends: np.ndarray) -> np.ndarray:
    """One end for each pair of sequences. Without the dominated actions, many histories share theirs."""
    pairs = np.ascontiguousarray(ends["sequences"]).view(np.int64)[:, 0]
    pairs, which = np.unique(pairs, return_inverse=True)
    merged = np.zeros(len(pairs), END)
    merged["sequences"] = pairs.view(np.int32).reshape(-1, 2)
    merged["payoff"] = np.bincount(which, ends["payoff"])
    return merged
