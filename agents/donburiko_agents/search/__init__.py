"""Beliefs, and the agents that search: IS-MCTS, `AGENT+search` and the responder."""

from donburiko_agents.search.ismcts import Search

__all__ = ["Search"]
