"""The responder: a best response to a known policy, by search (after Lisý and Bowling's local best response, 2017).

For each move, it goes down through these modules, each of which calls only later ones:

1. `over_policy` shares the rollouts out among the legal moves, and drops the worse half after each stage.
2. `rollouts` plays each move on to the end of the round, with the target's policy in the other seats. Where there
   are rollouts enough, the responder also tries all of its own later moves, and takes the best.
3. `posterior` supplies the worlds that rollouts start from, weighted by how the target would have played in them.
   Its compiled part is `holdings`.
4. `fitted_values`, or the frozen `value_table`, says what the scores at the round's end are worth.
"""

import math

import numpy as np

from donburiko_agents.search.over_policy import PolicySearch
from donburiko_agents.search.posterior import Posterior
from donburiko_agents.search.rollouts import FOLLOW, OwnPlay, action_values
from donburiko_agents.search.value_table import round_values
from donburiko_env.actions import FACE_DOWN
from donburiko_env.agent import AnyAgent
from donburiko_env.rules import Rules

# The log odds by which it expects to outplay its target in a whole game's later rounds; the first round is played with
# half. Blind to that, it would gamble whenever it fell behind.
_EDGE = 2.5


class Responder(PolicySearch):
    """Makes the move with the best value, supposing that every other seat plays the target's policy."""

    own_play = OwnPlay(optimise=True, edge=_EDGE)

    @property
    def name(self) -> str:
        suffix = "+honest" if self.own_play.honest else ""
        return f"responder({self.base_name}){suffix}"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        allowed = masks.copy()
        allowed[:, FACE_DOWN] *= not self.own_play.honest
        return super().probabilities(observations, np.where(allowed.any(axis=1, keepdims=True), allowed, masks))

    def advantages(
        self, observations: np.ndarray, actions: np.ndarray, keys: np.ndarray, rollouts: int = 0
    ) -> np.ndarray:
        """What each action gains over the target's own choice, if the target plays on from there in every seat.

        These rollouts have `keys` of their own. Those that chose a move would flatter it. By default each
        action gets an eighth of the effort of a move.
        """
        gains = np.empty(len(actions))
        policy = self.base_policy()
        for some in self.batches(np.arange(len(actions))):
            first = np.eye(FOLLOW + 1, dtype=np.bool_)[actions[some]]
            first[:, FOLLOW] = True
            posterior = Posterior(self.rules, observations[some], policy)
            counts = np.full(len(some), rollouts or math.ceil(self.rollouts / 8))
            values = action_values(posterior, first, counts, keys[some], policy, self.values, OwnPlay())
            gains[some] = values[np.arange(len(some)), actions[some]] - values[:, FOLLOW]
        return gains


class RoundResponder(Responder):
    """Plays each round for the win share that `round_values` gives its end, whoever the target is.

    `tremble` is the share of the target's moves that it takes to be random, for a `model` that may be wrong.
    """

    own_play = OwnPlay(optimise=True)

    def __init__(self, model: AnyAgent, name: str, rules: Rules, seed: int, rollouts: int, tremble: float = 0) -> None:
        super().__init__(model, name, rules, seed, "win", rollouts)
        self.values = round_values(rules)
        self.tremble = tremble
