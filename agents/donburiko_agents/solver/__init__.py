"""Exact answers for two players: trees, best responses and equilibria. `subgames/` builds on the files beside it."""
