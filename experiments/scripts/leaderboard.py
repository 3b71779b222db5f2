"""Writes the manual's leaderboard from the results in experiments/results/benchmark/.

python experiments/scripts/leaderboard.py
python experiments/scripts/leaderboard.py honest champion:1

Any agents that are named are benchmarked first, and their results stored. A run that was killed goes on in runs/.
"""

import re
import sys
from pathlib import Path

from donburiko_experiments import BenchmarkResult, benchmark, leaderboard

ROOT = Path(__file__).parents[2]
RESULTS, PAGE = ROOT / "experiments" / "results" / "benchmark", ROOT / "docs" / "results.md"
MARK = "<!-- experiments/scripts/leaderboard.py writes the rest of this page. -->\n"


def page() -> str:
    """The page of results, with the tables after its mark written anew."""
    prose, _ = PAGE.read_text(encoding="utf-8").split(MARK)
    tables = leaderboard(sorted(RESULTS.glob("*.json"))).to_markdown()
    subsections = tables.replace("\n## ", "\n### ")
    return f"{prose}{MARK}\n{subsections}"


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
