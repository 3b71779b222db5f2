"""An equilibrium of a small game, to a measured NashConv."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.run_folder import Progress, open_run
from donburiko_agents.results.tables import Part, Table
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_agents.solver.cfr import Regrets
from donburiko_agents.solver.checkpoint import SOLVE, Checkpoint, History
from donburiko_agents.solver.deals import openings
from donburiko_agents.solver.size import threads_that_fit
from donburiko_agents.solver.tabular import Entries, TabularPolicy, entries
from donburiko_agents.solver.tree import Tree, build
from donburiko_agents.solver.values import evaluate
from donburiko_env.core.rewards import UNITS
from donburiko_env.jit import mapping
from donburiko_env.render.words import rules_name
from donburiko_env.rules import Rules
from donburiko_env.utils import PathLike

_KEPT_BYTES = 75  # for each node: the tree, the regrets, and a checkpoint's copies of them


@dataclass(frozen=True)
class Solution(Displayed):
    """`history` has the iterations, seconds, NashConv and seat 0's value at each measurement."""

    agent: TabularPolicy
    reward: str
    honest: tuple[int, ...]
    target: float
    best_response_values: list[float]
    infosets: int
    nodes: int
    history: History = field(repr=False)
    public_observation: list[int] | None = field(default=None, repr=False)  # of a subgame

    @property
    def value(self) -> float:
        """Seat 0's. The game's true value lies within `value_bounds`, which are `nash_conv` apart."""
        return self.history[-1]["value"]

    @property
    def values(self) -> list[float]:
        return [self.value, -self.value]

    @property
    def value_bounds(self) -> list[float]:
        return [-self.best_response_values[1], self.best_response_values[0]]

    @property
    def nash_conv(self) -> float:
        return self.history[-1]["nash_conv"]

    @property
    def iterations(self) -> int:
        return int(self.history[-1]["iterations"])

    def to_dict(self) -> dict[str, Any]:
        names = ("target", "nash_conv", "value", "values", "value_bounds", "best_response_values", "infosets", "nodes")
        return {
            "format": "solution",
            "version": 1,
            "rules": self.agent.rules.to_dict(),
            "reward": self.reward,
            "units": UNITS[self.reward],
            "honest": list(self.honest),
            **{name: getattr(self, name) for name in (*names, "iterations", "history")},
            "sha256": self.agent.sha256,
            **({} if self.public_observation is None else {"public_observation": self.public_observation}),
        }

    def parts(self) -> list[Part]:
        low, high = self.value_bounds
        seconds = self.history[-1]["seconds"]
        rows = [
            ["Value for seat 0", f"{self.value:+.6f}"],
            ["The game's true value", f"from {low:+.6f} to {high:+.6f}"],
            ["NashConv", f"{self.nash_conv:.3g} after {self.iterations:,} iterations, in {seconds:.1f} s"],
            ["Information sets", f"{self.infosets:,}"],
            *([f"Seat {seat}", "may not hide"] for seat in self.honest),
        ]
        title = game_name(self.agent.rules, self.public_observation)
        return [Table(title, [f"A solution, in {UNITS[self.reward]}", ""], rows)]


def game_name(rules: Rules, public_observation: list[int] | None) -> str:
    return rules_name(rules) if public_observation is None else f"a subgame of {rules_name(rules)}"


@dataclass
class Convergence:
    """What a solve is asked for, and how near it has come. Both forms of CFR note their measurements here."""

    rules: Rules
    reward: str
    target: float
    honest: tuple[int, ...]
    progress: Progress
    history: History = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)

    @property
    def iterations(self) -> int:
        return int(self.history[-1]["iterations"]) if self.history else 0

    @property
    def nash_conv(self) -> float:
        return self.history[-1]["nash_conv"] if self.history else math.inf

    def resume(self, history: History) -> None:
        self.history = history
        self.started -= history[-1]["seconds"]

    def add(self, count: int, value: float, best_values: Sequence[float]) -> None:
        """Note a measurement after `count` more iterations."""
        measured = {"iterations": self.iterations + count, "nash_conv": max(sum(best_values), 0.0), "value": value}
        self.history.append(measured | {"seconds": time.perf_counter() - self.started})

    def report(self) -> None:
        """Tell how far NashConv has come toward the target, on a logarithmic scale."""
        percent = 100
        if self.nash_conv > self.target:
            first = self.history[0]["nash_conv"]
            percent = int(np.clip(100 * np.log(first / self.nash_conv) / np.log(first / self.target), 1, 99))
        self.progress(percent, 100, f"NashConv {self.nash_conv:.3g} after {self.iterations:,} iterations")

    def solution(
        self, trees: list[Tree], parts: Iterable[Entries], best: Sequence[float], public: list[int] | None = None
    ) -> Solution:
        """Of the subgame with this `public` observation, or else of the whole game, with its rows in order."""
        value = self.history[-1]["value"]
        about = {"reward": self.reward, "honest": list(self.honest), "nash_conv": self.nash_conv, "value": value}
        agent = TabularPolicy.assemble(parts, self.rules, public is None, about)
        infosets = sum(tree.infosets * tree.opening.stands_for for tree in trees)
        nodes = sum(tree.nodes * tree.opening.stands_for for tree in trees)
        return Solution(agent, self.reward, self.honest, self.target, list(best), infosets, nodes, self.history, public)


def solve_game(run: Convergence, threads: int, out: PathLike | None = None, resume: bool = False) -> Solution:
    """By CFR in sequence form, with each opening as a task of its own."""
    threads = threads_that_fit(run.rules, threads, _KEPT_BYTES, sorted_rows=True)
    asked = {"reward": run.reward, "honest": list(run.honest), "rules": run.rules.to_dict()}
    with open_run(out, resume, SOLVE, may_start=True) as folder, mapping(threads) as spread:
        checkpoint = None if folder is None else Checkpoint(folder, asked)
        games = build_trees(run.rules, run.reward, run.honest, spread, run.progress)
        if checkpoint and (history := checkpoint.restore(games)):
            run.resume(history)
        while run.nash_conv > run.target:
            count = min(max(10, run.iterations // 8), 100)
            list(spread(lambda game, count=count: game.iterate(run.iterations, count), games))
            run.add(count, *_measure(games, spread))
            if checkpoint:
                checkpoint.save(games, run.history, only_if_due=run.nash_conv > run.target)
            run.report()
        _, best = _measure(games, spread)
        parts = [part for both in spread(_entries, games) for part in both]
        solution = run.solution([game.tree for game in games], parts, best)
        if folder is not None:
            solution.agent.save(folder.path / WEIGHTS_NAME)
    return solution


def build_trees(rules: Rules, reward: str, honest: Sequence[int], spread: Any, progress: Progress) -> list[Regrets]:
    """The tree of each opening with its rows in order, ready for its first iteration."""
    wanted = openings(rules, sorted_rows=True)
    games = []
    for game in spread(lambda opening: Regrets(build(rules, opening, reward, honest)), wanted):
        games.append(game)
        progress(0, 100, f"building the tree: {len(games)} of {len(wanted)} openings")
    return games


def _measure(games: list[Regrets], spread: Any) -> tuple[float, list[float]]:
    """Seat 0's value, and each seat's best-response value."""
    weighted = spread(lambda game: evaluate(game.tree, game.policies()).times(game.tree.opening.prob), games)
    value, *best = np.sum(list(weighted), axis=0).tolist()
    return value, best


def _entries(game: Regrets) -> list[Entries]:
    return [entries(game.tree, seat, policy) for seat, policy in enumerate(game.policies())]
