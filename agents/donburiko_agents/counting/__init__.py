"""What one observation says about the cards, as kernels for scripted agents, search and features."""
