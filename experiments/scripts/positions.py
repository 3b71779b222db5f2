"""Solve the shipped test positions anew, and say what share of the decisions they cover.

    python experiments/scripts/positions.py [micro] [mini] [small] [duel] [standard-2]

They are part of the benchmark, so other ones need a new `VERSION` in solver/positions/solved.py.
"""

import sys

from donburiko_agents.solver.positions.drawing import ENDGAME_CARDS
from donburiko_agents.solver.positions.solved import SHIPPED, Store

# Each is enough for a grade of 5,000 calls. Few of micro's public states need mixing.
COUNTS = {"micro": 5000, "mini": 2600, "small": 2600, "duel": 2600, "standard-2": 2600}

for rules, path in SHIPPED.items():
    name = path.stem.removeprefix("positions-")
    if name not in (sys.argv[1:] or COUNTS):
        continue
    store = Store(rules, 0, "test")
    store.first(COUNTS[name])
    store.write(path)
    mixing = sum(position.asked > 0 for position in store.positions)
    print(f"{name}: {len(store.positions):,} positions, {mixing} to lock, {path.stat().st_size:,} bytes")
    for cards in range(ENDGAME_CARDS + 1):
        solved, drawn = (store.counts[f"{what} at {cards}"] for what in ("solved", "drawn"))
        print(f"  with {cards} cards in the hands, {solved:,} of {drawn:,} decisions were small enough", flush=True)
