"""How a run is going: measurements along the way, on deals that training never sees, and their plot."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BAIT, STASH, play_and_log
from donburiko_agents.arena.wilson import wilson
from donburiko_agents.entrants import load
from donburiko_agents.exact import exploitability
from donburiko_agents.solver.size import log_nodes
from donburiko_agents.training.runs.run_settings import RunSettings
from donburiko_env.actions import TAKE
from donburiko_env.agent import has_policy
from donburiko_env.core.random_keys import TRAINING, streams
from donburiko_env.core.rewards import UNITS
from donburiko_env.utils import whole_number

YARDSTICKS = ("greedy", "honest", "bluffer")
GAMES = 600  # against each
_MOST_POINTS = 20
_FEWEST_STEPS = 250_000  # between points, so that measuring takes a small part of any run
_MOST_NODES = 2e7
_NODES_A_STEP = 1
_Z = 1.96

Point = dict[str, Any]
Measure = Callable[[Any], Point]  # from an agent to more figures for its point


@dataclass(frozen=True)
class CurveSettings:
    """What a user asks of the curves, as `train` describes it."""

    eval_every: int = 0
    extra_measure: Measure | None = None

    def __post_init__(self) -> None:
        whole_number("eval_every", self.eval_every, 0)


class Curves:
    def __init__(self, settings: RunSettings, asked: CurveSettings, points: list[Point]) -> None:
        self.rules = rules = settings.rules
        self.reward = settings.recipe.settings.reward
        self.asked = asked
        self.points = points
        self._seed = int(streams(settings.seed, TRAINING, 0)[0])
        self._gap = max(settings.recipe.settings.steps // _MOST_POINTS, _FEWEST_STEPS)
        self._nodes = 10 ** log_nodes(rules) if (rules.players, rules.rounds) == (2, 1) else np.inf

    def needs_point(self, steps: int, env_steps: int | None, is_last: bool) -> bool:
        last = self.points[-1] if self.points else {"steps": 0, "env_steps": 0}
        before = last["steps"]
        if self.asked.eval_every and not is_last:
            if env_steps is None:
                return steps // self.asked.eval_every > before // self.asked.eval_every
            return env_steps // self.asked.eval_every > last["env_steps"] // self.asked.eval_every
        return steps > before and (is_last or not before or steps // self._gap > before // self._gap)

    def measure(self, agent: Any, steps: int, is_last: bool, **more: float | None) -> Point:
        point: Point = {"steps": steps, **more, "win_share": {}, "interval": {}}
        seating = (np.arange(GAMES)[:, None] % self.rules.players != np.arange(self.rules.players)).astype(int)
        cards = []
        for name in YARDSTICKS:
            players = [agent, load(name, self.rules)]
            games, rows = play_and_log(players, self.rules, [], seed=self._seed, seating=seating)
            share = float(games.shares[seating == 0].mean())
            own = rows[seating[rows["game"], rows["seat"]] == 0]
            point["win_share"][name] = share
            point["interval"][name] = wilson(share, _Z**2 / GAMES)
            cards.append(own["bluff"][own["action"] < TAKE])
        played = np.concatenate(cards)
        for key, bluff in (("bait_rate", BAIT), ("stash_rate", STASH)):
            point[key] = float(np.count_nonzero(played == bluff) / max(len(played), 1))
        since = steps - max((earlier["steps"] for earlier in self.points if "nash_conv" in earlier), default=0)
        affordable = _MOST_NODES if self.asked.eval_every else _NODES_A_STEP * (16 * steps if is_last else since)
        if has_policy(agent) and self._nodes <= min(_MOST_NODES, affordable):
            point["nash_conv"] = exploitability(agent, self.rules, self.reward, mistakes=0, threads=1).nash_conv
        if self.asked.extra_measure is not None:
            point |= self.asked.extra_measure(agent)
        self.points.append(point)
        return point

    def png(self) -> bytes:
        """It is drawn without pyplot, so it needs no display."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import EngFormatter, PercentFormatter

        points = self.points
        exact = [point for point in self.points if "nash_conv" in point]
        axis = "steps" if points[0].get("env_steps") is None else "env_steps"
        steps = [point[axis] for point in points]
        count = 3 + bool(exact)
        figure = Figure(figsize=(3.3 * count, 3), dpi=110, layout="constrained")
        strength, bluffs, entropy, *rest = panels = figure.subplots(1, count, sharex=True)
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
            axes.plot([point[axis] for point in exact], [point["nash_conv"] for point in exact], ".-")
            axes.set(title="Exact NashConv", ylabel=UNITS[self.reward], ylim=(0, None))
        for axes in (strength, bluffs):
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.legend(fontsize=8)
        for axes in panels:
            axes.set(xlabel="Steps" if axis == "steps" else "Environment steps", xlim=(0, 1.03 * steps[-1]))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.title.set_fontsize(10)
            axes.grid(alpha=0.3)
        picture = io.BytesIO()
        figure.savefig(picture, format="png")
        return picture.getvalue()
