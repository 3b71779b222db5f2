"""How a run is going: measurements along the way, on deals that training never sees, and their plot."""

import io
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BAIT, STASH, play_and_log
from donburiko_agents.arena.wilson import wilson
from donburiko_agents.solver.exploit import exploitability
from donburiko_agents.solver.size import log_nodes
from donburiko_env.actions import TAKE
from donburiko_env.agent import Agent
from donburiko_env.core.random_keys import TRAINING, streams
from donburiko_env.core.rewards import UNITS
from donburiko_env.rules import Rules

YARDSTICKS = ("greedy", "honest", "bluffer")
GAMES = 600  # against each
_MOST_POINTS, _FEWEST_STEPS = 20, 250_000  # so that measuring takes a small part of any run
_MOST_NODES, _NODES_A_STEP = 2e7, 1
_Z = 1.96

Point = dict[str, Any]


class Curves:
    def __init__(self, rules: Rules, reward: str, steps: int, seed: int, points: list[Point]) -> None:
        self.rules, self.reward, self.points = rules, reward, points
        self._seed, self._gap = int(streams(seed, TRAINING, 0)[0]), max(steps // _MOST_POINTS, _FEWEST_STEPS)
        self._nodes = 10 ** log_nodes(rules) if (rules.players, rules.rounds) == (2, 1) else np.inf

    def is_due(self, steps: int, is_last: bool) -> bool:
        before = self.points[-1]["steps"] if self.points else 0
        return steps > before and (is_last or not before or steps // self._gap > before // self._gap)

    def measure(self, agent: Agent, steps: int, is_last: bool, **more: float | None) -> Point:
        point: Point = {"steps": steps, **more, "win_share": {}, "interval": {}}
        seating = (np.arange(GAMES)[:, None] % self.rules.players != np.arange(self.rules.players)).astype(int)
        cards = []
        for name in YARDSTICKS:
            games, rows = play_and_log([agent, name], self.rules, [], seed=self._seed, seating=seating)
            share, own = float(games.shares[seating == 0].mean()), rows[seating[rows["game"], rows["seat"]] == 0]
            point["win_share"][name], point["interval"][name] = share, wilson(share, _Z**2 / GAMES)
            cards.append(own["bluff"][own["action"] < TAKE])
        played = np.concatenate(cards)
        for key, bluff in (("bait_rate", BAIT), ("stash_rate", STASH)):
            point[key] = float(np.count_nonzero(played == bluff) / max(len(played), 1))
        since = steps - max((earlier["steps"] for earlier in self.points if "nash_conv" in earlier), default=0)
        if self._nodes <= min(_MOST_NODES, _NODES_A_STEP * (16 * steps if is_last else since)):
            point["nash_conv"] = exploitability(agent, self.rules, self.reward, mistakes=0, threads=1).nash_conv
        self.points.append(point)
        return point

    def png(self) -> bytes:
        """It is drawn without pyplot, so it needs no display."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import EngFormatter, PercentFormatter

        points, exact = self.points, [point for point in self.points if "nash_conv" in point]
        steps = [point["steps"] for point in points]
        figure = Figure(figsize=(3.3 * (3 + bool(exact)), 3), dpi=110, layout="constrained")
        strength, bluffs, entropy, *rest = panels = figure.subplots(1, 3 + bool(exact), sharex=True)
        for name, style in zip(YARDSTICKS, (":", "-", "--"), strict=True):
            strength.plot(steps, [point["win_share"][name] for point in points], f".{style}", label=name)
            strength.fill_between(steps, *np.transpose([point["interval"][name] for point in points]), alpha=0.2)
        strength.axhline(1 / self.rules.players, color="grey", linewidth=0.8)
        strength.set(title="Win share against each, with 95% bands", ylim=(0, 1.02))
        for key, label, style in (("bait_rate", "baits", ".-"), ("stash_rate", "stashes", ".--")):
            bluffs.plot(steps, [point[key] for point in points], style, label=label)
        bluffs.set(title="Of the cards that it plays", ylim=(0, None))
        entropy.plot(steps, np.array([point["entropy"] for point in points], float), ".-")
        entropy.set(title="Entropy of the policy, in nats", ylim=(0, None))
        for axes in rest:
            axes.plot([point["steps"] for point in exact], [point["nash_conv"] for point in exact], ".-")
            axes.set(title="Exact NashConv", ylabel=UNITS[self.reward], ylim=(0, None))
        for axes in (strength, bluffs):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.legend(fontsize=8)
        for axes in panels:
            axes.set(xlabel="Steps", xlim=(0, 1.03 * steps[-1]))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.title.set_fontsize(10)
            axes.grid(alpha=0.3)
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
        return picture.getvalue()
