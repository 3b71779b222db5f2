"""A group's figures, such as those of one method's seeds, from the figures of its members."""

import math
from collections.abc import Sequence
from typing import Any

from donburiko_experiments.bluffs.figures import ACTION, BLUFFING, KINDS, with_controls
from donburiko_experiments.runs.estimates import mean_of_estimates

Figures = dict[str, Any]

_SHARE = 0, 1
_GAIN = -1, 1
_ANY = -math.inf, math.inf
# Each score's key, that of its interval, and the range that it lies in.
_SCORES = {
    "win_share": ("interval", _SHARE),
    "margin": ("margin_interval", _ANY),
    "nash_conv": ("nash_conv_interval", (0, math.inf)),
    "round_exploitability": ("round_exploitability_interval", _GAIN),
    "ev_loss": ("ev_loss_interval", (0, math.inf)),
    "locked_loss": ("locked_loss_interval", (0, math.inf)),
}
_RANGES = {"share": _SHARE, "points": _ANY, "bits": (0, math.inf)}


def track_of_group(members: Sequence[Figures]) -> Figures:
    """One track of the benchmark, with the keys that each member has. Counts are summed, but sizes are a member's."""
    group = _scores(members)
    group["source"] = ", ".join(dict.fromkeys(own["source"] for own in members))
    group["field"] = {one: _scores([own["field"][one] for own in members]) for one in members[0]["field"]}
    group["bluffing"] = bluffing_of_group([own["bluffing"] for own in members])
    group["deception"] = {kind: _deception([own["deception"][kind] for own in members]) for kind in KINDS}
    for key in ("fallbacks", "cut_off", "training_steps"):
        counts = [own[key] for own in members]
        group[key] = None if None in counts else sum(counts)
    if "grade" in group:
        group["grade"] = {key: sum(own["grade"][key] for own in members) for key in ("questions", "calls", "fallbacks")}
    for key in ("changes", "trained_against"):
        group[key] = list(dict.fromkeys(entry for own in members for entry in own[key]))
    group["missing"] = {score: cause for own in members for score, cause in own["missing"].items()}
    return group


def bluffing_of_group(members: Sequence[Figures]) -> Figures:
    """A figure is the mean over the members, and None unless each of them has it."""
    group = {key: sum(own[key] for own in members) for key in members[0] if key not in BLUFFING}
    for key, (_, style, *_) in BLUFFING.items():
        figures = [own[key] for own in members]
        group[key] = None
        if None not in figures:
            values = [figure["value"] for figure in figures]
            value, interval = mean_of_estimates(values, [figure["interval"] for figure in figures], *_RANGES[style])
            group[key] = {"value": value, "interval": interval, "cases": sum(figure["cases"] for figure in figures)}
    return group


def _deception(members: Sequence[Figures]) -> Figures:
    counts = [key for key in members[0] if all(isinstance(own.get(key), int) for own in members)]
    group = {key: sum(own[key] for own in members) for key in counts}
    for key, figure in with_controls(ACTION).items():
        values: list[Any] = [own.get(key) for own in members]
        intervals = [own.get(f"{key}_interval") for own in members]
        found = (None, None) if None in values else mean_of_estimates(values, intervals, *(figure.bounds or _SHARE))
        group[key], group[f"{key}_interval"] = found
    return group


def _scores(members: Sequence[Figures]) -> Figures:
    """The scores' means, and whatever else all members agree on."""
    first = members[0]
    group = {key: value if all(own.get(key) == value for own in members) else None for key, value in first.items()}
    for score, (interval, bounds) in _SCORES.items():
        values = [own.get(score) for own in members]
        if None in values:
            group |= dict.fromkeys({score, interval} & group.keys())
        else:
            intervals = [own.get(interval) for own in members]
            group[score], group[interval] = mean_of_estimates([own[score] for own in members], intervals, *bounds)
    return group
