"""`train`: one run of self-play, from its arguments to its result."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from donburiko_agents.entrants import Loader, relative_to, weights_hash
from donburiko_agents.methods import MAX_WORKERS, main_script
from donburiko_agents.recipe import CONFIG_NAME, VERSION, only_for
from donburiko_agents.results.run_folder import RUN, Progress, RunFolder, open_run, versions
from donburiko_agents.training.distributed import launch, worker
from donburiko_agents.training.learner import DivergedError
from donburiko_agents.training.runs import checkpoint
from donburiko_agents.training.runs.curves import CurveSettings, Measure
from donburiko_agents.training.runs.loop import Notes, Run
from donburiko_agents.training.runs.resume import begin, stored_workers, warn_if_inexact, with_stored_defaults
from donburiko_agents.training.runs.run_settings import RunSettings
from donburiko_env.rules import RulesLike
from donburiko_env.utils import PathLike, as_list, require, whole_number


@dataclass(frozen=True)
class TrainingResult:
    agent: Any  # for the built-in methods, with the averaged weights
    model: Any  # for ppo and mirror, a MaskablePPO with the latest weights; otherwise None
    path: Path | None  # of the agent's file, if one was written
    steps: int
    seconds: float  # of learning, without measuring and saving
    game_seconds: float  # of those, in the game and the chosen opponents
    curves: list[dict[str, Any]]  # measured only in a run with a folder, `eval_every` or `extra_measure`
    versions: list[dict[str, Any]]  # more than one if it was resumed under others
    config: dict[str, Any]  # the rules, the seed, the recipe, and the workers if there were several
    env_steps: int | None  # moves of all seats, which every method counts alike
    cpu_seconds: float | None  # of learning, on all threads and workers

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "training_result",
            "version": 2,
            **self.config,
            "versions": self.versions,
            "steps": self.steps,
            "env_steps": self.env_steps,
            "weights": None if self.path is None else str(self.path),
            "sha256": weights_hash(self.agent),
            "seconds": self.seconds,
            "cpu_seconds": self.cpu_seconds,
            "game_time_share": self.game_seconds / self.seconds if self.game_seconds else None,
            "curves": self.curves,
        }

    def __str__(self) -> str:
        game = (
            f", {self.game_seconds / self.seconds:.1%} of it in the game and the opponents" if self.game_seconds else ""
        )
        weights = f"\nThe weights are {self.path}" if self.path else ""
        return f"Trained for {self.steps:,} steps in {self.seconds:.0f} s{game}.{weights}"

    __repr__ = __str__


def train(
    rules: RulesLike | None = None,
    steps: int | None = None,
    seed: int | None = 0,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    threads: int | None = None,
    workers: int | None = None,
    callback: Any = None,
    policy_kwargs: dict[str, Any] | None = None,
    progress: Progress | None = None,
    eval_every: int = 0,
    extra_measure: Measure | None = None,
    **settings: Any,
) -> TrainingResult:
    """Train an agent by self-play.

    Args:
        rules: by default those that the agents in the settings were made for, such as a `start`, or else `standard`.
        steps: how long to train, by default 3,000,000. For ppo a step is one of the learner's decisions, for mirror
            an information state, and for the others a move of any seat.
        out: a new folder for the config, checkpoints, logs, curves and `agent.safetensors`.
        resume: go on with the same run in `out`, or read it back if it is finished. A setting that the run left
            to its default keeps the value that it began with.
        device: for torch, such as `cuda`. A seed, or a resume, is only sure to give the same weights on the CPU.
        threads: for torch; None leaves them as they are, or is 1 for each of several workers. A seed repeats on one
            machine with the same number.
        workers: how many processes share each update's games, and average their gradients. A seed repeats with the
            same number. By default it is the number that `torchrun` started, or that a resumed run began with, or
            else 1. Under `torchrun` only the first process uses `out`, and all return its result.
        callback: for ppo and mirror, Stable-Baselines3 callbacks. They get a step for each move of the whole batch.
        policy_kwargs: more arguments for the policy's class, such as a `features_extractor_class`.
        progress: called after each update with the steps done, the steps in all, and a note.
        eval_every: give the curves a point after each this many environment steps, and at the end. With 0 they
            get about 20 at most.
        extra_measure: called with the agent at each point of the curves. It returns more figures for the point.
        **settings: the `method`, which is `mmd` unless you give another's name or a `Learner` class; and any of that
            method's settings.
    """
    if out is not None:
        require("tensorboard", "train")
    place = _usable(device)
    curves = CurveSettings(eval_every, extra_measure)
    if steps is not None:
        settings["steps"] = steps

    with contextlib.ExitStack() as stack:
        workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
        launched = stack.enter_context(launch.under_torchrun(workers))
        if launched is not None:
            if launched.rank:
                return worker.serve(launched)
            workers = launched.size
        folder = stack.enter_context(open_run(out, resume, checkpoint.KIND))
        saved = None if folder is None else _open(folder, settings)
        if folder is not None and folder.resumed:
            rules = folder.run["settings"]["rules"] if rules is None else rules
            workers = stored_workers(folder, workers)
            settings = with_stored_defaults(folder, settings)
        loader = Loader(None if folder is None else folder.run.get("generation"))
        asked = RunSettings.of(rules, seed, policy_kwargs, loader, workers=workers or 1, **settings)
        if callback and not hasattr(asked.recipe.learner, "calling"):
            raise only_for(["ppo", "mirror"], "callback", asked.recipe.method)
        stack.enter_context(_threads(1 if threads is None and asked.workers > 1 else threads))
        learner = asked.learner(place)
        if asked.workers > 1:
            group = launched or stack.enter_context(launch.started(asked.workers, worker.__name__))
            learner = worker.SpreadLearner(group, learner, asked)
        if folder is not None:
            folder.run.setdefault("script", main_script() if asked.recipe.method.startswith("__main__:") else None)
            begin(folder, asked, learner)
            if not (folder.path / CONFIG_NAME).exists():
                config = {"version": VERSION, **_with_whole_paths(asked), "eval_every": int(eval_every)}
                folder.write_json(CONFIG_NAME, config)

        notes = Notes() if saved is None else Notes(**saved.notes)
        _note_versions(notes, place)
        run = Run(learner, asked, curves, folder, notes)
        if saved is None:
            run.save()
        else:
            warn_if_inexact(place)
            saved.restore(learner, place)
        _finish(run, folder, as_list(callback), progress)

        result = TrainingResult(
            agent=learner.agent(),
            model=getattr(learner, "sb3_model", None),
            path=run.agent_path,
            steps=notes.steps,
            seconds=notes.seconds,
            game_seconds=notes.game_seconds,
            curves=notes.curves,
            versions=notes.versions,
            config=asked.without_recipe() | {"recipe": asked.recipe.to_dict()},
            env_steps=notes.env_steps,
            cpu_seconds=notes.cpu_seconds,
        )
        if folder is not None:
            folder.write_json("result.json", result.to_dict())
        if launched is not None:
            launched.scatter([result] * launched.size)
    return result


def _open(folder: RunFolder, given: dict[str, Any]) -> checkpoint.Checkpoint | None:
    """The folder's checkpoint. A run that was stopped as it began has none, and starts afresh."""
    saved = checkpoint.read(folder.path) if (folder.path / checkpoint.NAME).exists() else None
    if saved is not None and not (folder.path / RUN).exists():
        folder.run |= saved.run
    folder.run.setdefault("chosen", sorted(given))
    return saved


def _note_versions(notes: Notes, device: torch.device) -> None:
    now = versions("torch", "stable-baselines3", "sb3-contrib")
    now |= {"device": str(device), "threads": torch.get_num_threads()}
    if now not in notes.versions:
        notes.versions.append(now)


def _finish(run: Run, folder: RunFolder | None, callbacks: list[Any], progress: Progress | None) -> None:
    learner = run.learner
    formats: list[Any] = [] if folder is None else [TensorBoardOutputFormat(str(folder.path / "tensorboard"))]
    calling = getattr(learner, "calling", lambda *_: contextlib.nullcontext())
    try:
        with contextlib.closing(Logger(None, formats)) as logger, calling(callbacks, logger):
            run.go_on(logger, progress)
    except DivergedError as error:
        run.save_agent()
        kept = run.agent_path or "the error's agent"
        message = f"{error}, so the run stopped. The last good weights are {kept}. Try a lower learning_rate"
        raise DivergedError(message, learner.agent()) from None


def _with_whole_paths(settings: RunSettings) -> dict[str, Any]:
    """A config's paths are read from its own folder, which is not where they were typed."""
    config = settings.to_dict()
    for key in settings.recipe.agents():
        if isinstance(config[key], list):
            config[key] = [relative_to(Path.cwd(), name) for name in config[key]]
        elif config[key]:
            config[key] = relative_to(Path.cwd(), config[key])
    return config


def _usable(device: Any) -> torch.device:
    """Stable-Baselines3 would fall back on the processor in silence."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:
        raise ValueError(f"torch can't use the device {device!r}: {str(error).splitlines()[0][:200]}") from None
    return torch.device(device)


@contextlib.contextmanager
def _threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(before if threads is None else whole_number("threads", threads, 1, 1024))
    try:
        yield
    finally:
        torch.set_num_threads(before)
