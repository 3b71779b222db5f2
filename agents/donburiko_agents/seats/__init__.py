"""One seat against opponents, for Gymnasium."""
