"""A training run's folder, and the callback that keeps it up to date."""

import contextlib
import importlib.metadata
import os
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from donburiko_agents.network import TrainedAgent
from donburiko_agents.no_hiding import unwrapped
from donburiko_agents.recipe import CONFIG_NAME
from donburiko_agents.registry import relative_to, weights_hash
from donburiko_agents.tensor_files import WEIGHTS_NAME
from donburiko_agents.training import checkpoint
from donburiko_agents.training.curves import Curves
from donburiko_agents.training.self_play import SelfPlayPPO
from donburiko_env.extras import require
from donburiko_env.files import PathLike, new_folder, remove_partials, write_whole
from donburiko_env.textfiles import json_text

CHECKPOINT_SECONDS = 30
_PACKAGES = ("donburiko", "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib")

Progress = Callable[[int, int, str], None]


def versions(model: SelfPlayPPO) -> dict[str, Any]:
    """What else than the recipe decides the last bits of the weights."""
    found = {name: importlib.metadata.version(name) for name in _PACKAGES}
    machine = {"python": platform.python_version(), "device": str(model.device), "threads": torch.get_num_threads()}
    return found | {"environment": "donburiko_v0"} | machine


class Keeper(BaseCallback):
    """Between updates, when the model is whole, it measures, saves and reports. With no folder it only reports."""

    def __init__(self, model: SelfPlayPPO, out: PathLike | None, resume: bool, progress: Progress | None) -> None:
        super().__init__()
        self._model, self._progress, recipe = model, progress, model.recipe
        config = {"rules": model.rules.to_dict(), "seed": model.run_seed, **_with_whole_paths(recipe.to_dict())}
        # Weights are known by their hash, so that a run and its opponents can be moved.
        self._asked = config | {
            "opponents": list(map(_identity, model.opponents, config["opponents"])),
            "start": _identity(model.start, config["start"]),
        }
        self.folder: Path | None = None
        self.agent_path: Path | None = None  # once an agent has been written
        notes: dict[str, Any] = {"seconds": 0.0, "curves": [], "versions": []}
        if out is not None:
            require("tensorboard", "train")
        if resume:
            if out is None or not Path(os.path.expanduser(out), checkpoint.NAME).is_file():
                raise ValueError(f"resume needs out, the folder of a run, and {out} has no {checkpoint.NAME}")
            self.folder = Path(os.path.expanduser(out))
            notes = checkpoint.restore(self.folder, model, self._asked)
            remove_partials(self.folder)
        elif out is not None:
            self.folder = new_folder(out)
        self.seconds: float = notes["seconds"]  # of learning, without measuring and saving
        self.versions = notes["versions"]
        if (now := versions(model)) not in self.versions:
            self.versions.append(now)
        self.curves = Curves(model.rules, recipe.reward, recipe.steps, model.run_seed, notes["curves"])
        if self.folder is not None and not resume:
            self.save()
            write_whole(self.folder / CONFIG_NAME, json_text({"version": 1, **config}))
        self._started = self._saved = time.perf_counter()

    def logs(self) -> contextlib.closing[Logger]:
        formats: list[Any] = [] if self.folder is None else [TensorBoardOutputFormat(str(self.folder / "tensorboard"))]
        return contextlib.closing(Logger(None, formats))

    def save(self) -> None:
        if self.folder is not None:
            notes = {"seconds": self.seconds, "curves": self.curves.points, "versions": self.versions}
            checkpoint.save(self.folder, self._model, self._asked, notes)
            self.save_agent()
            self._saved = time.perf_counter()

    def save_agent(self) -> None:
        if self.folder is not None and isinstance(agent := self._model.agent(), TrainedAgent):
            self.agent_path = self.folder / WEIGHTS_NAME
            agent.save(self.agent_path)

    def write_result(self, result: dict[str, Any]) -> None:
        if self.folder is not None:
            write_whole(self.folder / "result.json", json_text(result))
            self._plot()

    def _plot(self) -> None:
        if self.folder is not None and self.curves.points:
            write_whole(self.folder / "curves.png", self.curves.png())

    def _between_updates(self, is_last: bool) -> None:
        model, steps = self._model, self._model.num_timesteps
        self.seconds += time.perf_counter() - self._started
        if self.folder is not None and self.curves.is_due(steps, is_last):
            point = self.curves.measure(model.agent(), steps, is_last, entropy=model.entropy, seconds=self.seconds)
            for name, share in point["win_share"].items():
                model.logger.record(f"strength/{name}", share)
            for name in point.keys() & {"bait_rate", "stash_rate", "nash_conv"}:
                model.logger.record(f"play/{name}", point[name])
            if not is_last:
                self._plot()
        model.logger.dump(steps)
        if is_last or time.perf_counter() - self._saved >= CHECKPOINT_SECONDS:
            self.save()
        if self._progress is not None:
            share = self.curves.points[-1]["win_share"]["honest"] if self.curves.points else None
            note = "steps" if share is None else f"steps, {share:.0%} against honest"
            self._progress(min(steps, model.recipe.steps), model.recipe.steps, note)
        self._started = time.perf_counter()

    def _on_training_start(self) -> None:
        self._started = time.perf_counter()

    def _on_rollout_start(self) -> None:
        self._between_updates(is_last=False)

    def _on_training_end(self) -> None:
        self._between_updates(is_last=True)

    def _on_step(self) -> bool:
        return True


def _with_whole_paths(config: dict[str, Any]) -> dict[str, Any]:
    """A config's paths are read from its own folder, which is not where they were typed."""
    opponents, start = [relative_to(Path.cwd(), name) for name in config["opponents"]], config["start"]
    return config | {"opponents": opponents, "start": start and relative_to(Path.cwd(), start)}


def _identity(agent: Any, name: str | None) -> str | None:
    digest = weights_hash(agent)
    return name if digest is None else f"weights {digest}" + "+honest" * (unwrapped(agent) is not agent)
