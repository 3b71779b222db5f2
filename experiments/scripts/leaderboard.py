"""Writes the manual's leaderboard from the results in experiments/results/benchmark/.

python experiments/scripts/leaderboard.py
python experiments/scripts/leaderboard.py honest champion:1

Any agents that are named are benchmarked first, and their results stored. A run that was killed goes on in runs/.
"""

import re
import sys
from pathlib import Path

from donburiko_experiments import BenchmarkResult, benchmark, leaderboard
from donburiko_experiments.benchmarks.suite import VERSION

ROOT = Path(__file__).parents[2]
RESULTS, PAGE = ROOT / "experiments" / "results" / "benchmark", ROOT / "docs" / "leaderboard.md"
OPENING = f"""# Leaderboard

These are the scores on version {VERSION} of [the benchmark](benchmark.md#the-scores), with 95% intervals.
Exploitability is in percentage points of win share, and compares only within one table. The last table says who
trained against the field, or began as weights that did, which flatters a win share. Entries marked quick met a weaker
responder, so their low figures show little.

`python experiments/scripts/leaderboard.py` writes this page from the results in `experiments/results/benchmark/`.

"""


def page() -> str:
    return OPENING + leaderboard(sorted(RESULTS.glob("*.json"))).to_markdown()


def store(agent: str) -> None:
    stem = re.sub(r"\W+", "-", agent).strip("-")
    out, stored = Path("runs", f"benchmark-{stem}"), RESULTS / f"{stem}.json"
    earlier = BenchmarkResult.load(stored).to_dict() if stored.exists() else {}
    result = benchmark(agent, name=earlier.get("name"), cost=earlier.get("cost"), out=out, resume=out.exists())
    stored.write_text(result.to_json(), encoding="utf-8")


if __name__ == "__main__":
    for agent in sys.argv[1:]:
        store(agent)
    PAGE.write_text(page(), encoding="utf-8")
