"""Checks `compare`: how often its intervals cover an exact difference, and how many games it saves.

python experiments/scripts/comparison.py > experiments/results/comparison.json
"""

from typing import Any

import numpy as np

from donburiko_agents import PolicyAgent, load
from donburiko_agents.solver.deals import openings
from donburiko_agents.solver.tree import build
from donburiko_agents.solver.values import evaluate, policy_in
from donburiko_env import Rules
from donburiko_env.utils import json_text
from donburiko_experiments import compare
from donburiko_experiments.benchmarks.suite import TRACKS
from donburiko_experiments.runs.estimates import mean_interval, share_interval

MICRO = Rules.preset("micro")
RUNS, SEEDS = 1000, 5


class Sharpened(PolicyAgent):
    """Another agent's probabilities to a power, which for a network is its logits times that number."""

    def __init__(self, agent: str, rules: Rules, power: float) -> None:
        super().__init__(rules)
        self.agent: Any = load(agent, rules)
        self.power = power

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = self.agent.probabilities(observations, masks) ** self.power
        return weights / weights.sum(axis=1, keepdims=True)


class Trembling(PolicyAgent):
    """`honest`, but with a random move at some rate."""

    def __init__(self, rate: float) -> None:
        super().__init__(MICRO)
        self.honest: Any = load("honest", MICRO)
        self.rate = rate

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        uniform = masks / masks.sum(axis=1, keepdims=True)
        return (1 - self.rate) * self.honest.probabilities(observations, masks) + self.rate * uniform


def exact_win_share(agent: Any, opponent: Any) -> float:
    """On `micro`, over both seats."""
    own, other = (load(one, MICRO).policy for one in (agent, opponent))
    value = 0.0
    for opening in openings(MICRO):
        tree = build(MICRO, opening, "win", observations=True)
        as_first = evaluate(tree, [policy_in(tree, 0, own), policy_in(tree, 1, other)])
        as_second = evaluate(tree, [policy_in(tree, 0, other), policy_in(tree, 1, own)])
        value += opening.prob * (as_first.value - as_second.value) / 2
    return (1 + value) / 2


def coverage(rate: float, games: int, runs: int = RUNS) -> dict[str, Any]:
    agent = Trembling(rate)
    truth = exact_win_share(agent, "random") - exact_win_share("honest", "random")
    intervals = (compare(agent, "honest", "random", MICRO, games, seed).to_dict()["interval"] for seed in range(runs))
    share = float(np.mean([low <= truth <= high for low, high in intervals]))
    interval = share_interval(share, share * (1 - share), runs)
    return {"rate": rate, "games": games, "runs": runs, "truth": truth, "covered": share, "interval": interval}


def efficiency(track: str, power: float, champion: str = "champion:1") -> dict[str, Any]:
    rules = TRACKS[track].rules
    pair = champion, Sharpened(champion, rules, power)
    ratios = np.array([compare(*pair, "honest", rules, 4000, seed).to_dict()["efficiency"] for seed in range(SEEDS)])
    interval = mean_interval(ratios.mean(), ratios.var(ddof=1), SEEDS, 0, np.inf)
    return {"agent": champion, "rules": track, "power": power, "efficiency": ratios.mean(), "interval": interval}


if __name__ == "__main__":
    tracks = "duel", "standard-2", "standard-3", "standard-4"
    figures = {
        "coverage": [coverage(rate, 1000) for rate in (0.02, 0.1, 1.0)],
        "efficiency": [efficiency(track, power) for power in (1.1, 1.25) for track in tracks],
    }
    print(json_text({"format": "comparison_check", "version": 1, **figures}), end="")
