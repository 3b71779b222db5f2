"""Fits the shipped tables of `round_values` again, and compares them with the files, which must never change.

python experiments/scripts/value_tables.py

A table that has no file yet is written.
"""

import numpy as np

from donburiko_agents.pretrained.champions import CHAMPIONS
from donburiko_agents.search.value_table import ValueTable, shipped_path

if __name__ == "__main__":
    for rules, name in CHAMPIONS.items():
        if rules.rounds == 1:
            continue
        fitted = ValueTable.fit(rules)
        if not shipped_path(rules).exists():
            fitted.save(shipped_path(rules))
        shipped = ValueTable.load(shipped_path(rules))
        openings = shipped.opening_points, shipped.opening_rounds
        gap = np.abs(fitted(*openings) - shipped(*openings)).max()
        print(f"{name}: {len(shipped.opening_rounds):,} openings, on which the win shares differ by at most {gap:.4f}")
