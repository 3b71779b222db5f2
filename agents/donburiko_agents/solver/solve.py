"""`solve`: an equilibrium of a small game, to a measured NashConv."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.run_folder import Progress, RunKind, open_run
from donburiko_agents.results.tables import Part, Table
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_agents.solver.cfr import Regrets
from donburiko_agents.solver.checkpoint import NAME, Checkpoint
from donburiko_agents.solver.deals import openings
from donburiko_agents.solver.size import threads_that_fit
from donburiko_agents.solver.subgames.analysis import entries_in, game_name, tree_of
from donburiko_agents.solver.subgames.dominance import whole_policy, without_dominated
from donburiko_agents.solver.subgames.subgame import Subgame
from donburiko_agents.solver.subgames.vector_cfr import VectorCFR
from donburiko_agents.solver.tabular import TabularPolicy, entries
from donburiko_agents.solver.tree import build
from donburiko_agents.solver.values import evaluate
from donburiko_env.core.rewards import UNITS, reward_code
from donburiko_env.jit import mapping, thread_count
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import PathLike, as_list, whole_number

LEAST_TARGET = 1e-6  # a stored policy's rounding is not far below it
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
    history: list[dict[str, float]] = field(repr=False)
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
        (low, high), seconds = self.value_bounds, self.history[-1]["seconds"]
        rows = [
            ["Value for seat 0", f"{self.value:+.6f}"],
            ["The game's true value", f"from {low:+.6f} to {high:+.6f}"],
            ["NashConv", f"{self.nash_conv:.3g} after {self.iterations:,} iterations, in {seconds:.1f} s"],
            ["Information sets", f"{self.infosets:,}"],
            *([f"Seat {seat}", "may not hide"] for seat in self.honest),
        ]
        title = game_name(self.agent.rules, self.public_observation)
        return [Table(title, [f"A solution, in {UNITS[self.reward]}", ""], rows)]


def solve(
    rules: RulesLike | Subgame = "micro",
    reward: str = "margin",
    target: float = 0.001,
    *,
    honest: Iterable[int] = (),
    out: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Run discounted CFR on one-round, two-player rules until the exact NashConv is at most `target`.

    Args:
        rules: or a two-player `subgame`, which is solved to the end of its round, from the ranges that it holds.
        honest: seats that may not hide a card. NashConv is then that of the game with this bar.
        out: a new folder for checkpoints, and at the end `agent.safetensors`.
        resume: go on from the checkpoint in `out`, to the same target or a smaller one.
        threads: None for all cores. The result doesn't depend on it.
        progress: called with the work done, the work in all, and a note.

    >>> round(solve("micro", target=0.0001).value, 3)
    -1.06
    """
    barred = _seats(honest)
    reward_code(reward)
    is_number = isinstance(target, int | float | np.floating) and not isinstance(target, bool)
    if not is_number or not LEAST_TARGET <= target < np.inf:
        raise ValueError(f"target must be a NashConv of {LEAST_TARGET:g} or more, not {target!r}")
    report = progress or (lambda done, total, note: None)
    if isinstance(rules, Subgame):
        if barred or out is not None or resume:
            raise ValueError("honest, out and resume are for whole games, not for a subgame")
        return _solve_subgame(rules, reward, float(target), thread_count(threads), report)
    rules = as_rules(rules)
    threads = threads_that_fit(rules, thread_count(threads), _KEPT_BYTES, sorted_rows=True)
    about: dict[str, Any] = {"reward": reward, "honest": list(barred)}
    started = time.perf_counter()
    with open_run(out, resume, RunKind("solve", NAME), may_start=True) as folder, mapping(threads) as spread:
        checkpoint = None if folder is None else Checkpoint(folder, about | {"rules": rules.to_dict()})
        games = build_trees(rules, reward, barred, spread, report)
        history = [] if checkpoint is None else checkpoint.restore(games)
        started -= history[-1]["seconds"] if history else 0
        while not history or history[-1]["nash_conv"] > target:
            done = int(history[-1]["iterations"]) if history else 0
            count = min(max(10, done // 8), 100)
            list(spread(lambda game, done=done, count=count: game.iterate(done, count), games))
            value, *best = _measure(games, spread)
            measured = {"iterations": done + count, "nash_conv": max(sum(best), 0.0), "value": value}
            history.append(measured | {"seconds": time.perf_counter() - started})
            if checkpoint is not None:
                checkpoint.save(games, history, only_if_due=history[-1]["nash_conv"] > target)
            _report(report, history, target)
        best = _measure(games, spread)[1:]
        parts = spread(lambda game: list(map(entries, game.tree.seats, game.policies())), games)
        about |= {"nash_conv": history[-1]["nash_conv"], "value": history[-1]["value"]}
        agent = TabularPolicy.assemble((part for both in parts for part in both), rules, True, about)
        if folder is not None:
            agent.save(folder.path / WEIGHTS_NAME)
    infosets, nodes = (
        sum(getattr(g.tree, size) * g.tree.opening.stands_for for g in games) for size in ("infosets", "nodes")
    )
    return Solution(agent, reward, barred, float(target), best, infosets, nodes, history)


def _solve_subgame(part: Subgame, reward: str, target: float, threads: int, report: Progress) -> Solution:
    started = time.perf_counter()
    trees = tree_of(part, reward)
    left = without_dominated(trees.whole, trees.betters)
    search = VectorCFR(left.forest)
    history: list[dict[str, float]] = []
    done = 0
    count = 20
    while not history or history[-1]["nash_conv"] > target:
        search.iterate(done, count, threads)
        done += count
        policies = [search.average_policy(seat) for seat in range(2)]
        evaluation = evaluate(left.forest.tree, policies)
        nash_conv = max(sum(evaluation.best_values), 0.0)
        measured = {"iterations": done, "nash_conv": nash_conv, "value": evaluation.value}
        history.append(measured | {"seconds": time.perf_counter() - started})
        _report(report, history, target)
        # Measuring costs as much as many iterations, so it waits until the target is likely to be met.
        count = min(max(int(done * ((nash_conv / target) ** 0.6 - 1)), done // 4), 2 * done, 1000)
    about: dict[str, Any] = {"reward": reward, "honest": [], "nash_conv": nash_conv, "value": evaluation.value}
    policies = [whole_policy(trees.whole, trees.betters, left, seat, policies[seat]) for seat in range(2)]
    parts = [entries_in(trees, seat, policy) for seat, policy in enumerate(policies)]
    agent = TabularPolicy.assemble(parts, part.rules, False, about)
    sizes = trees.whole.tree.infosets, trees.whole.tree.nodes
    return Solution(agent, reward, (), target, list(evaluation.best_values), *sizes, history, part.observation.tolist())


def build_trees(rules: Rules, reward: str, honest: Sequence[int], spread: Any, progress: Progress) -> list[Regrets]:
    """The tree of each opening with its rows in order, ready for its first iteration."""
    wanted, games = openings(rules, sorted_rows=True), []
    for game in spread(lambda opening: Regrets(build(rules, opening, reward, honest)), wanted):
        games.append(game)
        progress(0, 100, f"building the tree: {len(games)} of {len(wanted)} openings")
    return games


def _measure(games: list[Regrets], spread: Any) -> list[float]:
    """Seat 0's value, and each seat's best-response value."""

    def weighted(game: Regrets) -> np.ndarray:
        evaluation = evaluate(game.tree, game.policies())
        return game.tree.opening.prob * np.array([evaluation.value, *evaluation.best_values])

    return np.sum(list(spread(weighted, games)), axis=0).tolist()


def _seats(honest: Any) -> tuple[int, ...]:
    seats = honest if np.iterable(honest) else as_list(honest)
    return tuple(sorted({whole_number("an honest seat", seat, 0, 1) for seat in seats}))


def _report(progress: Progress, history: list[dict[str, float]], target: float) -> None:
    note = f"NashConv {history[-1]['nash_conv']:.3g} after {int(history[-1]['iterations']):,} iterations"
    progress(_percent(history, target), 100, note)


def _percent(history: list[dict[str, float]], target: float) -> int:
    """How far NashConv has come toward the target, on a logarithmic scale."""
    first, now = history[0]["nash_conv"], history[-1]["nash_conv"]
    return 100 if now <= target else int(np.clip(100 * np.log(first / now) / np.log(first / target), 1, 99))
