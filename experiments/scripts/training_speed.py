"""How fast `ppo` and `mmd` train, and `champion:2` decides, on one core and in turns with another checkout.

git worktree add ../release 61251e9
OMP_NUM_THREADS=1 python experiments/scripts/training_speed.py ../release > experiments/results/training-speed.json
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from donburiko_experiments.speed.timing import Clock, figure

SEED = 0
UNITS = {"ppo": "steps/s", "mmd": "steps/s", "champion:2": "observations/s"}
# Each line that it reads names some work. It does that, and answers with the steps or observations that it took.
WORKER = f"""
import sys
from donburiko_agents import collect_trajectories, load, train
from donburiko_agents.training import MMDSettings
from donburiko_env import Rules
rules = Rules(players=2)
champion = load("champion:2", rules)
played = collect_trajectories([champion] * 2, rules, 200, {SEED})
mmd = dict(method="mmd", games=192, magnet=0.1)
if "solo_share" in MMDSettings.__annotations__:  # a checkout without it learns from every move
    mmd["solo_share"] = 1
work = dict(
    ppo=lambda: train(rules, 40_000, {SEED}, method="ppo", width=64, threads=1).steps,
    mmd=lambda: train(rules, 40_000, {SEED}, width=64, threads=1, **mmd).steps,
    champion=lambda: len(champion.policy(played.observations, played.masks)),
)
for line in sys.stdin:
    print(work[line.strip().partition(":")[0]](), flush=True)
"""


def start(checkout: Path) -> subprocess.Popen[str]:
    paths = {"PYTHONPATH": os.pathsep.join(str(checkout / part) for part in ("", "agents", "experiments"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-P", "-c", WORKER], env=os.environ | paths, text=True, **pipes)


def ask(worker: subprocess.Popen[str], work: str) -> int:
    print(work, file=worker.stdin, flush=True)
    return int(worker.stdout.readline())


if __name__ == "__main__":
    checkouts = {"": Path(__file__).absolute().parents[2], ", other checkout": Path(sys.argv[1]).absolute()}
    figures = []
    with ExitStack() as stack:
        workers = {label: stack.enter_context(start(path)) for label, path in checkouts.items()}
        for work, unit in UNITS.items():
            runs = {work + label: partial(ask, worker, work) for label, worker in workers.items()}
            rates = Clock(seconds=1, turns=7).rates(runs)
            figures += [figure(name, rate, unit) for name, rate in rates.items()]
            ours, theirs = rates.values()
            figures.append(figure(f"{work} / other checkout's", ours / theirs, "x"))
    print(json.dumps({"format": "training_speed", "version": 1, "seed": SEED, "figures": figures}, indent=1))
