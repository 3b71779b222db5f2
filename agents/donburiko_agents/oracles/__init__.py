"""Agents that see all cards. They are controls for experiments, and never fair players."""
