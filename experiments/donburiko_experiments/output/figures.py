"""How figures and the facts of a run read, in every format."""

from collections.abc import Sequence
from typing import Any

from donburiko_agents.base.oracle import SEES_ALL_CARDS
from donburiko_agents.language.agent import RAISE_THE_LIMIT
from donburiko_agents.results.tables import number
from donburiko_env.render.words import rules_name

BASELINE = "random (baseline)"
FEW_DEALS = 30


def span(interval: Sequence[float] | None, style: str) -> str:
    return "" if interval is None else f"[{number(interval[0], style, False)}, {number(interval[1], style, False)}]"


def estimate(value: float, interval: Sequence[float] | None, style: str) -> str:
    """
    >>> estimate(0.5321, [0.51, 0.554], "share")
    '53.2% [51.0, 55.4]'
    """
    return f"{number(value, style)} {span(interval, style)}".strip()


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def unit(summary: dict[str, Any]) -> tuple[str, str]:
    """What the intervals take to be independent, and its plural."""
    return ("match", "matches") if "match" in summary else ("deal", "deals")


def run_line(summary: dict[str, Any]) -> str:
    played = f"{summary['deals']:,} deals"
    if "match" in summary:
        played = f"{summary['matches']:,} matches of {summary['match']:,} games"
    return (
        f"{rules_name(summary['rules'])}; {summary['games']:,} games "
        f"({played} in {summary['seatings']:,} seatings); seed {summary['seed']}"
    )


def ranked(summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Best first. Under versus only ratings can be compared, since the first entrant met other tables than the rest."""
    return sorted(
        summary["agents"].items(), key=lambda entry: -entry[1]["rating" if summary["versus"] else "win_share"]
    )


def challenger(summary: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Under versus: the first entrant, and its figures against each opponent."""
    first = next(iter(summary["agents"]))
    return first, summary["head_to_head"][first]


def gain_name(gain: dict[str, Any]) -> str:
    """
    >>> gain_name({"first_games": 1, "last_games": 5})
    'Last 5 - first game'
    """
    last, first = (gain[key] if gain[key] > 1 else "game" for key in ("last_games", "first_games"))
    return f"Last {last} - first {first}"


def leader_first(gap: dict[str, Any]) -> dict[str, Any]:
    """A paired difference in win share, turned round if need be so that it is not negative."""
    if gap["win_share"] >= 0:
        return gap
    low, high = gap["interval"]
    return gap | {"agents": gap["agents"][::-1], "win_share": -gap["win_share"], "interval": [-high, -low]}


def bluffers(bluffing: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each agent's bluffing figures, and last the baseline's."""
    return [*bluffing["agents"].items(), *([(BASELINE, bluffing["baseline"])] if bluffing["baseline"] else [])]


def notes(summary: dict[str, Any]) -> list[str]:
    """What a reader should know beside the standings."""
    lines = []
    if summary.get("matches", summary["deals"]) < FEW_DEALS:
        lines.append(f"With fewer than {FEW_DEALS} {unit(summary)[1]} the intervals are rough: play more games.")
    if summary["changes"]:
        lines.append(f"Some games were played before a change to {'; '.join(summary['changes'])}.")
    if precision := summary["precision"]:
        widest = max(agent["interval"][1] - agent["interval"][0] for agent in summary["agents"].values()) / 2
        lines.append(
            f"A pilot of {precision['pilot_games']:,} other games sized the run for a precision of "
            f"{precision['target']:g}; "
            f"it {'reached' if widest <= precision['target'] else 'missed that, at'} {widest:.2g}."
        )
    if (saved := summary["duplicate"]["games_saved"]) is not None:
        needed = summary["duplicate"]["independent_games"]
        gain = f"duplicate play needed {saved / needed:.0%} fewer" if saved > 0 else "duplicate play saved none"
        lines.append(f"Independent deals would take about {needed:,} games for this precision: {gain}.")
    lines += [f"A cycle, which ratings hide: {' beats '.join([*ring, ring[0]])}." for ring in summary["cycles"]]
    for name, agent in summary["agents"].items():
        if "generation" in agent and f"champion:{agent['generation']}" not in name:
            lines.append(f"{name} has the weights of champion:{agent['generation']}.")
        if agent.get("sees_all_cards"):
            lines.append(f"{name} {SEES_ALL_CARDS}")
        if agent["fallbacks"] is not None:
            decisions = summary["bluffing"]["agents"][name]["decisions"]
            lines.append(f"{name} fell back on a random move in {agent['fallbacks']:,} of {decisions:,} decisions.")
        if agent.get("cut_off"):
            lines.append(f"In {agent['cut_off']:,} of them its reply had reached the token limit. {RAISE_THE_LIMIT}")
    return lines
