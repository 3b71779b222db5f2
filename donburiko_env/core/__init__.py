"""The compiled game: its state, rules, legal moves, scoring, rewards, observations and worlds."""
