"""The exact posterior over what a seat can't see, by Bayes' rule from a model of the other players."""

import itertools

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.base.repeats import distinct
from donburiko_agents.search import holdings as kernels
from donburiko_agents.search.holdings import HOLDING, JOINT, OTHERS, UNKNOWN, Moves, Scratch
from donburiko_env.cards import MAX_CARDS
from donburiko_env.core.legal import masks_of
from donburiko_env.core.observation import OBSERVATION_SIZE
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import WORLD
from donburiko_env.rules import Rules

_AT_ONCE = 1 << 16  # holdings, which bounds the memory


class Posterior:
    """For int8 observations that are known to fit the rules. With no `model`, each unseen card is equally likely.

    `tremble` is the share of the others' moves that are taken to be random. `explained` is false for an observation
    that the model gives no probability, where cards are counted instead. `log_likelihoods` are those of the others'
    moves under the model, each up to a constant that is the same for every model.
    """

    def __init__(self, rules: Rules, observations: np.ndarray, model: Policy | None, tremble: float = 0.0) -> None:
        self.rules = rules
        self.observations = observations
        self._unknowns, counts = _survey(rules, observations)
        starts = np.append(0, counts.cumsum())
        self._unknowns["starts"][:, :-1] = starts[:-1].reshape(-1, OTHERS)
        self._unknowns["starts"][:, -1] = starts[OTHERS::OTHERS]
        self._holdings = np.zeros(starts[-1], HOLDING)
        kernels.list_holdings(self._unknowns, np.zeros(MAX_CARDS, np.int8), self._holdings)
        self._sums, self._shares = np.zeros((2, starts[-1]))
        self.explained = np.ones(len(observations), np.bool_)
        self.log_likelihoods = np.zeros(len(observations))
        if model is not None and len(observations):
            counted = self._holdings["weight"].copy()
            logs = self._log_weights(model, tremble, counts)
            most = np.maximum.reduceat(logs, starts[:-1]).clip(-1e300)
            self._holdings["weight"] = np.exp(logs - most.repeat(counts.ravel()))
            self.explained = self._count_joints() > 0
            with np.errstate(divide="ignore", over="ignore"):
                totals = np.add.reduceat(self._shares, starts[:-1])[::OTHERS]
                self.log_likelihoods = np.log(totals) + most.reshape(-1, OTHERS).sum(axis=1)
            fallback = (~self.explained).repeat(counts.sum(axis=1))
            self._holdings["weight"][fallback] = counted[fallback]
        self._most_joints = self._count_joints().max(initial=1)

    def _log_weights(self, model: Policy, tremble: float, counts: np.ndarray) -> np.ndarray:
        """The log prior of each holding, plus the log probability that the model makes its player's moves."""
        total = int((counts * self._unknowns["moves"]).sum())
        seen = np.empty((total, OBSERVATION_SIZE), np.int8)
        moves = Moves(seen, np.empty(total, np.int32), *np.empty((2, total), np.int64))
        states = new_states(self.rules, 2)
        kernels.replay(self.observations, self._unknowns, self._holdings, states, np.zeros(1, WORLD), moves)
        log_priors = self._holdings["weight"]
        if not total:
            return log_priors
        first, which = distinct(seen)
        masks = masks_of(moves.legal[first])
        probs = (1 - tremble) * model(seen[first], masks)[which, moves.actions] + tremble / masks.sum(axis=1)[which]
        with np.errstate(divide="ignore"):
            return log_priors + np.bincount(moves.holdings, np.log(probs), len(log_priors))

    def _count_joints(self) -> np.ndarray:
        counts = np.empty(len(self._unknowns), np.int64)
        kernels.count_joints(self._unknowns, self._holdings, self._sums, self._shares, np.empty(0, JOINT), counts)
        return counts

    def add_marginals(self, cards: np.ndarray, hands: np.ndarray) -> None:
        kernels.add_marginals(self._unknowns, self._holdings, self._sums, self._shares, cards, hands)

    def orders(self, uniforms: np.ndarray) -> np.ndarray:
        """(n, draws, 16) worlds, each as the order in which `fit` places the unseen cards, by (n, draws) numbers."""
        orders = np.empty((*uniforms.shape, MAX_CARDS), np.int8)
        kernels.draw_orders(self._unknowns, self._holdings, self._scratch(), np.ascontiguousarray(uniforms), orders)
        return orders

    def _scratch(self) -> Scratch:
        sums, shares = np.zeros((2, len(self._holdings)))
        return Scratch(sums, shares, np.empty(self._most_joints, JOINT), *np.zeros((2, OTHERS), np.int64))


def _survey(rules: Rules, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    unknowns = np.zeros(len(observations), UNKNOWN)
    counts = np.empty((len(observations), OTHERS), np.int64)
    kernels.survey(observations, new_states(rules), np.zeros(1, WORLD), unknowns, np.empty(0, HOLDING), counts)
    return unknowns, counts


def in_parts(rules: Rules, observations: np.ndarray) -> list[slice]:
    """Runs of observations whose holdings fit in memory together."""
    parts = _survey(rules, observations)[1].sum(axis=1).cumsum() // _AT_ONCE
    starts = np.flatnonzero(np.diff(parts, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in itertools.pairwise([*starts, len(observations)])]
