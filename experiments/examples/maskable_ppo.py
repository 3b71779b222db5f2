"""Plain MaskablePPO on `SeatEnv`: no wrapper, no features, and the model goes into a tournament as it is.

python experiments/examples/maskable_ppo.py [STEPS]
"""

import sys

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env

from donburiko_agents import SeatEnv
from donburiko_experiments import tournament

if __name__ == "__main__":
    env = make_vec_env(lambda: SeatEnv("duel", opponents=["greedy"], reward="margin"), n_envs=32)
    model = MaskablePPO("MlpPolicy", env, n_steps=64, batch_size=256, n_epochs=4, learning_rate=2e-3, gamma=0.9, seed=0)
    model.learn(int(sys.argv[1]) if len(sys.argv) > 1 else 200_000)
    print(tournament({"model": model, "greedy": "greedy"}, "duel", games=2000, seed=1))
