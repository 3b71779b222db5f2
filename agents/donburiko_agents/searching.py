"""The public functions of search, which take agents by name."""

from typing import Any

from donburiko_agents.base.policy import policy_of
from donburiko_agents.entrants import AgentLike, enter, resolves
from donburiko_agents.search.beliefs import Beliefs, infer
from donburiko_agents.search.over_policy import ROLLOUTS
from donburiko_agents.search.responder import Responder
from donburiko_env.rules import RulesLike, as_rules


def beliefs(rules: RulesLike, observations: Any, model: AgentLike | None = None) -> Beliefs:
    """The posterior over hidden cards and hands, for any seat, on its turn or not.

    Args:
        observations: (n, 75). One that can't arise under the rules is a ValueError.
        model: the agent that every other player is taken to be: anything that `load` takes and that has a policy.
            None only counts cards, and takes no hint from how they played.

    >>> from donburiko_env import Game
    >>> game = Game("micro", decks=["1 2 5 4 3 -2 L"])
    >>> game.step("down 5 a")
    >>> beliefs("micro", [game.observation(1)]).cards[0, 0, 1].tolist()
    [0.0, 0.0, 0.25, 0.0, 0.25, 0.0, 0.0, 0.25, 0.25]
    """
    rules = as_rules(rules)
    if model is None:
        return infer(rules, observations, None)
    entrant = enter(model, rules)
    return infer(rules, observations, policy_of(entrant.agent, rules, entrant.name, "a model for beliefs"))


def responder(
    target: AgentLike,
    rules: RulesLike | None = None,
    seed: int | None = 0,
    reward: str = "win",
    *,
    rollouts: int = ROLLOUTS,
    honest: bool = False,
) -> Responder:
    """An agent that knows the target's policy, and searches for the best reply. It sees only its own observations.

    Args:
        target: anything that `load` takes and that has a policy. Every other seat is taken to hold a copy of it.
        rules: by default the target's own, or else `standard`.
        reward: `win` or `margin`, which it plays for.
        rollouts: its effort for each move.
        honest: bar it from hiding cards.
    """
    entrant = enter(target, rules, seed)
    if resolves(entrant.agent) and entrant.rules.rounds > 1:
        raise ValueError(f"{entrant.name} re-solves, which is too slow to roll out: use round_exploitability")
    agent = Responder(entrant.agent, entrant.name, entrant.rules, seed, reward, rollouts)
    agent.own_play = agent.own_play._replace(honest=bool(honest))
    return agent
