"""A learner's seat against opponents: as arrays for Gymnasium, or as text for language models."""
