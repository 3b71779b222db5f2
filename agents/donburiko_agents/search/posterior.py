"""The exact posterior over what a seat can't see, by Bayes' rule from a model of the other players."""

import itertools

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.base.repeats import distinct
from donburiko_agents.search import holdings as kernels
from donburiko_agents.search.holdings import HOLDING, JOINT, OTHERS, SET, UNKNOWN, Listing, Moves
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
        _, sizes = _survey(rules, observations)
        self.listing, _ = _survey(rules, observations, *sizes)
        self.explained = np.ones(len(observations), np.bool_)
        self.log_likelihoods = np.zeros(len(observations))
        if model is not None and len(observations):
            self._condition(model, tremble)
        if model is None or not self.explained.all():
            kernels.weigh(self.listing, np.empty(0, JOINT))

    def _condition(self, model: Policy, tremble: float) -> None:
        unknowns, sets, holdings = self.listing
        counts = unknowns["holdings"]
        starts = unknowns["starts"][:, :OTHERS].ravel()
        counted = holdings["weight"].copy()
        logs = self._log_weights(model, tremble)
        most = np.maximum.reduceat(logs, sets["first"][starts]).clip(-1e300)
        holdings["weight"] = np.exp(logs - most.repeat(counts.ravel()))
        kernels.weigh(self.listing, np.empty(0, JOINT))
        self.explained = unknowns["joints"] > 0
        with np.errstate(divide="ignore", over="ignore"):
            totals = np.add.reduceat(sets["share"], starts)[::OTHERS]
            self.log_likelihoods = np.log(totals) + most.reshape(-1, OTHERS).sum(axis=1)
        fallback = (~self.explained).repeat(counts.sum(axis=1))
        holdings["weight"][fallback] = counted[fallback]

    def _log_weights(self, model: Policy, tremble: float) -> np.ndarray:
        """The log prior of each holding, plus the log probability that the model makes its player's moves."""
        unknowns, _, holdings = self.listing
        total = int((unknowns["holdings"] * unknowns["moves"]).sum())
        seen = np.empty((total, OBSERVATION_SIZE), np.int8)
        moves = Moves(seen, np.empty(total, np.int32), *np.empty((2, total), np.int64))
        kernels.replay(self.observations, self.listing, new_states(self.rules, 2), np.zeros(1, WORLD), moves)
        log_priors = holdings["weight"]
        if not total:
            return log_priors
        first, which = distinct(seen)
        masks = masks_of(moves.legal[first])
        probs = (1 - tremble) * model(seen[first], masks)[which, moves.actions] + tremble / masks.sum(axis=1)[which]
        with np.errstate(divide="ignore"):
            return log_priors + np.bincount(moves.holdings, np.log(probs), len(log_priors))

    def room_for_joints(self) -> np.ndarray:
        """Enough for those of any one observation."""
        return np.empty(self.listing.unknowns["joints"].max(initial=1), JOINT)

    def orders(self, uniforms: np.ndarray) -> np.ndarray:
        """(n, draws, 16) worlds, each as the order in which `fit` places the unseen cards, by (n, draws) numbers."""
        orders = np.empty((*uniforms.shape, MAX_CARDS), np.int8)
        chosen = np.zeros(OTHERS, np.int64)
        kernels.draw_orders(self.listing, self.room_for_joints(), chosen, np.ascontiguousarray(uniforms), orders)
        return orders


def _survey(rules: Rules, observations: np.ndarray, sets: int = 0, holdings: int = 0) -> tuple[Listing, tuple]:
    listing = Listing(np.zeros(len(observations), UNKNOWN), np.zeros(sets, SET), np.zeros(holdings, HOLDING))
    return listing, kernels.survey(observations, new_states(rules), np.zeros(1, WORLD), listing)


def in_parts(rules: Rules, observations: np.ndarray) -> list[slice]:
    """Runs of observations whose holdings fit in memory together."""
    counted, _ = _survey(rules, observations)
    parts = counted.unknowns["holdings"].sum(axis=1).cumsum() // _AT_ONCE
    starts = np.flatnonzero(np.diff(parts, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in itertools.pairwise([*starts, len(observations)])]
