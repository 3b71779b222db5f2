"""How fast beliefs and the champion's policy are on one core, in turns with the policy of another checkout.

git worktree add ../first-release 721ec64
OMP_NUM_THREADS=1 python experiments/scripts/search_speed.py ../first-release > experiments/results/search-speed.json
"""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

from donburiko_agents import beliefs, collect_trajectories, load
from donburiko_agents.pretrained.champions import weights_path
from donburiko_env import Rules
from donburiko_experiments.speed.timing import Clock, figure

RULES, SEED, COUNT = Rules(players=2), 0, 4096
# It answers once with its probabilities, and after that only says when it has worked them out again.
PEER = """
import pickle, sys
from donburiko_agents import load
weights, rules, *given = pickle.load(sys.stdin.buffer)
agent = load(weights, rules)
answer = agent.policy(*given)
while True:
    pickle.dump(answer, sys.stdout.buffer), sys.stdout.flush()
    if not sys.stdin.buffer.read(1):
        break
    answer = len(agent.policy(*given))
"""


def measure(checkout: Path) -> dict[str, object]:
    weights = str(weights_path("standard-2", 1))  # a name may mean other weights in the other checkout
    champion = load(weights, RULES)
    played = collect_trajectories([champion] * 2, RULES, 500, SEED)
    some = np.random.default_rng(SEED).permutation(len(played.masks))[:COUNT]
    seen, masks = played.observations[some], played.masks[some]
    paths = {"PYTHONPATH": os.pathsep.join(str(checkout / part) for part in ("", "agents", "experiments"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-P", "-c", PEER], env=os.environ | paths, **pipes) as peer:

        def ask(message: bytes = b"?") -> object:
            peer.stdin.write(message), peer.stdin.flush()
            return pickle.load(peer.stdout)

        gap = np.abs(ask(pickle.dumps((weights, RULES.to_dict(), seen, masks))) - champion.policy(seen, masks)).max()
        rates = Clock(seconds=1, turns=7).rates(
            {
                "policy": lambda: len(champion.policy(seen, masks)),
                "policy, other checkout": ask,
                "beliefs, counting cards": lambda: len(beliefs(RULES, seen).cards),
                "beliefs, champion": lambda: len(beliefs(RULES, seen, champion).cards),
            }
        )
    figures = [figure(name, rate, "observations/s") for name, rate in rates.items()]
    figures.append(figure("policy / other checkout's", rates["policy"] / rates["policy, other checkout"], "x"))
    return {"format": "search_speed", "version": 1, "seed": SEED, "largest_difference": gap, "figures": figures}


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[1]).absolute()), indent=1))
