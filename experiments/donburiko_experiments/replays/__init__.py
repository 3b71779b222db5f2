"""Recorded games to look at: their bluffs, a review for a page, and animations."""
