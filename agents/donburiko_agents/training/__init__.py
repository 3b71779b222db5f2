"""Stable-Baselines3 glue and self-play: the only code here that imports torch."""

from donburiko_env.extras import require

require("sb3_contrib", "train")

from donburiko_agents.training.policies import Features  # noqa: E402
from donburiko_agents.training.row_policy import RowPolicy  # noqa: E402
from donburiko_agents.training.run import TrainingResult, train  # noqa: E402
from donburiko_agents.training.self_play import DivergedError, SelfPlayPPO  # noqa: E402
from donburiko_agents.training.vec_env import SeatVecEnv  # noqa: E402

__all__ = ["DivergedError", "Features", "RowPolicy", "SeatVecEnv", "SelfPlayPPO", "TrainingResult", "train"]
