"""Solved positions: decisions with the equilibrium's policy and the value of every legal move."""
