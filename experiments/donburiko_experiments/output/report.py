"""The report: one HTML page that fetches nothing and runs no script."""

import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.output import figures

_MOST_DIFFERENCES = 45


@dataclass(frozen=True)
class Scale:
    """Places values along a plot, in per cent of its width."""

    low: float
    high: float
    mark: float

    @classmethod
    def around(cls, intervals: Iterable[list[float]], mark: float) -> "Scale":
        ends = [mark, *(end for interval in intervals for end in interval)]
        return cls(min(ends), max(ends), mark)

    def down(self, value: float) -> str:
        """For an upright axis, in per cent from its top."""
        return self.at(self.low + self.high - value)

    def at(self, value: float) -> str:
        return f"{3 + 94 * (value - self.low) / ((self.high - self.low) or 1):.2f}%"


def shade(ahead: float) -> str:
    """Blue for ahead and orange for behind, pale enough for dark text."""
    return f"hsl({212 if ahead > 0.5 else 28} 75% {98 - 64 * abs(ahead - 0.5):.0f}%)"


@functools.cache
def template(path: Path) -> Any:
    import jinja2  # slow to import

    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.loader = jinja2.FileSystemLoader(Path(__file__).parent)  # for tables.css
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}  # unsorted: moves come likeliest first
    return pages.from_string(path.read_text(encoding="utf-8"))


def page(summary: dict[str, Any]) -> str:
    gaps = sorted(map(figures.leader_first, summary["differences"]), key=lambda gap: gap["win_share"])
    return template(Path(__file__).with_name("report.html")).render(
        summary=summary,
        order=figures.ranked(summary),
        gaps=gaps[:_MOST_DIFFERENCES],
        show=figures,
        scale=Scale.around,
        Scale=Scale,
        shade=shade,
        bluffing_figures=FIGURES,
        rules=json.dumps(summary["rules"]),
    )
