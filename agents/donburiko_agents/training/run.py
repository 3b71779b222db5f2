"""`train`: one run of self-play, from its arguments to its result."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from donburiko_agents.methods import learner_class
from donburiko_agents.pretrained.generations import in_force, keeps_champions
from donburiko_agents.recipe import CONFIG_NAME, Recipe, checked_settings
from donburiko_agents.registry import relative_to, weights_hash
from donburiko_agents.results.run_folder import Progress, RunFolder, open_run, versions
from donburiko_agents.settings import AGENT_SETTINGS
from donburiko_agents.training import checkpoint
from donburiko_agents.training.curves import measuring
from donburiko_agents.training.learner import DivergedError, Learner
from donburiko_agents.training.loop import Notes, Run
from donburiko_agents.training.sb3_learner import SB3Learner
from donburiko_env.agent import Agent
from donburiko_env.core.random_keys import as_seed
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import PathLike, as_list, require, whole_number


@dataclass(frozen=True)
class TrainingResult:
    agent: Agent  # for the built-in methods, with the averaged weights
    model: Any  # for ppo and mirror, a MaskablePPO with the latest weights; otherwise None
    path: Path | None  # of the agent's file, if one was written
    steps: int
    seconds: float  # of learning, without measuring and saving
    game_seconds: float  # of those, in the game and the chosen opponents
    curves: list[dict[str, Any]]  # measured only in a run with a folder, `first_rounds` or `eval_every`
    versions: list[dict[str, Any]]  # more than one if it was resumed under others
    config: dict[str, Any] = field(default_factory=dict)  # the rules, seed, recipe and champions' generation
    env_steps: int | None = None  # moves of all seats, which every method counts alike
    cpu_seconds: float | None = None  # of learning, on all threads

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "training_result",
            "version": 1,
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
        game = f", {self.game_seconds / self.seconds:.1%} of it in the game and the opponents" * (self.game_seconds > 0)
        weights = f"\nThe weights are {self.path}" if self.path else ""
        return f"Trained for {self.steps:,} steps in {self.seconds:.0f} s{game}.{weights}"

    __repr__ = __str__


@keeps_champions
def train(
    rules: RulesLike = "standard",
    steps: int = Recipe.steps,
    seed: int | None = 0,
    *,
    out: PathLike | None = None,
    resume: bool = False,
    device: str = "cpu",
    threads: int | None = None,
    callback: Any = None,
    policy_kwargs: dict[str, Any] | None = None,
    progress: Progress | None = None,
    first_rounds: int = 0,
    eval_every: int = 0,
    **settings: Any,
) -> TrainingResult:
    """Train an agent by self-play.

    Args:
        steps: how long to train. For ppo a step is one of the learner's decisions, for mirror an information
            state, and for the others a move of any seat.
        out: a new folder for the config, checkpoints, logs, curves and `agent.safetensors`.
        resume: go on with the same run in `out`, or read it back if it is finished.
        device: for torch, such as `cuda`.
        threads: for torch; None leaves them as they are. A seed repeats on one machine with the same number.
        callback: for ppo and mirror, Stable-Baselines3 callbacks. They get a step for each move of the whole batch.
        policy_kwargs: more arguments for the policy's class, such as a `features_extractor_class`.
        progress: called after each update with the steps done, the steps in all, and a note.
        first_rounds: at each point of the curves, measure the responder's first-round gain over this many.
        eval_every: give the curves a point after each this many environment steps, and at the end. With 0 they
            get about 20 at most.
        **settings: the `method` (`ppo`, `mmd`, `mirror`, `nfsp`, `psro`, `rnad`, `deep_cfr`, `distill` or a `Learner`
            class), and any of that method's settings.
    """
    if out is not None:
        require("tensorboard", "train")
    rules, seed, place = as_rules(rules), as_seed(seed), _usable(device)
    about = {"rules": rules.to_dict(), "seed": seed}
    curves = measuring(first_rounds, eval_every)
    with _threads(threads):
        learner, written = make_learner(rules, seed, place, policy_kwargs, steps=steps, **settings)
        if callback and not isinstance(learner, SB3Learner):
            raise ValueError(f"callback is for ppo and mirror, not {written['method']}")
        with open_run(out, resume, "run", checkpoint.NAME) as folder:
            run = _begin(learner, about | written | _whole_paths(written), curves, folder, place)
            _finish(run, folder, as_list(callback), progress)
            notes, model = run.notes, learner.model if isinstance(learner, SB3Learner) else None
            figures = notes.steps, notes.seconds, notes.game_seconds, notes.curves, notes.versions
            config = about | {"recipe": written, "champion_generation": in_force()}
            result = TrainingResult(
                learner.agent(), model, run.agent_path, *figures, config, notes.env_steps, notes.cpu_seconds
            )
            if folder is not None:
                folder.write_json("result.json", result.to_dict())
    return result


def make_learner(
    rules: Rules,
    seed: int,
    device: Any,
    policy_kwargs: dict[str, Any] | None = None,
    method: Any = "ppo",
    **values: Any,
) -> tuple[Learner, dict[str, Any]]:
    """The learner, and its settings as a run's files hold them."""
    (settings, written), kind = checked_settings(method, **values), learner_class(method)
    if policy_kwargs and not issubclass(kind, SB3Learner):
        raise ValueError(f"policy_kwargs is for ppo and mirror, not {written['method']}")
    torch.manual_seed(seed)
    return kind(rules, settings, seed, torch.device(device), *[policy_kwargs] * bool(policy_kwargs)), written


def _begin(
    learner: Learner, config: dict[str, Any], curves: dict[str, int], folder: RunFolder | None, device: torch.device
) -> Run:
    """A new run, or the one in the folder. That may be older than a setting, which then had its default."""
    asked = config | (learner.known_by_hash(config) if hasattr(learner, "known_by_hash") else {})
    if isinstance(learner, SB3Learner):
        asked |= {"policy_kwargs": learner.model.given_policy_kwargs}
        defaults = Recipe().to_dict() | {"policy_kwargs": asked["policy_kwargs"]}  # the first release kept none
    else:
        defaults = learner.Settings.model_construct().model_dump(mode="json")
    saved = checkpoint.restore(folder, learner, asked, defaults, device) if folder and folder.resumed else {}
    run, now = (
        Run(learner, asked, folder, Notes(**saved), **curves),
        versions("torch", "stable-baselines3", "sb3-contrib"),
    )
    now |= {"device": str(device), "threads": torch.get_num_threads()}
    run.notes.versions += [now] * (now not in run.notes.versions)
    if folder is not None and not folder.resumed:
        run.save()
        folder.write_json(CONFIG_NAME, {"version": 1, **config, **curves})
    return run


def _finish(run: Run, folder: RunFolder | None, callbacks: list[Any], progress: Progress | None) -> None:
    learner = run.learner
    formats: list[Any] = [] if folder is None else [TensorBoardOutputFormat(str(folder.path / "tensorboard"))]
    try:
        with (
            contextlib.closing(Logger(None, formats)) as logger,
            learner.calling(callbacks, logger) if isinstance(learner, SB3Learner) else contextlib.nullcontext(),
        ):
            run.go_on(logger, progress)
    except DivergedError as error:
        run.save_agent()
        kept = run.agent_path or "the error's agent"
        message = f"{error}, so the run stopped. The last good weights are {kept}. Try a lower learning_rate"
        raise DivergedError(message, learner.agent()) from None


def _whole_paths(written: dict[str, Any]) -> dict[str, Any]:
    """A config's paths are read from its own folder, which is not where they were typed."""
    paths: dict[str, Any] = {key: relative_to(Path.cwd(), written[key]) for key in AGENT_SETTINGS if written.get(key)}
    if written.get("opponents"):
        paths["opponents"] = [relative_to(Path.cwd(), name) for name in written["opponents"]]
    return paths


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
