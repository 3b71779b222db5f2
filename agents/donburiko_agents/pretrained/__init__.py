"""The shipped weights, each with its config and its card."""
