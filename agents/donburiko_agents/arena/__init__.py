"""Agents seated at a batch of games."""
