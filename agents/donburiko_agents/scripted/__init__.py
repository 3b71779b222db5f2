"""Compiled agents that follow fixed scripts, and read nothing but the observation."""

from donburiko_agents.scripted.planners import Bluffer, Honest
from donburiko_agents.scripted.simple import Greedy, Random

__all__ = ["Bluffer", "Greedy", "Honest", "Random"]
