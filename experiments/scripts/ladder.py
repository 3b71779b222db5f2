"""The exact figures in docs/results.md.

python experiments/scripts/ladder.py experiments/configs/ladder.toml > experiments/results/ladder.json
"""

import json
import sys
import time
import tomllib
from pathlib import Path
from typing import Any

import numpy as np

from donburiko_agents import exploitability, solve
from donburiko_env import Game, Rules, action_text


def rung(rules: Rules, reward: str, target: float, agents: list[str], bluffs: Any = ()) -> dict[str, Any]:
    figures: dict[str, Any] = {"solved": {}, "exploited": {}}
    for name, honest in {"free": [], "seat 0 honest": [0], "seat 1 honest": [1]}.items():
        solution = solve(rules, reward, target, honest=honest)
        summary = solution.to_dict()
        figures["solved"][name] = summary | {"history": summary["history"][-1:]}
        if not honest:
            figures["bluffs"] = [line_of_play(solution.agent, rules, **bluff) for bluff in bluffs]
    for agent in agents:
        started = time.perf_counter()
        summary = exploitability(agent, rules, reward, mistakes=0).to_dict()
        figures["exploited"][agent] = summary | {"seconds": time.perf_counter() - started}
    return figures


def line_of_play(agent: Any, rules: Rules, deck: str, moves: list[str]) -> dict[str, Any]:
    """The equilibrium's probabilities before each of these moves."""
    game, policies = Game(rules, decks=[deck]), []
    for move in moves:
        policy = agent.policy(*(array[None] for array in game.observe(game.current_player).values()))[0]
        policies.append({action_text(action): round(policy[action], 3) for action in np.flatnonzero(policy > 0.005)})
        game.step(move)
    return {"deck": deck, "moves": moves, "policies": policies, "points": game.points}


if __name__ == "__main__":
    config = tomllib.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    rungs = {name: rung(Rules.preset(name), config["reward"], **own) for name, own in config["presets"].items()}
    print(json.dumps({"format": "ladder", "version": 1, "presets": rungs}, indent=1))
