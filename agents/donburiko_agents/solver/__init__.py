"""Exact answers for one-round, two-player rules: the tree, best responses and equilibria."""
