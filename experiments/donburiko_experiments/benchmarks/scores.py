"""How the benchmark's scores are named and shown."""

from typing import Any, NamedTuple

from donburiko_agents.results.tables import Estimate


class Score(NamedTuple):
    heading: str
    style: str
    interval: str  # its key in a result


SCORES = {
    "nash_conv": Score("NashConv", "exact", "nash_conv_interval"),  # it is exact, so only a group's has an interval
    "win_share": Score("Win share", "share", "interval"),
    "round_exploitability": Score("Exploitability per round", "gap", "round_exploitability_interval"),
    "first_round_gain": Score("First-round gain", "gap", "first_round_gain_interval"),
    "responder_win_share": Score("Responder's win share", "share", "responder_interval"),
}


def score_cell(figures: dict[str, Any], score: str) -> Estimate | None:
    if figures.get(score) is None:
        return None
    return Estimate(figures[score], figures.get(SCORES[score].interval), SCORES[score].style)
