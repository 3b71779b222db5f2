"""What a method of training is. The run loop does the rest: the folder, checkpoints, resuming, curves and progress."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import torch

from donburiko_agents.settings import Settings
from donburiko_env.agent import AnyAgent
from donburiko_env.core.random_keys import TRAINING, streams

Metrics = dict[str, float]
State = dict[str, Any]  # tensors, and plain numbers


class Learner(Protocol):
    """Made as `Learner(rules, settings, seed, device)`, where `settings` is of the class's own `Settings`.

    Torch is seeded before it is made, and again before each update. A learner that draws all its random numbers
    from torch therefore resumes exactly.

    A learner may also have any of these:

    - `given_agents()` returns, by name, any agents that it loads itself, so that a resume with others is refused.
      `train` already knows those in an `AgentSetting` or an `AgentsSetting`.
    - `calling(callbacks, logger)` is a context in which its updates call the `callback` that `train` was given.
    - An argument `policy_kwargs` of its constructor gets those that `train` was given.
    - `sb3_model` becomes the result's `model`.
    """

    Settings: ClassVar[type[Settings]]

    def update(self) -> Metrics:
        """Play some games and learn from them. The metrics are logged, and must have `env_steps`, the moves made.

        They may have `steps`, if the run's length counts something else; `entropy`, for the curves; and
        `game_seconds`, the time spent in the game.
        """

    def agent(self) -> AnyAgent:
        """What to evaluate and ship, such as the average policy. A `Network` or a `RowNetwork` is saved too."""

    def state_dict(self) -> State:
        """All that the next update depends on. `pack` gathers it from modules and optimisers."""

    def load_state_dict(self, state: State) -> None:
        """The reverse of `state_dict`."""


class DivergedError(ValueError):
    """The loss or the weights became NaN or infinite. `agent` has the last good ones."""

    def __init__(self, message: str, agent: Any = None) -> None:
        super().__init__(message)
        self.agent = agent


class StoppedError(Exception):
    """Raised by `update` to end the run early, with its checkpoint and result written."""


class ShortRunWarning(UserWarning):
    """A run has too few steps for its method to learn from."""


def update_seed(seed: int, updates: int) -> int:
    """Training has deals of its own, so that a tournament with the same seed still plays new ones."""
    return int(streams(seed, TRAINING, updates + 1)[0])


def seed_torch(seed: int) -> None:
    """`torch.manual_seed` takes most of a millisecond over devices that aren't there."""
    (torch if torch.accelerator.is_available() else torch.default_generator).manual_seed(seed)


def worker_seed(seed: int, rank: int) -> int:
    """Worker 0 has the seed that a single process would."""
    return int(streams(seed, TRAINING, -rank)[0]) if rank else seed


def checked_metrics(given: Any) -> Metrics:
    """What a learner's update returned, as floats."""
    if not isinstance(given, Mapping) or "env_steps" not in given:
        raise ValueError(f"a learner's update must return env_steps, the moves that it made, but gave {given!r}")
    metrics = {}
    for name, value in given.items():
        try:
            metrics[name] = float(value)
        except (TypeError, ValueError):
            raise ValueError(f"a learner's metric {name!r} must be one number, not {value!r}") from None
        if name in ("steps", "env_steps") and not 0 <= metrics[name] < math.inf:
            raise ValueError(f"a learner's {name} must be a count of moves, not {value!r}")
    return metrics
