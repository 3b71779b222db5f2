"""The part of the exact best response's gain that `round_exploitability` finds on `mini`, with no sampled game.

python experiments/scripts/responder_exact.py > experiments/results/responder/mini-exact.json
"""

import json

import numpy as np

from donburiko_agents import load
from donburiko_agents.search.responder import RoundResponder
from donburiko_agents.solver.deals import openings
from donburiko_agents.solver.tree import Choices, build
from donburiko_agents.solver.values import evaluate, following, plan_of, values_of
from donburiko_env import Rules
from donburiko_env.agent import Agent
from donburiko_env.core.legal import masks_of
from donburiko_experiments.exploits.run import ROLLOUTS

RULES = Rules.preset("mini")
SEED = 0
TARGETS = "champion:1", "honest", "bluffer"
LEAST_REACH = 1e-5  # given the opening. Rarer states keep the target's own move, which can only lower the figure.


def policy_in(agent: Agent, choices: Choices, infosets: np.ndarray | slice) -> np.ndarray:
    masks = masks_of(choices.legal[infosets])
    return agent.policy(choices.observations[infosets], masks)[masks == 1]


def response(agent: Agent, choices: Choices, policy: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """`policy`, with the agent's moves in the information states that the agent's own moves lead to."""
    policy, taken, sizes = policy.copy(), np.arange(choices.sequences) == 0, np.diff(choices.starts)
    while (asked := reached & taken[choices.parents]).any():
        sequences, reached = np.append(False, asked.repeat(sizes)), reached & ~asked
        policy[sequences] = policy_in(agent, choices, asked)
        taken |= sequences & (policy > 0)
    return policy


def gains(name: str) -> dict[str, float]:
    """In win share, which is half the reward."""
    target = load(name, RULES)
    searcher = RoundResponder(target, name, RULES, SEED, ROLLOUTS)
    found = best = 0.0
    for opening in openings(RULES):
        tree = build(RULES, opening, "win", observations=True)
        policies = [np.append(1, policy_in(target, choices, slice(None))) for choices in tree.seats]
        best += opening.prob * sum(evaluate(tree, policies).best_values) / 4
        for seat, choices in enumerate(tree.seats):
            other, ends = plan_of(tree.seats[1 - seat], policies[1 - seat]), tree.ends["sequences"]
            ending = np.bincount(ends[:, seat], tree.ends["ways"] * other[ends[:, 1 - seat]], choices.sequences)
            reach = following(choices, policies[seat], ending * tree.scale)[choices.starts[:-1]]
            plan = plan_of(choices, response(searcher, choices, policies[seat], reach > LEAST_REACH))
            found += opening.prob * values_of(tree, seat, other) @ plan / 4
    return {"responder": found, "best_response": best, "part": found / best, "rollouts": searcher.rollouts}


if __name__ == "__main__":
    targets = {name: gains(name) for name in TARGETS}
    print(json.dumps({"format": "responder_exact", "version": 1, "seed": SEED, "targets": targets}, indent=1))
