"""What a budget of calls is spent on. That depends on the rules, the budget and the seed, never on the agent."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from donburiko_agents.solver.positions.drawing import Position, decision_under, likeliest_first
from donburiko_agents.solver.positions.solved import SolvedPositions, Store
from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.core.random_keys import ACTIONS, CHOICES, streams
from donburiko_env.core.worlds import check_fit
from donburiko_env.rules import Rules

CALLS = 2000
LEAST_CALLS = 100  # half of which ask the widest ranges of two public states twice
_LEAST_SEARCHED = 4000  # positions, among which to look for public states that need mixing


class LockedState:
    """A public state in which the equilibrium must mix. The private states in `asked` stand for the mover's range."""

    def __init__(self, rules: Rules, position: Position) -> None:
        self.position = position
        self.decision = decision_under(rules, position.observation, position.reach)
        self.equilibrium = self.decision.solve()
        self.asked = likeliest_first(self.decision)[: position.asked]
        self.observations = self.decision.observations[self.asked]
        self.masks = self.decision.masks[self.asked]

    def policy(self, probabilities: np.ndarray) -> np.ndarray:
        """For the whole range, from a row for each private state that is asked."""
        policy = self.equilibrium.policy.copy()
        policy[self.asked] = probabilities
        return policy

    def frequencies(self, answers: np.ndarray) -> np.ndarray:
        """As `policy`, from some moves for each."""
        return self.policy(np.eye(NUM_ACTIONS)[answers].mean(axis=1))

    def loss(self, policy: np.ndarray, action_values: np.ndarray) -> float:
        return self.equilibrium.value - self.decision.value(policy, action_values)


@dataclass(frozen=True)
class Sheet:
    """Every question, in the order in which it is asked. Nothing here tells a repeat from the others."""

    observations: np.ndarray
    masks: np.ndarray
    games: list[tuple[int, np.ndarray]]  # each one's `deal` and `earlier`
    keys: np.ndarray  # random bits for each


@dataclass(frozen=True)
class Questions:
    """One for each of `positions`, and then `repeats` for each private state that is asked in `locked`."""

    seed: int
    positions: SolvedPositions
    locked: list[LockedState]
    repeats: int

    @classmethod
    def within(cls, store: Store, budget: int) -> "Questions":
        """Up to half of the budget goes to locked states. A smaller budget takes the first of the same ones."""
        # The bias of few repeats and the noise of few states then shrink together.
        repeats = 2 if budget < 2 * LEAST_CALLS else 2 * max(round(math.sqrt(budget) / 20), 2)
        searched = max(budget, _LEAST_SEARCHED)
        room = budget // 2 // repeats
        store.extend(lambda: len(store.positions) >= searched or sum(one.asked for one in store.positions) > room)
        mixing = [position for position in store.positions[:searched] if position.asked]
        mixing = mixing[: np.cumsum([position.asked for position in mixing]).searchsorted(room, "right")]
        locked = [LockedState(store.rules, position) for position in mixing] if len(mixing) > 1 else []
        left = budget - repeats * sum(len(state.asked) for state in locked)
        return cls(store.seed, SolvedPositions(store.rules, store.first(left)), locked, repeats)

    @functools.cached_property
    def keys(self) -> np.ndarray:
        count = len(self.positions) + self.repeats * sum(len(state.asked) for state in self.locked)
        return streams(self.seed, CHOICES, np.arange(count))

    @functools.cached_property
    def order(self) -> np.ndarray:
        return streams(self.keys, ACTIONS, 0).argsort()

    @functools.cached_property
    def sheet(self) -> Sheet:
        asked = [(position.observation, position) for position in self.positions.each]
        for state in self.locked:
            asked += [(observation, state.position) for observation in state.observations.repeat(self.repeats, axis=0)]
        observations = np.array([asked[index][0] for index in self.order])
        games = [(asked[index][1].deal, asked[index][1].earlier) for index in self.order]
        return Sheet(observations, check_fit(self.positions.rules, observations), games, self.keys[self.order])

    def sorted_out(self, answers: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """The sheet's answers: one for each position, and for each locked state (asked, repeats) in order of time."""
        times = self.order.argsort()
        count = len(self.positions)
        repeated = answers[np.sort(times[count:].reshape(-1, self.repeats), axis=1)]
        ends = np.cumsum([len(state.asked) for state in self.locked], dtype=np.int64)
        return answers[times[:count]], np.split(repeated, ends)[:-1]
