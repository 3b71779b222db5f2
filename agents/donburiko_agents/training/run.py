"""`train`: one run of self-play, from its arguments to its result."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger

from donburiko_agents.recipe import Recipe
from donburiko_agents.registry import weights_hash
from donburiko_agents.training.folder import Keeper, Progress
from donburiko_agents.training.mirror import MirrorDescent
from donburiko_agents.training.self_play import DivergedError, SelfPlayPPO
from donburiko_env.chance import as_seed
from donburiko_env.checks import whole_number
from donburiko_env.files import PathLike
from donburiko_env.rules import RulesLike, as_rules


@dataclass(frozen=True)
class TrainingResult:
    agent: Any  # with the averaged weights
    model: SelfPlayPPO  # a MaskablePPO, with the latest
    path: Path | None  # of the agent's file, if one was written
    steps: int
    seconds: float  # of learning, without measuring and saving
    game_seconds: float  # of those, in the game and the chosen opponents
    curves: list[dict[str, Any]]  # measured only in a run with a folder
    versions: list[dict[str, Any]]  # more than one if it was resumed under others

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "training_result",
            "version": 1,
            "rules": self.model.rules.to_dict(),
            "seed": self.model.run_seed,
            "recipe": self.model.recipe.to_dict(),
            "versions": self.versions,
            "steps": self.steps,
            "weights": None if self.path is None else str(self.path),
            "sha256": weights_hash(self.agent),
            "seconds": self.seconds,
            "game_time_share": self.game_seconds / self.seconds,
            "curves": self.curves,
        }

    def __str__(self) -> str:
        return (
            f"Trained for {self.steps:,} steps in {self.seconds:.0f} s, "
            f"{self.game_seconds / self.seconds:.1%} of it in the game and the opponents."
        ) + (f"\nThe weights are {self.path}" if self.path else "")

    __repr__ = __str__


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
    **settings: Any,
) -> TrainingResult:
    """Train an agent by self-play.

    Args:
        steps: the learner's decisions in all.
        out: a new folder for the config, checkpoints, logs, curves and `agent.safetensors`.
        resume: go on with the same run in `out`, or read it back if it is finished.
        device: for torch, such as `cuda`.
        threads: for torch; None leaves them as they are. A seed repeats on one machine with the same number.
        callback: a Stable-Baselines3 callback, or a list. It gets a step for each move of the whole batch.
        policy_kwargs: more arguments for the policy's class, such as a `features_extractor_class`.
        progress: called after each update with the steps done, the steps in all, and a note.
        **settings: any field of `Recipe`, such as `opponents`, `reward`, `honest` or `policy`.
    """
    rules, recipe, seed = as_rules(rules), Recipe.of(steps=steps, **settings), as_seed(seed)
    with _threads(threads):
        method = MirrorDescent if recipe.method == "mirror" else SelfPlayPPO
        model = method(rules, recipe, seed, _usable(device), policy_kwargs)
        model.warm_up()
        keeper = Keeper(model, out, resume, progress)
        given = callback if isinstance(callback, list | tuple) else [] if callback is None else [callback]
        callbacks = [each if isinstance(each, BaseCallback) else ConvertCallback(each) for each in given]
        try:
            with keeper.logs() as logger:
                model.set_logger(logger)
                left = max(recipe.steps - model.num_timesteps, 0)
                model.learn(left, CallbackList([keeper, *callbacks]), log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except DivergedError as error:
            keeper.save_agent()
            kept = keeper.agent_path or "the error's agent"
            raise DivergedError(
                f"{error}, so the run stopped. The last good weights are {kept}. Try a lower learning_rate",
                model.agent(),
            ) from None
        finally:
            model.set_logger(Logger(None, []))
    figures = model.num_timesteps, keeper.seconds, model.game_seconds, keeper.curves.points, keeper.versions
    result = TrainingResult(model.agent(), model, keeper.agent_path, *figures)
    keeper.write_result(result.to_dict())
    return result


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
