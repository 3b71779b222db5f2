"""Deception, for docs/results.md: agents against themselves, the time that measuring takes, and the oracle.

python experiments/scripts/measure_deception.py > experiments/results/deception.json
python experiments/scripts/measure_deception.py experiments/results/deception.json docs/images/deception.png
"""

import dataclasses
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil

from donburiko_env import GameRecord
from donburiko_experiments import deception, tournament
from donburiko_experiments.bluffs.pictures import action_figure

GAMES = 10_000
ORACLE_GAMES = 400
SEED = 2040
AGENTS = {
    "mini": ("nash", "champion:1", "champion:2", "bluffer"),
    "duel": ("champion:1", "champion:2", "bluffer", "random"),
}
TIMED = "duel", "champion:2"
EARLY_ROUNDS = 2


def measured(folder: str, **settings: Any) -> dict[str, Any]:
    """With the CPU time that it took, and the memory in use after each 1,000 games."""
    megabytes = []

    def note_memory(done: int, _total: int) -> None:
        if done % 1000 == 0:
            megabytes.append(psutil.Process().memory_info().rss >> 20)

    start = time.process_time()
    [figures] = deception(folder, seed=SEED, progress=note_memory, **settings).to_dict()["agents"].values()
    return figures | {"cpu_seconds": round(time.process_time() - start, 1), "megabytes": megabytes}


def early(record: GameRecord) -> GameRecord:
    moves = sum(game.round <= EARLY_ROUNDS for game in record.positions())
    return dataclasses.replace(record, actions=record.actions[:moves])


def study() -> dict[str, Any]:
    found: dict[str, Any] = {"games": GAMES, "seed": SEED, "agents": {}}
    for rules, names in AGENTS.items():
        for name in names:
            print(name, "at", rules, file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                played = tournament([name], rules, GAMES, SEED, records=True, out=folder)
                hide_rate = played.to_dict()["bluffing"]["agents"][name]["hide_rate"]
                found["agents"][f"{name} at {rules}"] = measured(folder) | {"hide_rate": hide_rate}
                if (rules, name) == TIMED:
                    found["action_only"] = measured(folder, belief=False, rollouts=0)
                    beginnings = deception(map(early, played.records()), belief=False, rollouts=0)
                    found["early_rounds"] = beginnings.to_dict()["agents"][name]
    oracle = tournament(["champion:2+oracle", "champion:2"], "duel", ORACLE_GAMES, SEED).to_dict()
    return found | {"oracle": oracle["agents"]["champion:2+oracle"]}


if __name__ == "__main__":
    if len(sys.argv) > 1:
        action_figure(json.loads(Path(sys.argv[1]).read_text())).savefig(sys.argv[2])
    else:
        print(json.dumps(study(), indent=1))
