"""All that is particular to Stable-Baselines3: `ppo` and `mirror` are built on `SB3Learner`."""

from donburiko_agents.training.sb3.buffer import TrajectoryBuffer
from donburiko_agents.training.sb3.learner import SB3Learner
from donburiko_agents.training.sb3.policies import declares, log_probs_and_values

__all__ = ["SB3Learner", "TrajectoryBuffer", "declares", "log_probs_and_values"]
