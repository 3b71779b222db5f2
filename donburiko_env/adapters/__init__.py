"""The game as other libraries want it. Each module needs its own extra."""
