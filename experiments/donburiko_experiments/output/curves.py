"""A sweep's learning curves on one axis, as a figure for a paper and as CSV."""

import io
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Table
from donburiko_env.render.words import rules_name
from donburiko_env.utils import write_whole
from donburiko_experiments.runs.estimates import mean_of_estimates

Summary = dict[str, Any]  # a sweep's result, a run's, or a point of its curves, as JSON

_AXES = {"env_steps": "Environment steps", "cpu_seconds": "CPU seconds of training"}
_OLD_AXES = {"steps": "Steps", "seconds": "Seconds of training"}  # for runs that began before the others were counted
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # of Okabe and Ito
_MARKERS = "osD^vPX*"


class Measure(NamedTuple):
    """A figure in a curve's points. `of` gives its value there, if any, and `interval` its noise of measurement."""

    label: str
    of: Callable[[Summary], float | None]
    interval: Callable[[Summary], Any] = lambda _: None
    scale: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)  # that no value can pass, before the scale


class Band(NamedTuple):
    """A value for each point: the means over seeds, and the ends of their 95% intervals."""

    places: np.ndarray
    means: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def band(runs: list[Summary], axis: str, measure: Measure) -> Band:
    """It covers the spread between seeds and the noise of measurement. Nothing is smoothed.

    Seeds reach a point after slightly different steps, so points are matched by their order.
    """
    curves = [[point for point in run["curves"] if measure.of(point) is not None] for run in runs]
    count = min(map(len, curves))
    matched = [curve[: count - 1] + curve[-1:] if count else [] for curve in curves]
    rows = []
    for points in zip(*matched, strict=True):
        values: Any = list(map(measure.of, points))
        intervals = list(map(measure.interval, points))
        if len(points) > 1:
            mean, (low, high) = mean_of_estimates(values, intervals, *measure.limits)
        else:
            mean = values[0]
            low, high = intervals[0] or (mean, mean)
        rows.append([np.mean([point[axis] for point in points]), mean, low, high])
    return Band(*np.reshape(rows, (count, 4)).T)


def _figure_at(key: str) -> tuple[Callable[[Summary], Any], Callable[[Summary], Any]]:
    return lambda point: point.get(key), lambda point: point.get(f"{key}_interval")


def _measures(points: list[Summary], reward: str) -> list[Measure]:
    if any("nash_conv" in point for point in points):
        unit = "points" if reward == "margin" else "wins less losses"
        return [Measure(f"Exact NashConv ({unit})", *_figure_at("nash_conv"), limits=(0, np.inf))]
    strength = Measure(
        "Win share against honest (%)",
        lambda point: point["win_share"]["honest"],
        lambda point: point["interval"]["honest"],
        scale=100,
        limits=(0, 1),
    )
    if any("round_exploitability" in point for point in points):
        label = "Exploitability per round\n(points of win share)"
        return [Measure(label, *_figure_at("round_exploitability"), scale=100, limits=(-1, 1)), strength]
    return [strength]


def _runs(summary: Summary) -> dict[str, list[Summary]]:
    return {name: [summary["runs"][run] for run in variant["runs"]] for name, variant in summary["variants"].items()}


def curves_figure(summary: Summary) -> Any:
    """A row of panels for each measure under each of the rules and rewards. It needs no display."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    variants, games = _runs(summary), dict[tuple[str, str], dict[str, list[Summary]]]()
    for name, runs in variants.items():
        games.setdefault((rules_name(runs[0]["rules"]), runs[0]["recipe"]["reward"]), {})[name] = runs
    if not (everything := _points(variants)):
        raise ValueError("these runs have no curves: give the sweep a folder, or eval_every")
    axes = _AXES if all(point.get("env_steps") is not None for point in everything) else _OLD_AXES
    rows = [(game, measure) for game, some in games.items() for measure in _measures(_points(some), game[1])]
    styles = dict(zip(variants, zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)), strict=False))
    figure, lines = Figure(figsize=(7, 0.5 + 2.6 * len(rows)), dpi=150, layout="constrained"), {}
    for (game, measure), panels in zip(rows, figure.subplots(len(rows), 2, sharey="row", squeeze=False), strict=True):
        for panel, (axis, label) in zip(panels, axes.items(), strict=True):
            for name, runs in games[game].items():
                colour, marker = styles[name]
                places, *values = band(runs, axis, measure)
                means, lows, highs = measure.scale * np.array(values)
                (lines[name],) = panel.plot(places, means, color=colour, marker=marker, markersize=4, linewidth=1.3)
                panel.fill_between(places, lows, highs, color=colour, alpha=0.13, linewidth=0)
            panel.set(xlabel=label, xlim=(0, None))
            panel.set_title(f"{game[0]}, reward {game[1]}", fontsize=9, wrap=True)
            panel.grid(alpha=0.3)
        lowest = min(panels[0].dataLim.y0, 0)  # the data's limits include the bands
        panels[0].set(ylabel=measure.label, ylim=(1.05 * lowest, None))
        panels[0].xaxis.set_major_formatter(EngFormatter(sep=""))
    seeds = len(next(iter(variants.values())))
    title = f"Means of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed"
    columns = max(1, min(6, 60 // (2 + max(map(len, lines)))))
    legend: Summary = {"title": title, "ncols": columns, "fontsize": 9, "title_fontsize": 9, "frameon": False}
    # Older versions of Matplotlib leave out a label that starts with an underscore.
    figure.legend(list(lines.values()), [f" {name}" for name in lines], loc="outside lower center", **legend)
    return figure


def _points(variants: dict[str, list[Summary]]) -> list[Summary]:
    return [point for runs in variants.values() for run in runs for point in run["curves"]]


def curves_csv(summary: Summary) -> str:
    """A line for each point of each run."""
    keys = "steps", "env_steps", "seconds", "cpu_seconds", "nash_conv"
    per_round = "round_exploitability", "round_exploitability_low", "round_exploitability_high"
    rows = (
        [
            *(name, run["recipe"]["method"], rules_name(run["rules"]), run["recipe"]["reward"], run["seed"]),
            *map(point.get, keys),
            point["win_share"]["honest"],
            point.get("round_exploitability"),
            *point.get("round_exploitability_interval", [None, None]),
        ]
        for name, runs in _runs(summary).items()
        for run in runs
        for point in run["curves"]
    )
    return as_csv(
        Table("", ("variant", "method", "rules", "reward", "seed", *keys, "win_share_against_honest", *per_round), rows)
    )


def write_curves(summary: Summary, folder: Path) -> None:
    import matplotlib

    write_whole(folder / "curves.csv", curves_csv(summary))
    figure = curves_figure(summary)
    for kind, metadata in (("png", None), ("pdf", {"CreationDate": None})):
        with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
            figure.savefig(picture := io.BytesIO(), format=kind, metadata=metadata)
        write_whole(folder / f"curves.{kind}", picture.getvalue())
