"""Where work runs: here, on processes, or on Ray."""
