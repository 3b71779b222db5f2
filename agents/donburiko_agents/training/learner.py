"""What a method of training is. The run loop does the rest: the folder, checkpoints, resuming, curves and progress."""

from typing import Any, ClassVar, Protocol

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
