"""The decisions at which an agent loses most to its best responder."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.solver.tabular import actions_of
from donburiko_agents.solver.tree import Tree
from donburiko_agents.solver.values import following, plan_of, values_of
from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.render.words import observation_in_words

_NOTHING = 1e-12


@dataclass(frozen=True)
class Mistake:
    """Changing this one decision to `better` would win back `loss` a game, if the best responder played as before."""

    seat: int
    observation: list[int]
    chance: float  # that a game against the best responder comes to it
    loss: float
    policy: dict[str, float]
    better: str

    def __str__(self) -> str:
        likeliest = sorted(self.policy.items(), key=lambda entry: -entry[1])
        plays = ", ".join(f"{move} ({prob:.0%})" for move, prob in likeliest[:4]) + ", ..." * (len(likeliest) > 4)
        return (
            f"{observation_in_words(self.observation)}\nThe agent plays {plays}. Playing {self.better} would gain "
            f"{self.loss / self.chance:.3g} each time, in the {100 * self.chance:.2g}% of this seat's games that come "
            f"to it: {self.loss:.3g} a game."
        )

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"words": str(self)}


def worst_mistakes(tree: Tree, seat: int, policy: np.ndarray, response: np.ndarray, count: int) -> list[Mistake]:
    """Of `policy` in `seat`, against `response` in the other."""
    choices = tree.seats[seat]
    if not count or not len(choices.parents):
        return []
    other_plan = plan_of(tree.seats[1 - seat], response)
    action_values = following(choices, policy, values_of(tree, seat, other_plan))
    reach = plan_of(choices, policy)[choices.parents] * tree.opening.prob
    firsts = choices.starts[:-1]
    losses = reach * (np.maximum.reduceat(action_values, firsts) - np.add.reduceat(action_values * policy, firsts))
    own, other = tree.ends["sequences"][:, seat], tree.ends["sequences"][:, 1 - seat]
    ending = np.bincount(own, tree.ends["ways"] * other_plan[other], len(policy)) * tree.scale
    probs = following(choices, policy, ending)
    costly = np.flatnonzero(losses > _NOTHING)
    worst = costly[np.argsort(-losses[costly], kind="stable")[:count]]
    actions = actions_of(choices)
    mistakes = []
    for infoset, observation in zip(worst, tree.observations(seat, worst).tolist(), strict=True):
        span = slice(choices.starts[infoset], choices.starts[infoset + 1])
        moves = [ACTION_TEXTS[action] for action in actions[span]]
        plays = {move: prob for move, prob in zip(moves, policy[span].tolist(), strict=True) if prob}
        chance = float(reach[infoset] * probs[span.start])
        better = moves[action_values[span].argmax()]
        mistakes.append(Mistake(seat, observation, chance, float(losses[infoset]), plays, better))
    return mistakes
