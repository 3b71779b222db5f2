"""Grades: what any agent's moves lose against the solver."""
