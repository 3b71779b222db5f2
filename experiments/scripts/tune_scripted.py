"""Fit the weights of `honest` and `bluffer` for one table size, with an evolution strategy.

    python experiments/scripts/tune_scripted.py --players 2

It starts from the shipped weights, and prints a new column for `donburiko_agents/scripted/weights.py`. Candidates play
tables of `greedy`, of earlier generations and of a player that stashes whenever it can, so that they fit no one style.
"""

import argparse
import json
import sys
from typing import Any

import numpy as np

from donburiko_agents import play_games
from donburiko_agents.scripted import Bluffer, Honest
from donburiko_agents.scripted.weights import TUNED, WEIGHTS, tuned_weights
from donburiko_env import BatchEnv, Rules
from donburiko_env.actions import TAKE

HIDDEN_SHARE = 0.13  # of its cards, the least that the bluffer should hide, against every opponent
SUSPICION = list(TUNED).index("suspicion")


def both_agents(rules: Rules, values: np.ndarray) -> list[Any]:
    agents = [Honest(rules), Bluffer(rules)]
    for agent in agents:
        agent.weights = values.copy().view(WEIGHTS)
    return agents


def stasher(rules: Rules, values: np.ndarray) -> Bluffer:
    agent = Bluffer(rules, rate=1)
    agent.weights = values.copy().view(WEIGHTS)
    agent.weights["stash_six"] += 8
    agent.weights["bait"] = -100
    return agent


def fitness(rules: Rules, values: np.ndarray, pool: list[Any], games: int, seed: int) -> tuple[float, float]:
    """The mean win share of both agents, less fines; and the least share hidden."""
    random = np.random.default_rng(seed)
    everyone, seats = np.arange(games), random.integers(rules.players, size=games)
    seating = np.repeat(2 + random.integers(len(pool), size=(games, 1)), rules.players, axis=1)
    seating[everyone, seats] = everyone % 2
    rivals, faces = seating.max(axis=1) - 2, np.zeros((len(pool), 2))

    def count_faces(batch: BatchEnv, actions: np.ndarray) -> None:
        plays = (seating[everyone, batch.players] == 1) & (actions >= 0) & (actions < TAKE)
        np.add.at(faces, (rivals[plays], actions[plays] % 2), 1)

    agents = both_agents(rules, values) + pool
    played = play_games(agents, rules, games, seed, seating=seating, watch=count_faces, threads=1)
    hidden = (faces[:, 1] / faces.sum(axis=1)).min()
    shares = played.shares[everyone, seats]
    fine = 2 * max(0, HIDDEN_SHARE - hidden)
    if rules.players == 2:
        fine += 2 * (1 - shares[rivals == 0].mean())  # a serious player hardly ever loses to `greedy`
    return shares.mean() - fine, hidden


def tune(rules: Rules, generations: int, games: int, seed: int, pairs: int = 14) -> np.ndarray:
    random = np.random.default_rng(seed)
    mean = tuned_weights(rules.players).view(np.float64)
    scale, past = 0.2 + 0.2 * np.abs(mean), [mean]
    for generation in range(generations):
        rivals = [past[random.integers(len(past))], mean]
        pool = ["greedy", stasher(rules, mean), *(agent for values in rivals for agent in both_agents(rules, values))]
        noise = random.standard_normal((pairs, len(mean)))
        candidates = mean + scale * np.concatenate([noise, -noise]) * (1 - 0.5 * generation / generations)
        candidates[:, SUSPICION] = np.maximum(candidates[:, SUSPICION], 1)
        deals = int(random.integers(2**32, 2**63))  # far from the small seeds of published figures
        results = np.array([fitness(rules, values, pool, games, deals) for values in candidates])
        best = np.argsort(-results[:, 0])[:pairs]
        mean = np.average(candidates[best], axis=0, weights=np.log((pairs + 0.5) / np.arange(1, pairs + 1)))
        past.append(mean)
        print(f"generation {generation}: fitness and hidden share {results.mean(axis=0).round(3)}", file=sys.stderr)
    return np.mean(past[-5:], axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in {"players": 2, "generations": 45, "games": 3000, "seed": 0}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    given = parser.parse_args()
    tuned = tune(Rules(players=given.players), given.generations, given.games, given.seed)
    print(json.dumps(dict(zip(TUNED, tuned.round(2).tolist(), strict=True))))
