"""The run loop, for any learner. Between updates, when the learner is whole, it measures, saves and reports."""

import contextlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.logger import Logger

from donburiko_agents.networks.network import TrainedAgent
from donburiko_agents.results.run_folder import Progress, RunFolder
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_agents.training import checkpoint
from donburiko_agents.training.curves import Curves, Point
from donburiko_agents.training.learner import Learner, StoppedError
from donburiko_env.core.random_keys import TRAINING, streams
from donburiko_env.rules import as_rules
from donburiko_env.utils import write_whole

CHECKPOINT_SECONDS = 30


def update_seed(seed: int, updates: int) -> int:
    """Training has deals of its own, so that a tournament with the same seed still plays new ones."""
    return int(streams(seed, TRAINING, updates + 1)[0])


@dataclass
class Notes:
    """How far a run has come."""

    steps: int = 0
    updates: int = 0
    env_steps: int | None = 0  # moves of all seats; None in a run that began before they were counted
    seconds: float = 0.0  # of learning, without measuring and saving
    cpu_seconds: float | None = 0.0  # the same on all threads, which a busy machine hardly changes
    game_seconds: float = 0.0
    entropy: float | None = None  # in the last update that gave one
    curves: list[Point] = field(default_factory=list)
    versions: list[dict[str, Any]] = field(default_factory=list)


class Run:
    """`asked` has the rules, the seed and the settings. With no folder, the run only reports."""

    def __init__(
        self, learner: Learner, asked: dict[str, Any], folder: RunFolder | None, notes: Notes, **measuring: int
    ) -> None:
        self.learner, self.notes, self._asked, self._folder = learner, notes, asked, folder
        self.agent_path: Path | None = None  # once an agent has been written
        rules, self._measures = as_rules(asked["rules"]), bool(folder or measuring)
        self._curves = Curves(rules, asked["reward"], asked["steps"], asked["seed"], notes.curves, **measuring)
        self._saved = time.perf_counter()

    def go_on(self, logger: Logger, progress: Progress | None) -> None:
        notes = self.notes
        with contextlib.suppress(StoppedError):
            while notes.steps < self._asked["steps"]:
                self._between_updates(logger, progress, is_last=False)
                self._update(logger)
        self._between_updates(logger, progress, is_last=True)

    def _update(self, logger: Logger) -> None:
        notes, started, cpu_started = self.notes, time.perf_counter(), time.process_time()
        torch.manual_seed(update_seed(self._asked["seed"], notes.updates))
        try:
            metrics = {name: float(value) for name, value in self.learner.update().items()}
        finally:
            notes.seconds += time.perf_counter() - started
        if "env_steps" not in metrics:
            raise ValueError(f"a learner's update must return env_steps, the moves that it made, but gave {metrics}")
        notes.steps, notes.updates = notes.steps + int(metrics.get("steps", metrics["env_steps"])), notes.updates + 1
        if notes.env_steps is not None and notes.cpu_seconds is not None:
            notes.env_steps += int(metrics["env_steps"])
            notes.cpu_seconds += time.process_time() - cpu_started
        notes.game_seconds += metrics.get("game_seconds", 0)
        notes.entropy = metrics.get("entropy", notes.entropy)
        for name, value in metrics.items():
            logger.record(f"train/{name}", value)

    def _between_updates(self, logger: Logger, progress: Progress | None, is_last: bool) -> None:
        notes, total = self.notes, self._asked["steps"]
        if self._measures and self._curves.is_due(notes.steps, notes.env_steps, is_last):
            more = {name: getattr(notes, name) for name in ("env_steps", "entropy", "seconds", "cpu_seconds")}
            point = self._curves.measure(self.learner.agent(), notes.steps, is_last, **more)
            for name, share in point["win_share"].items():
                logger.record(f"strength/{name}", share)
            for name in point.keys() & {"bait_rate", "stash_rate", "nash_conv", "first_round_gain"}:
                logger.record(f"play/{name}", point[name])
            if self._folder is not None:
                write_whole(self._folder.path / "curves.png", self._curves.png())
        logger.dump(notes.steps)
        if is_last or time.perf_counter() - self._saved >= CHECKPOINT_SECONDS:
            self.save()
        if progress is not None:
            strength = f", {notes.curves[-1]['win_share']['honest']:.0%} against honest" if notes.curves else ""
            progress(min(notes.steps, total), total, f"steps{strength}")

    def save(self) -> None:
        if self._folder is not None:
            self.learner.agent()  # it refuses weights that have become NaN, which must not replace good ones
            checkpoint.save(self._folder, self.learner, self._asked, vars(self.notes))
            self.save_agent()
            self._saved = time.perf_counter()

    def save_agent(self) -> None:
        if self._folder is not None and isinstance(agent := self.learner.agent(), TrainedAgent):
            self.agent_path = self._folder.path / WEIGHTS_NAME
            agent.save(self.agent_path)
