"""Stable-Baselines3 glue and training: the only code here that imports torch."""

from donburiko_env.extras import require

require("sb3_contrib", "train")

from donburiko_agents.training.ppo import TrainingResult, train  # noqa: E402
from donburiko_agents.training.vec_env import SeatVecEnv  # noqa: E402

__all__ = ["SeatVecEnv", "TrainingResult", "train"]
