"""A plain MaskablePPO model, entered in a tournament as it stands in memory.

python experiments/examples/live_model.py [STEPS]
"""

import sys

from sb3_contrib import MaskablePPO

from donburiko_agents.training import SeatVecEnv
from donburiko_experiments import tournament

if __name__ == "__main__":
    env = SeatVecEnv("duel", opponents=["greedy"], num_envs=256, reward="margin")
    model = MaskablePPO("MlpPolicy", env, n_steps=16, batch_size=512, n_epochs=2, learning_rate=2e-3, seed=0)
    model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 500_000)
    print(tournament({"model": model, "random": "random", "greedy": "greedy"}, "duel", games=2000, versus=True))
