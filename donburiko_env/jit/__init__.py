"""How kernels are compiled, cached and threaded. Nothing here knows the game."""
