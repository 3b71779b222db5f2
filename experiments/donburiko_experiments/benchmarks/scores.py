"""How the benchmark's scores are named and shown."""

from typing import Any, NamedTuple

from donburiko_agents.results.tables import Estimate


class Score(NamedTuple):
    heading: str
    style: str
    interval: str  # its key in a result
    meaning: str


LOSSES = "ev_loss", "locked_loss"
SCORES = {
    "win_share": Score(
        "Win share",
        "share",
        "interval",
        "Win share is the agent's share of the wins against a frozen field of opponents, over all seats. Higher is "
        "better. The bluffing figures come from the same games.",
    ),
    "ev_loss": Score(
        "EV loss",
        "fine gap",
        "ev_loss_interval",
        "EV loss is what one move gives up against the equilibrium: in percentage points of win share, or on a "
        "one-round track in points of margin. Lower is better.",
    ),
    "locked_loss": Score(
        "Node-locked loss",
        "fine gap",
        "locked_loss_interval",
        "Node-locked loss is what a decision gives up, where the equilibrium must mix, to an opponent who knows how "
        "often the agent makes each move there. It has the units of EV loss. Lower is better.",
    ),
    "nash_conv": Score(
        "NashConv",
        "exact",
        "nash_conv_interval",  # it is exact, so only a group's has an interval
        "NashConv is what exact best responses gain in the two seats, in points of margin a game. Lower is better.",
    ),
    "round_exploitability": Score(
        "Exploitability per round",
        "gap",
        "round_exploitability_interval",
        "Exploitability per round is the percentage points of win share that a searching responder, which knows the "
        "policy, gains in one round. Lower is better, and a better response may gain more.",
    ),
    # Only results of versions 1 and 2 have these.
    "first_round_gain": Score("First-round gain", "gap", "first_round_gain_interval", ""),
    "responder_win_share": Score("Responder's win share", "share", "responder_interval", ""),
}


def score_cell(figures: dict[str, Any], score: str) -> Estimate | None:
    """None if the track has no such figure. Version 2 also attacked through a model, which is no score."""
    if figures.get(score) is None or (score == "round_exploitability" and figures["attack"] != "policy"):
        return None
    is_margin = score in LOSSES and figures["rules"]["rounds"] == 1
    return Estimate(
        figures[score], figures.get(SCORES[score].interval), "fine points" if is_margin else SCORES[score].style
    )
