"""A person at a table with agents: the game itself, its file, and the terminal."""
