"""Sweeps: many training runs, and the tournament between them."""
