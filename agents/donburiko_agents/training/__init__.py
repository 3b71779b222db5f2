"""Training by self-play: the only code here that imports torch."""

from donburiko_env.utils import require

require("sb3_contrib", "train")

# ruff: noqa: E402
from donburiko_agents.training.common.state import pack, unpack
from donburiko_agents.training.learner import DivergedError, Learner, ShortRunWarning
from donburiko_agents.training.learners.deep_cfr import DeepCFRSettings
from donburiko_agents.training.learners.distill import DistillSettings
from donburiko_agents.training.learners.mmd import MMDSettings
from donburiko_agents.training.learners.nfsp import NFSPSettings
from donburiko_agents.training.learners.psro import PSROSettings
from donburiko_agents.training.learners.rnad import RNaDSettings
from donburiko_agents.training.run import TrainingResult, train
from donburiko_agents.training.sb3.model import SelfPlayPPO
from donburiko_agents.training.sb3.policies import Features
from donburiko_agents.training.sb3.row_policy import RowPolicy
from donburiko_agents.training.sb3.vec_env import SeatVecEnv

__all__ = [
    "DeepCFRSettings",
    "DistillSettings",
    "DivergedError",
    "Features",
    "Learner",
    "MMDSettings",
    "NFSPSettings",
    "PSROSettings",
    "RNaDSettings",
    "RowPolicy",
    "SeatVecEnv",
    "SelfPlayPPO",
    "ShortRunWarning",
    "TrainingResult",
    "pack",
    "train",
    "unpack",
]
