"""What `ppo` and `mirror` share: their model, schedules, weight average and Stable-Baselines3 callbacks."""

import contextlib
import copy
import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback, ProgressBarCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from donburiko_agents.recipe import Recipe
from donburiko_agents.training.common.averaging import update_average
from donburiko_agents.training.common.state import pack, unpack
from donburiko_agents.training.learner import DivergedError, Metrics, State, StoppedError, update_seed
from donburiko_agents.training.sb3.model import SelfPlayPPO
from donburiko_env.agent import Agent
from donburiko_env.rules import Rules

_LEAST_RATE = 0.01  # of the first, so that a model can go on learning after its recipe's steps
_COUNTERS = ("num_timesteps", "updates", "game_seconds", "entropy")


class SB3Learner(ABC):
    """An update depends only on the seed, its number and the weights, so a resumed run goes on exactly as it would."""

    name: ClassVar[str]  # `ppo` or `mirror`: whose recipe its settings fill
    Settings: ClassVar[Any]

    def __init__(
        self,
        rules: Rules,
        settings: Any,
        seed: int,
        device: torch.device | str = "cpu",
        policy_kwargs: dict[str, Any] | None = None,
        model: SelfPlayPPO | None = None,
    ) -> None:
        self.rules = rules
        self.settings = settings
        self.seed = seed
        recipe = Recipe(method=self.name, **dict(settings))
        self.model = model or SelfPlayPPO(rules, recipe, seed, device, policy_kwargs)
        self.sb3_model = self.model
        self.model._learner = self
        self.policy = self.model.policy
        self.frozen = copy.deepcopy(self.policy)  # to play earlier weights with
        self.frozen.set_training_mode(False)
        self.games = 0  # in a rollout
        self.env_steps = 0  # in the latest one
        self.done = 0.0  # the part of the run that came before this update
        self._losses: dict[str, float] = {}
        self.set_up()

    @abstractmethod
    def set_up(self) -> None:
        """Check the rules, and set the first number of `games`."""

    @abstractmethod
    def collect(self, seed: int) -> Iterator[dict[str, Any]]:
        """Play a rollout and count its steps. After each move of the batch, yield the callbacks' `locals`."""

    @abstractmethod
    def improve(self) -> int:
        """Learn from the rollout. Returns its steps."""

    @abstractmethod
    def remember(self) -> None:
        """Bring the model's `past` up to date."""

    def warm_up(self) -> None:
        """Make a few moves and learn nothing, so that compiling is not timed as training."""
        model = self.model
        before = (self.model.num_timesteps, self.model.game_seconds)
        self.policy.set_training_mode(False)
        list(itertools.islice(self.collect(0), 1))
        model.num_timesteps, model.game_seconds = before

    @contextlib.contextmanager
    def calling(self, callbacks: list[Any], logger: Logger) -> Iterator[None]:
        """Updates in this block call these Stable-Baselines3 callbacks."""
        model = self.model
        given = [one if isinstance(one, BaseCallback) else ConvertCallback(one) for one in callbacks]
        self.warm_up()
        model.set_logger(logger)
        try:
            total, self._callback = model._setup_learn(max(self.settings.steps - model.num_timesteps, 0), given, False)
            self._callback.on_training_start({"self": model, "total_timesteps": total, "callback": self._callback}, {})
            yield
            self._callback.on_training_end()
        finally:
            model.set_logger(Logger(None, []))

    def update(self) -> Metrics:
        model = self.model
        steps = self.model.num_timesteps
        seconds = self.model.game_seconds
        if not self.play(self._callback):
            raise StoppedError
        self.learn()
        counts = {"steps": model.num_timesteps - steps, "env_steps": self.env_steps}
        return counts | {"entropy": model.entropy, "game_seconds": model.game_seconds - seconds}

    def play(self, callback: BaseCallback) -> bool:
        """Move the schedules on, and play a rollout. False if the callback stopped it."""
        model = self.model
        settings = self.settings
        before = self.model.num_timesteps
        torch.manual_seed(seed := update_seed(self.seed, model.updates))
        self.policy.set_training_mode(False)
        self.done = min(before / settings.steps, 1.0)
        self.env_steps = 0
        model.lr_schedule = ConstantSchedule(settings.learning_rate * max(1 - self.done, _LEAST_RATE))
        model.ent_coef = settings.entropy ** (1 - self.done) * settings.final_entropy**self.done
        for name, loss in self._losses.items():  # as in Stable-Baselines3, where they stand until the next update
            model.logger.record(name, loss)
        callback.on_rollout_start()
        for shown in self.collect(seed):
            callback.update_locals(shown | {"self": model})
            model._update_info_buffer([shown["infos"][game] for game in np.flatnonzero(shown["dones"])])
            goes_on = callback.on_step()
            _move_bars(callback, model.num_timesteps - model._num_timesteps_at_start)
            if not goes_on:
                model.num_timesteps = before  # nothing was learnt from them
                return False
        callback.on_rollout_end()
        return True

    def learn(self) -> None:
        model = self.model
        model.logger.record("train/entropy_weight", model.ent_coef)
        try:
            steps = self.improve()
        except ValueError:  # torch's distributions refuse NaN
            self._check_finite()
            raise
        self._check_finite()
        model.updates = model.updates + 1
        model.entropy = -float(model.logger.name_to_value["train/entropy_loss"])
        update_average(model.average, self.policy, steps / max(self.settings.average * model.num_timesteps, steps))
        self.remember()
        self._losses = {name: loss for name, loss in model.logger.name_to_value.items() if name.startswith("train/")}

    def _check_finite(self) -> None:
        loss = self.model.logger.name_to_value.get("train/loss", 0.0)
        if not (np.isfinite(loss) and all(tensor.isfinite().all() for tensor in self.policy.parameters())):
            raise DivergedError(f"the loss became NaN or infinite in update {self.model.updates + 1}")

    @contextlib.contextmanager
    def in_the_game(self) -> Iterator[None]:
        """Count the time in this block as spent in the game and the opponents."""
        started = time.perf_counter()
        yield
        self.model.game_seconds += time.perf_counter() - started

    def agent(self) -> Agent:
        return self.model.agent()

    def state_dict(self) -> State:
        return pack(**self._parts()) | {name: getattr(self.model, name) for name in _COUNTERS} | {"games": self.games}

    def load_state_dict(self, state: State) -> None:
        unpack(state, **self._parts())
        self.games = state["games"]
        for name in _COUNTERS:
            setattr(self.model, name, state[name])

    def _parts(self) -> dict[str, Any]:
        model = self.model
        return {"policy": self.policy, "average": model.average, "past": model.past, "optimizer": self.policy.optimizer}

    def given_agents(self) -> dict[str, Any]:
        return {"start": self.model.start}


def _move_bars(callback: BaseCallback, steps: int) -> None:
    """A progress bar counts a step for each environment in each call, but here a call has any number."""
    if isinstance(callback, ProgressBarCallback):
        callback.pbar.update(steps - callback.pbar.n)
    for inner in getattr(callback, "callbacks", ()):
        _move_bars(inner, steps)
