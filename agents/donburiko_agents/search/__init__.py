"""`search:N`: information-set Monte Carlo tree search, the strong baseline that needs no training."""

from donburiko_agents.search.ismcts import Search

__all__ = ["Search"]
