"""A file for each method of training."""
