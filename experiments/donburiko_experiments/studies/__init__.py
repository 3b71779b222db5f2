"""Experiments that train agents: sweeps, learned exploiters and the demo."""
