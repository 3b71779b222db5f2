"""OpenSpiel's Monte Carlo CFR on `micro`, judged by our exact best response, and entered in a tournament.

python experiments/examples/open_spiel_cfr.py [ITERATIONS]
"""

import sys

import numpy as np
from open_spiel.python.algorithms.external_sampling_mccfr import ExternalSamplingSolver

from donburiko_agents import exploitability
from donburiko_agents.open_spiel import from_open_spiel, load_game
from donburiko_experiments import tournament

if __name__ == "__main__":
    iterations = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    np.random.seed(0)  # noqa: NPY002 - the solver draws from NumPy's global generator
    game = load_game("micro", reward="margin")
    solver = ExternalSamplingSolver(game)
    for done in range(iterations + 1):
        if done:
            solver.iteration()
        if done in (0, iterations // 10, iterations):
            agent = from_open_spiel(solver.average_policy(), game)
            print(f"NashConv after {done:,} iterations: {exploitability(agent, 'micro').nash_conv:.3f} points a game")
    print(tournament({"cfr": agent, "greedy": "greedy"}, "micro", games=2000, seed=1))
