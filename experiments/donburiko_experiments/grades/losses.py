"""What moves lose: against the equilibrium, and once the opponent knows their frequencies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from donburiko_agents.base.policy import policy_of
from donburiko_agents.entrants import Entrant
from donburiko_agents.solver.positions.locking import losses
from donburiko_experiments.grades.questions import LockedState, Questions
from donburiko_experiments.runs.estimates import ALPHA, Interval, t_quantile, unseen_share


class LockedLosses(NamedTuple):
    """A figure for each locked state. On average the true node-locked loss lies between `low` and `high`.

    The reply that is fitted to some moves also exploits their noise, so on the same moves it gains too much, and on
    others too little. Both are exact for an agent that never mixes.
    """

    low: np.ndarray  # against the reply to the other half of the moves
    high: np.ndarray  # against the reply to all of them
    ev: np.ndarray  # against the equilibrium

    @property
    def middle(self) -> np.ndarray:
        return (self.low + self.high) / 2


def locked_losses(states: Sequence[LockedState], answers: Sequence[np.ndarray]) -> LockedLosses:
    """From (private states, repeats) moves for each state."""
    return LockedLosses(*np.reshape(list(map(_locked_loss, states, answers)), (-1, 3)).T)


def _locked_loss(state: LockedState, answers: np.ndarray) -> tuple[float, float, float]:
    reply_to = state.decision.against_reply_to
    policy = state.frequencies(answers)
    low = high = state.loss(policy, reply_to(policy))
    if (answers != answers[:, :1]).any():
        first, second = map(state.frequencies, np.split(answers, 2, axis=1))
        low = (state.loss(first, reply_to(second)) + state.loss(second, reply_to(first))) / 2
    return low, high, state.loss(policy, state.equilibrium.action_values)


def exact_losses(entrant: Entrant, questions: Questions) -> tuple[np.ndarray, np.ndarray]:
    """From an agent's policy: its EV loss in each position, and its node-locked loss in each locked state.

    A grade estimates their means from moves alone. These trust the policy, so they are for tuning and never for ranks.
    """
    policy = policy_of(entrant.agent, entrant.rules, entrant.name, "an exact loss")
    positions = questions.positions
    ev = (policy(positions.observations, positions.masks) * losses(positions.action_values)).sum(axis=1)
    locked = []
    for state in questions.locked:
        whole = state.policy(policy(state.observations, state.masks))
        locked.append(state.loss(whole, state.decision.against_reply_to(whole)))
    return ev, np.array(locked)


def least_mean(samples: np.ndarray) -> float:
    """The lower end of Student's interval, for two samples or more."""
    return float(samples.mean() - t_quantile(len(samples) - 1) * samples.std(ddof=1) / np.sqrt(len(samples)))


def least_loss(samples: np.ndarray) -> float:
    """As `least_mean`, but samples that are all alike prove no certainty: some that were missed may lose nothing."""
    return min(least_mean(samples), float(samples.mean()) * (1 - unseen_share(len(samples))))


def greatest_loss(samples: np.ndarray, blunder: float) -> float:
    """The upper end of an interval for a mean loss, where a few large losses may make up most of it.

    Student's is then too low. The gamma interval (Fay and Feuer, 1997) allows for one more large loss: the largest
    that was seen, or else a `blunder`.
    """
    unseen = max(samples.max(), blunder) / len(samples)
    mean = max(samples.mean(), 0) + unseen
    variance = samples.var(ddof=1) / len(samples) + unseen**2
    gamma = special.gammaincinv(mean**2 / variance, 1 - ALPHA / 2) * variance / mean
    return max(float(gamma), -least_mean(-samples))


def least_gap(one: np.ndarray, other: np.ndarray) -> float:
    """The lower end for a mean of paired differences. Close agents differ in few pairs, which a sample may miss."""
    gaps = one - other
    sizes = np.abs([one, other])
    missed = unseen_share(len(gaps)) * sizes.sum() / max(np.count_nonzero(sizes), 1)
    return float(gaps.mean() - np.hypot(gaps.mean() - least_mean(gaps), missed))


def widened(low: float, high: float, accuracy: float) -> Interval:
    """For a loss, which is never negative, and is known only as well as the solver's values."""
    return [max(low - accuracy, 0.0), max(high, 0.0) + accuracy]
