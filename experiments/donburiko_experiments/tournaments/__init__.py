"""Duplicate tournaments: every deal is played in every seating, and the deal is the unit of the statistics."""
