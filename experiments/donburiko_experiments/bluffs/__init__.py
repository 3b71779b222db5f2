"""Bluffing, measured: a row for each decision, and what the rows add up to."""
