"""The responder: a best response to a known policy, by search (after Lisý and Bowling's local best response, 2017).

For each move, it goes down through these modules, each of which calls only later ones:

1. `over_policy` shares the rollouts out among the legal moves, and drops the worse half after each stage.
2. `rollouts` plays each move on to the end of the round, with the target's policy in the other seats. Where there
   are rollouts enough, the responder also tries all of its own later moves, and takes the best.
3. `posterior` supplies the worlds that rollouts start from, weighted by how the target would have played in them.
   Its compiled part is `holdings`.
4. `fitted_values`, or the frozen `value_table`, says what the scores at the round's end are worth.
"""

import copy
from typing import Any, Self

import numpy as np

from donburiko_agents.entrants import AgentLike, load, name_of, resolves
from donburiko_agents.search.over_policy import ROLLOUTS, PolicySearch
from donburiko_agents.search.posterior import Posterior
from donburiko_agents.search.rollouts import FOLLOW, OwnPlay, action_values
from donburiko_agents.search.value_table import round_values
from donburiko_env.actions import FACE_DOWN, NUM_ACTIONS
from donburiko_env.agent import AnyAgent
from donburiko_env.rules import Rules, RulesLike, as_rules

# The log odds by which it expects to outplay its target in a whole game's later rounds; the first round is played with
# half. Blind to that, it would gamble whenever it fell behind.
_EDGE = 2.5


class Responder(PolicySearch):
    """Makes the move with the best value, supposing that every other seat plays the target's policy."""

    def __init__(
        self,
        base: AnyAgent,
        name: str,
        rules: RulesLike,
        seed: int | None,
        reward: str,
        rollouts: int,
        *,
        honest: bool = False,
    ) -> None:
        super().__init__(base, name, rules, seed, reward, rollouts)
        self.own_play = OwnPlay(optimise=True, honest=bool(honest), edge=_EDGE)

    @property
    def name(self) -> str:
        suffix = "+honest" if self.own_play.honest else ""
        return f"responder({self.base_name}){suffix}"

    def playing(self, **changes: Any) -> Self:
        """A copy with changes to its `own_play`. The values of rounds are fitted once, for both."""
        changed = copy.copy(self)
        changed.own_play = self.own_play._replace(**changes)
        return changed

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        allowed = masks.copy()
        allowed[:, FACE_DOWN] *= not self.own_play.honest
        return super().probabilities(observations, np.where(allowed.any(axis=1, keepdims=True), allowed, masks))

    def choose(self, probs: np.ndarray, values: np.ndarray, best: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.eye(NUM_ACTIONS)[best]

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
            counts = np.full(len(some), rollouts or -(-self.rollouts // 8))
            values = action_values(posterior, first, counts, keys[some], policy, self.values, OwnPlay())
            gains[some] = values[np.arange(len(some)), actions[some]] - values[:, FOLLOW]
        return gains


class RoundResponder(Responder):
    """Plays each round for the win share that `round_values` gives its end, whoever the target is.

    `tremble` is the share of the target's moves that it takes to be random, for a `model` that may be wrong.
    """

    def __init__(self, model: AnyAgent, name: str, rules: Rules, seed: int, rollouts: int, tremble: float = 0) -> None:
        super().__init__(model, name, rules, seed, "win", rollouts)
        self.own_play = OwnPlay(optimise=True)
        self.values = round_values(rules)
        self.tremble = tremble


def responder(
    target: AgentLike,
    rules: RulesLike = "standard",
    seed: int | None = 0,
    reward: str = "win",
    *,
    rollouts: int = ROLLOUTS,
    honest: bool = False,
) -> Responder:
    """An agent that knows the target's policy, and searches for the best reply. It sees only its own observations.

    Args:
        target: anything that `load` takes and that has a policy. Every other seat is taken to hold a copy of it.
        reward: `win` or `margin`, which it plays for.
        rollouts: its effort for each move.
        honest: bar it from hiding cards.
    """
    rules = as_rules(rules)
    live = load(target, rules, seed)
    if resolves(live) and rules.rounds > 1:
        raise ValueError(f"{name_of(target)} re-solves, which is too slow to roll out: use round_exploitability")
    return Responder(live, name_of(target), rules, seed, reward, rollouts, honest=honest)
