"""The kit that the built-in methods are made of. They use nothing of it that a learner of your own can't import."""

from donburiko_agents.base.policy import Policy, draw, policy_of
from donburiko_agents.base.repeats import distinct
from donburiko_agents.networks.row_features import RowFeatures
from donburiko_agents.networks.row_network import layer_sizes
from donburiko_agents.settings import (
    AgentSetting,
    AgentsSetting,
    Count,
    Momentum,
    OpponentSettings,
    PolicyGradientSettings,
    Rollout,
    Share,
    Weight,
    Width,
    name_of,
)
from donburiko_agents.training.common.average_policy import AveragePolicy, ReservoirModel
from donburiko_agents.training.common.averaging import snapshot, update_average
from donburiko_agents.training.common.base_learner import BaseLearner, BaseSettings, BufferSettings, fitted_iterations
from donburiko_agents.training.common.branches import Branches, InfoStates
from donburiko_agents.training.common.buffers import ReplayBuffer, ReservoirBuffer
from donburiko_agents.training.common.collector import LAST, Collector, Experience, Ply, gae, reward_unit, self_play
from donburiko_agents.training.common.critic import Critic, Evaluation
from donburiko_agents.training.common.dqn import DQN, DQNSettings
from donburiko_agents.training.common.mirror_descent import LOG_FLOOR, mirror_step
from donburiko_agents.training.common.neurd import neurd_loss, sampled_advantages
from donburiko_agents.training.common.opponents import Opponents
from donburiko_agents.training.common.optimizer import MuonWithAdam, descend
from donburiko_agents.training.common.privileged import NUM_PRIVILEGED, privileged_features
from donburiko_agents.training.common.rounds import OngoingGames, Rounds
from donburiko_agents.training.common.row_layers import (
    NEVER,
    arrays_of,
    as_tensor,
    as_tensors,
    embed,
    entropy_of,
    log_probs_of,
    logits_of,
    make_layers,
    masked,
    values_of,
)
from donburiko_agents.training.common.row_model import RowActorCritic, RowModel
from donburiko_agents.training.common.start import row_pairs, start_from
from donburiko_agents.training.common.state import pack, unpack
from donburiko_agents.training.learner import DivergedError, Metrics, ShortRunWarning, State

__all__ = [
    "DQN",
    "LAST",
    "LOG_FLOOR",
    "NEVER",
    "NUM_PRIVILEGED",
    "AgentSetting",
    "AgentsSetting",
    "AveragePolicy",
    "BaseLearner",
    "BaseSettings",
    "Branches",
    "BufferSettings",
    "Collector",
    "Count",
    "Critic",
    "DQNSettings",
    "DivergedError",
    "Evaluation",
    "Experience",
    "InfoStates",
    "Metrics",
    "Momentum",
    "MuonWithAdam",
    "OngoingGames",
    "OpponentSettings",
    "Opponents",
    "Ply",
    "Policy",
    "PolicyGradientSettings",
    "ReplayBuffer",
    "ReservoirBuffer",
    "ReservoirModel",
    "Rollout",
    "Rounds",
    "RowActorCritic",
    "RowFeatures",
    "RowModel",
    "Share",
    "ShortRunWarning",
    "State",
    "Weight",
    "Width",
    "arrays_of",
    "as_tensor",
    "as_tensors",
    "descend",
    "distinct",
    "draw",
    "embed",
    "entropy_of",
    "fitted_iterations",
    "gae",
    "layer_sizes",
    "log_probs_of",
    "logits_of",
    "make_layers",
    "masked",
    "mirror_step",
    "name_of",
    "neurd_loss",
    "pack",
    "policy_of",
    "privileged_features",
    "reward_unit",
    "row_pairs",
    "sampled_advantages",
    "self_play",
    "snapshot",
    "start_from",
    "unpack",
    "update_average",
    "values_of",
]
