"""Pictures of deception, as Matplotlib figures. They need no display."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from donburiko_agents.arena.positions import after, observations_of
from donburiko_agents.base.policy import Policy, policy_of
from donburiko_agents.entrants import AgentLike
from donburiko_agents.search.switch import Switch
from donburiko_env.actions import ACTION_TEXTS, ROW_NAMES, TAKE, hides, row_of
from donburiko_env.core.best_payouts import POSSIBLE_PAYOUTS
from donburiko_env.records import Citation, GameRecord
from donburiko_env.render.words import rules_name
from donburiko_env.utils import whole_number
from donburiko_experiments.bluffs.belief import true_payouts
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.payouts import payout_posteriors
from donburiko_experiments.runs.recorded import Players, citations

_HIDDEN = "#D55E00"  # colours of Okabe and Ito
_SHOWN = "#0072B2"
# Each one's label, its shift from the agent's line, and its marker.
_SERIES: dict[str, tuple[str, float, dict[str, Any]]] = {
    "taken_if_hidden": ("hidden, as it was played", -0.27, {"color": _HIDDEN, "marker": "o"}),
    "blind_taken_if_hidden": ("the blind hider's, hidden", -0.09, {"color": _HIDDEN, "marker": "o", "mfc": "white"}),
    "taken_if_shown": ("had it been shown", 0.09, {"color": _SHOWN, "marker": "s"}),
    "blind_taken_if_shown": ("the blind hider's, shown", 0.27, {"color": _SHOWN, "marker": "s", "mfc": "white"}),
}
_LONGEST_NAME = 32
_ASIDE: dict[str, Any] = {"color": "grey", "fontsize": 9, "ha": "center", "va": "center"}
_VISIBLE = 0.005  # a probability below this gets no row in the picture


def action_figure(summary: Mapping[str, Any]) -> Any:
    """From the `to_dict()` of `deception`, or the `deception` of a tournament's."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    agents = summary["agents"]
    figure = Figure(figsize=(7, 1.7 + 0.6 * len(agents)), dpi=150, layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, kind, title in zip(panels, ("bait", "stash"), ("Baits", "Stashes"), strict=True):
        for place, group in enumerate(agents.values()):
            if not group[kind]["free_choices"]:
                panel.text(0.5, place, "none measured", transform=panel.get_yaxis_transform(), **_ASIDE)
                continue
            for key, (_, shift, marker) in _SERIES.items():
                if group[kind].get(key) is not None:
                    ends = 100 * np.array(group[kind][f"{key}_interval"])
                    panel.plot(ends, [place + shift] * 2, color=marker["color"])
                    panel.plot(100 * group[kind][key], place + shift, clip_on=False, **marker)
        panel.set(title=title, xlabel="Taken by the next opponent (%)")
        panel.grid(axis="x", alpha=0.3)
    panels[0].set(xlim=(0, min(max(panels[0].get_xlim()[1], 1), 100)), ylim=(len(agents) - 0.5, -0.5))
    panels[0].set_yticks(range(len(agents)), map(_shortened, agents), parse_math=False)
    marks = [Line2D([], [], label=label, **marker) for label, _, marker in _SERIES.values()]
    title = "Free choices only, with 95% intervals"
    figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False, title=title)
    return figure


def belief_figure(record: GameRecord, agents: Mapping[str, AgentLike | None], step: int) -> Any:
    """A figure of what the victim of a hidden card should believe its row pays, after each move of that round.

    Args:
        agents: labels mapped to those agents that can't be loaded from what the record cites. All but the victim's
            must have a policy.
        step: the place of the hidden card in `record.actions`, counted from 0.
    """
    from matplotlib.figure import Figure

    victim, moves, beliefs, truth = _beliefs_over_round(record, agents, step)
    used = POSSIBLE_PAYOUTS[(beliefs >= _VISIBLE).any(axis=0) | np.isin(POSSIBLE_PAYOUTS, truth)]
    rows = slice(used.min() - POSSIBLE_PAYOUTS[0], used.max() - POSSIBLE_PAYOUTS[0] + 1)
    figure = Figure(figsize=(7, 4), dpi=150, layout="constrained")
    panel = figure.subplots()
    places = np.arange(len(moves))
    cells = panel.pcolormesh(
        places, POSSIBLE_PAYOUTS[rows], beliefs[:, rows].T, cmap="Blues", vmin=0, vmax=1, shading="nearest"
    )
    figure.colorbar(cells, label="Probability")
    edged: dict[str, Any] = {"markeredgecolor": "white", "markersize": 8}
    panel.plot(places, beliefs @ POSSIBLE_PAYOUTS, color="black", marker="o", label="what it expects", **edged)
    panel.plot(places, truth, color=_HIDDEN, marker="D", linestyle="--", label="the truth", **edged)
    panel.set_xticks(places, moves, fontsize=8)
    panel.locator_params(axis="y", integer=True)
    row = ROW_NAMES[row_of(record.actions[step])]
    panel.set(xlabel="After this move", ylabel=f"Payout of row {row}")
    title = f"The exact belief of player {victim} ({_shortened(record.labels[victim])})\n{rules_name(record.rules)}"
    panel.set_title(title, fontsize=10, parse_math=False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _beliefs_over_round(
    record: GameRecord, agents: Mapping[str, AgentLike | None], step: int
) -> tuple[int, list[str], np.ndarray, np.ndarray]:
    """The victim; and from the deal until the row is taken, each move with the belief and the truth after it."""
    step = whole_number("step", step, 0, len(record.actions) - 1)
    if not hides(record.actions[step]):
        raise ValueError(f"step {step} is '{ACTION_TEXTS[record.actions[step]]}', which hides no card")
    row = row_of(record.actions[step])
    names = record.labels
    games = Games.from_records([record])
    before = games.positions_before(games.made)
    states = after(before, games.actions[0])
    victim = int(states["mover"][step])
    if victim == before["mover"][step]:
        raise ValueError(f"the card of step {step} has no victim, since its player was alone in the round")
    steps = np.flatnonzero(before["round"] == before["round"][step])
    takes = np.flatnonzero(games.actions[0, steps] == TAKE + row)
    # The table that ends a round is one that nobody observes.
    steps = steps[: takes[0]] if len(takes) else steps[states["legal"][steps] != 0]
    seen = np.concatenate(
        [
            observations_of(before, steps[:1], np.array([victim])),
            observations_of(states, steps, np.full(len(steps), victim)),
        ]
    )
    truth = np.append(true_payouts(before, steps[:1], np.array([row])), true_payouts(states, steps, np.array([row])))
    players = Players(record.rules, agents)
    policies = {seat: _policy(players, *cited) for seat, cited in enumerate(citations(record)) if seat != victim}
    model = Switch(policies, lambda seen: seen["seat"]).policy
    beliefs = payout_posteriors(record.rules, seen, model, row)[0].sum(axis=1)
    if np.isnan(beliefs).any():
        raise ValueError(f"the agents given for {list(names)} would never make some of these moves")
    moves = ["deal", *(f"P{before['mover'][one]}\n{ACTION_TEXTS[record.actions[one]]}" for one in steps)]
    return victim, moves, beliefs, truth


def _policy(players: Players, label: str, cited: Citation | None) -> Policy:
    if (entrant := players.entrant(label, cited)) is None:
        raise ValueError(f"a belief needs the policy of {label!r}, which is a person")
    return policy_of(entrant.agent, players.rules, label, "a belief")


def _shortened(name: str) -> str:
    """Keeps the end, where a path has its run's name and an agent its suffixes."""
    return name if len(name) <= _LONGEST_NAME else f"...{name[3 - _LONGEST_NAME :]}"
