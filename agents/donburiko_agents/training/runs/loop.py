"""The run loop, for any learner. Between updates, when the learner is whole, it measures, saves and reports."""

import contextlib
import math
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Logger

from donburiko_agents.networks.network import TrainedAgent
from donburiko_agents.results.run_folder import Progress, RunFolder
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_agents.training.learner import (
    Learner,
    ShortRunWarning,
    StoppedError,
    checked_metrics,
    seed_torch,
    update_seed,
)
from donburiko_agents.training.runs import checkpoint
from donburiko_agents.training.runs.curves import Curves, CurveSettings, Point
from donburiko_agents.training.runs.run_settings import RunSettings
from donburiko_env.utils import write_whole

CHECKPOINT_SECONDS = 30
_LOGGED = {"bait_rate", "stash_rate", "nash_conv", "round_exploitability"}
_MOST_IDLE_UPDATES = 100  # in a row; a learner may spend a few on stored samples alone


@dataclass
class Notes:
    """How far a run has come."""

    steps: int = 0
    updates: int = 0
    env_steps: int | None = 0  # moves of all seats; None in a run that began before they were counted
    seconds: float = 0.0  # of learning, without measuring and saving
    cpu_seconds: float | None = 0.0  # the same on all threads and workers, which a busy machine hardly changes
    game_seconds: float = 0.0
    entropy: float | None = None  # in the last update that gave one
    curves: list[Point] = field(default_factory=list)
    versions: list[dict[str, Any]] = field(default_factory=list)


class Run:
    """With no folder, the run only reports."""

    def __init__(
        self, learner: Learner, settings: RunSettings, curves: CurveSettings, folder: RunFolder | None, notes: Notes
    ) -> None:
        self.learner = learner
        self.notes = notes
        self._settings = settings
        self._total = settings.recipe.settings.steps
        self._folder = folder
        self.agent_path: Path | None = None  # once an agent has been written
        self._measures = folder is not None or curves != CurveSettings()
        self._curves = Curves(settings, curves, notes.curves)
        self._saved = time.perf_counter()
        self._drawn_points = 0
        self._idle_updates = 0

    def go_on(self, logger: Logger, progress: Progress | None) -> None:
        notes = self.notes
        with contextlib.suppress(StoppedError):
            while notes.steps < self._total:
                self._between_updates(logger, progress, is_last=False)
                self._update(logger)
        self._between_updates(logger, progress, is_last=True)

    def _update(self, logger: Logger) -> None:
        notes = self.notes
        started = time.perf_counter()
        cpu_started = time.process_time()
        seed_torch(update_seed(self._settings.seed, notes.updates))
        try:
            metrics = checked_metrics(self.learner.update())
        finally:
            notes.seconds += time.perf_counter() - started
        others_cpu_seconds = metrics.pop("others_cpu_seconds", 0.0)
        for name, value in metrics.items():
            logger.record(f"train/{name}", value)

        steps = int(metrics.get("steps", metrics["env_steps"]))
        notes.steps += steps
        notes.updates += 1
        if notes.env_steps is not None and notes.cpu_seconds is not None:
            notes.env_steps += int(metrics["env_steps"])
            notes.cpu_seconds += time.process_time() - cpu_started + others_cpu_seconds
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}  # JSON holds no others
        notes.game_seconds += finite.get("game_seconds", 0)
        if "entropy" in metrics:
            notes.entropy = finite.get("entropy")
        self._check_pace(steps)

    def _check_pace(self, steps: int) -> None:
        total = self._total
        if steps > total:
            fault = f"steps is {total:,}, which is too few for one update of {self._settings.recipe.method}"
            warnings.warn(f"{fault}: it took {steps:,}, and the agent has hardly learnt", ShortRunWarning, stacklevel=2)
        self._idle_updates = 0 if steps else self._idle_updates + 1
        if self._idle_updates >= _MOST_IDLE_UPDATES:
            self.save()
            raise ValueError(
                f"the learner reported no steps in {_MOST_IDLE_UPDATES} updates in a row, so the run would never end: "
                "update must return env_steps, the moves that it made"
            )

    def _between_updates(self, logger: Logger, progress: Progress | None, is_last: bool) -> None:
        notes = self.notes
        total = self._total
        if self._measures and self._curves.needs_point(notes.steps, notes.env_steps, is_last):
            more = {name: getattr(notes, name) for name in ("env_steps", "entropy", "seconds", "cpu_seconds")}
            point = self._curves.measure(self.learner.agent(), notes.steps, is_last, **more)
            for name, share in point["win_share"].items():
                logger.record(f"strength/{name}", share)
            for name in point.keys() & _LOGGED:
                logger.record(f"play/{name}", point[name])
        logger.dump(notes.steps)
        if is_last or time.perf_counter() - self._saved >= CHECKPOINT_SECONDS:
            self.save()
            self._draw_curves()
        if progress is not None:
            strength = f", {notes.curves[-1]['win_share']['honest']:.0%} against honest" if notes.curves else ""
            progress(min(notes.steps, total), total, f"steps{strength}")

    def _draw_curves(self) -> None:
        """Not at every point, since a short run would spend more time on drawing than on learning."""
        if self._folder is not None and len(self.notes.curves) > self._drawn_points:
            write_whole(self._folder.path / "curves.png", self._curves.png())
            self._drawn_points = len(self.notes.curves)

    def save(self) -> None:
        if self._folder is not None:
            self.learner.agent()  # it refuses weights that have become NaN, which must not replace good ones
            checkpoint.save(self._folder.path, self.learner, self._folder.run, vars(self.notes))
            self.save_agent()
            self._saved = time.perf_counter()

    def save_agent(self) -> None:
        if self._folder is not None and isinstance(agent := self.learner.agent(), TrainedAgent):
            self.agent_path = self._folder.path / WEIGHTS_NAME
            agent.save(self.agent_path)
