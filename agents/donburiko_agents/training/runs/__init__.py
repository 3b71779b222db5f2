"""What every run has, whichever its method: the loop, checkpoints, curves and resuming."""
