"""Beliefs, and the agents that search: IS-MCTS, `AGENT+search` and the responder."""
