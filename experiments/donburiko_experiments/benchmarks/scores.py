"""How the benchmark's scores are named and written, in every format."""

from typing import Any

from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.output.figures import estimate, number

HEADINGS = {
    "nash_conv": "NashConv",
    "win_share": "Win share",
    "round_exploitability": "Exploitability per round",
    "first_round_gain": "First-round gain",
    "responder_win_share": "Responder's win share",
}
# The key of each score's interval. NashConv is exact, so only a group's has one.
INTERVALS = {
    "nash_conv": "nash_conv_interval",
    "win_share": "interval",
    "round_exploitability": "round_exploitability_interval",
    "first_round_gain": "first_round_gain_interval",
    "responder_win_share": "responder_interval",
}
_STYLES = {
    "nash_conv": "exact",
    "win_share": "share",
    "round_exploitability": "gap",
    "first_round_gain": "gap",
    "responder_win_share": "share",
}


def score_text(figures: dict[str, Any], score: str) -> str:
    """
    >>> score_text({"win_share": 0.5, "interval": [0.49, 0.512]}, "win_share"), score_text({}, "nash_conv")
    ('50.0% [49.0, 51.2]', '-')
    """
    if figures.get(score) is None:
        return "-"
    return estimate(figures[score], figures.get(INTERVALS[score]), _STYLES[score])


def score_latex(figures: dict[str, Any], score: str) -> str:
    """With the distances to the interval's ends, which take less room than the ends.

    >>> score_latex({"win_share": 0.5, "interval": [0.49, 0.512]}, "win_share")
    '$50.0_{-1.0}^{+1.2}$'
    """
    if (value := figures.get(score)) is None:
        return "--"
    style = "fine points" if score == "nash_conv" else "gap"
    ends = (number(end - value, style) for end in figures.get(INTERVALS[score], ()))
    scripts = "".join(f"{mark}{{{end}}}" for mark, end in zip("_^", ends, strict=False))
    cell = f"${number(value, _STYLES[score], unit=False).lstrip('+')}{scripts}$"
    is_marked = score == "round_exploitability" and figures["attack"] != "policy"
    return f"{cell} ({figures['attack']})" if is_marked else cell


def bluffing_text(own: dict[str, Any], key: str) -> str:
    figure = own["bluffing"][key]
    return estimate(figure["value"], figure["interval"], FIGURES[key][1]) if figure else "-"
