"""Ways to play Donburiko: scripted agents, networks, one seat against opponents, and training."""

import importlib
from typing import Any

import gymnasium

from donburiko_agents.features import NUM_FEATURES
from donburiko_agents.inputs import featurize
from donburiko_agents.language import LanguageAgent
from donburiko_agents.network import Network
from donburiko_agents.no_hiding import without_hiding
from donburiko_agents.play import play_games
from donburiko_agents.policy import PolicyAgent, PolicyError
from donburiko_agents.recipe import Recipe, read_recipe
from donburiko_agents.registry import load
from donburiko_agents.replies import parse_reply
from donburiko_agents.row_network import RowNetwork
from donburiko_agents.seat_env import SeatEnv
from donburiko_agents.seat_vector_env import SeatVectorEnv
from donburiko_agents.solver.exploit import Exploitability, exploitability
from donburiko_agents.solver.solve import Solution, solve
from donburiko_agents.table import AgentError
from donburiko_agents.trajectories import Trajectories, Trajectory, collect_trajectories

__all__ = [
    "NUM_FEATURES",
    "AgentError",
    "Exploitability",
    "LanguageAgent",
    "Network",
    "PolicyAgent",
    "PolicyError",
    "Recipe",
    "RowNetwork",
    "SeatEnv",
    "SeatVectorEnv",
    "Solution",
    "Trajectories",
    "Trajectory",
    "collect_trajectories",
    "exploitability",
    "featurize",
    "load",
    "parse_reply",
    "play_games",
    "read_recipe",
    "solve",
    "without_hiding",
]

# With no wrapper, which would hide `action_masks`. The environment checks the order of calls itself.
gymnasium.register(
    "Donburiko-v0",
    entry_point="donburiko_agents.seat_env:SeatEnv",
    vector_entry_point="donburiko_agents.seat_vector_env:SeatVectorEnv",
    order_enforce=False,
    disable_env_checker=True,
)


def __getattr__(name: str) -> Any:
    # These need torch, so they load on first use.
    if name in ("SeatVecEnv", "train"):
        return getattr(importlib.import_module("donburiko_agents.training"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
