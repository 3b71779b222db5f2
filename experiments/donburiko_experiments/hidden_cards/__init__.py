"""Deception, measured: what each hidden card made its victim do and believe, and what hiding it was worth."""
