"""Checks of exploitability per round at `duel`: what a fitted model finds, and whether later rounds count.

python experiments/scripts/round_attacks.py > experiments/results/responder/per-round.json
"""

import json
from typing import Any

import numpy as np

from donburiko_agents import load
from donburiko_env import Rules, fields
from donburiko_experiments import RoundExploitability, round_exploitability
from donburiko_experiments.exploits.result import gain_interval

RULES = Rules.preset("duel")
SEED = 2027
TARGETS = "bluffer", "champion:1", "champion:2"


class OnlyActs:
    def __init__(self, name: str) -> None:
        self._agent = load(name, RULES)

    def reseed(self, seed: int) -> None:
        self._agent.reseed(seed)

    def act(self, observation: Any) -> int:
        return self._agent.act(observation)


class SharpenedFromRoundTwo:
    def __init__(self, name: str) -> None:
        self._first = load(name, RULES)
        self._later = self._first.sharpened()

    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probs = np.empty(masks.shape)
        is_first = fields(observations)["round"] == 1
        for agent, some in ((self._first, is_first), (self._later, ~is_first)):
            probs[some] = agent.probabilities(observations[some], masks[some])
        return probs


def beside(result: RoundExploitability, known: RoundExploitability) -> dict[str, Any]:
    differences = result.gains - known.gains
    return result.to_dict() | {
        "part_of_known": result.gains.mean() / known.gains.mean(),
        "difference": differences.mean(),
        "difference_interval": gain_interval(differences),
    }


if __name__ == "__main__":
    known = {name: round_exploitability(name, RULES, seed=SEED) for name in TARGETS}
    fitted = {name: round_exploitability(OnlyActs(name), RULES, seed=SEED) for name in TARGETS}
    sharpened = round_exploitability(SharpenedFromRoundTwo("champion:2"), RULES, seed=SEED)
    figures = {
        "known": {name: result.to_dict() for name, result in known.items()},
        "fitted": {name: beside(result, known[name]) for name, result in fitted.items()},
        "sharpened_from_round_two": beside(sharpened, known["champion:2"]),
    }
    print(json.dumps({"format": "round_attacks", "version": 1, **figures}, indent=1))
