"""What `ppo` and `mirror` share: their model, schedules, weight average and Stable-Baselines3 callbacks."""

import contextlib
import copy
import functools
import time
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback, ProgressBarCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import ConstantSchedule

from donburiko_agents.training.common.averaging import Weights, update_average
from donburiko_agents.training.common.base_learner import BaseLearner
from donburiko_agents.training.common.start import start_from
from donburiko_agents.training.learner import DivergedError, Metrics, StoppedError, update_seed
from donburiko_agents.training.sb3.model import SelfPlayPPO
from donburiko_agents.training.sb3.policies import as_agent, pairs_of, policy_for
from donburiko_env.agent import Agent
from donburiko_env.rules import Rules

_LEAST_RATE = 0.01  # of the first, so that a model can go on learning after its recipe's steps


class SB3Learner(BaseLearner):
    """A `BaseLearner` whose policy is that of a Stable-Baselines3 model, and whose rollouts call its callbacks.

    Attributes:
        average: a copy of the policy with the moving average of its weights.
        past: earlier weights, which `frozen` can play.
    """

    can_spread = False  # callbacks must see every step
    policy: Any

    def __init__(
        self, rules: Rules, settings: Any, seed: int, device: torch.device, policy_kwargs: dict[str, Any] | None = None
    ) -> None:
        self._policy_kwargs = policy_kwargs or {}
        super().__init__(rules, settings, seed, device)

    def make_model(self, **row_arguments: Any) -> None:
        """For `set_up`. `row_arguments` are for a `RowPolicy`, if the settings ask for one."""
        policy, arguments = policy_for(self.settings, self.rules, row_arguments)
        self.model = self.sb3_model = SelfPlayPPO(self, policy, arguments | self._policy_kwargs)
        self.policy = self.model.policy
        if self.settings.start is not None:
            start_from(self.settings.start, self.rules, self.seed, functools.partial(pairs_of, self.policy))
        self.average = copy.deepcopy(self.policy)
        self.frozen = copy.deepcopy(self.policy)
        self.frozen.set_training_mode(False)
        self.past: list[Weights] = []
        self.env_steps = 0  # this and the next are of the latest rollout
        self.game_seconds = 0.0
        self._losses: dict[str, float] = {}

    @abstractmethod
    def collect(self, seed: int) -> Iterator[dict[str, Any]]:
        """Play a rollout and count its steps. After each move of the batch, yield the callbacks' `locals`."""

    @abstractmethod
    def improve(self) -> None:
        """Learn from the rollout, and bring `past` up to date."""

    @contextlib.contextmanager
    def calling(self, callbacks: list[Any], logger: Logger) -> Iterator[None]:
        """Updates in this block call these Stable-Baselines3 callbacks."""
        model = self.model
        given = [one if isinstance(one, BaseCallback) else ConvertCallback(one) for one in callbacks]
        self.policy.set_training_mode(False)
        next(self.collect(0), None)  # so that compiling is not timed as training
        model.num_timesteps = self.steps
        model.set_logger(logger)
        try:
            total, self.callback = model._setup_learn(max(self.settings.steps - self.steps, 0), given, False)
            self.callback.on_training_start({"self": model, "total_timesteps": total, "callback": self.callback}, {})
            yield
            self.callback.on_training_end()
        finally:
            model.set_logger(Logger(None, []))

    def learn(self, random: np.random.Generator) -> Metrics:
        model = self.model
        model.lr_schedule = ConstantSchedule(self.settings.learning_rate * max(1 - self.done, _LEAST_RATE))
        model.ent_coef = self.settings.entropy_weight(self.done)
        self._play()
        model.logger.record("train/entropy_weight", model.ent_coef)
        try:
            self.improve()
        except ValueError:  # torch's distributions refuse NaN
            self._check_finite()
            raise
        self._check_finite()
        steps = model.num_timesteps - self.steps
        update_average(self.average, self.policy, steps / max(self.settings.average * model.num_timesteps, steps))
        self._losses = {name: loss for name, loss in model.logger.name_to_value.items() if name.startswith("train/")}
        entropy = -float(self._losses["train/entropy_loss"])
        return {"steps": steps, "env_steps": self.env_steps, "entropy": entropy, "game_seconds": self.game_seconds}

    def _play(self) -> None:
        model = self.model
        torch.manual_seed(seed := update_seed(self.seed, self.updates))
        self.policy.set_training_mode(False)
        self.env_steps = 0
        self.game_seconds = 0.0
        for name, loss in self._losses.items():  # as in Stable-Baselines3, where they stand until the next update
            model.logger.record(name, loss)
        self.callback.on_rollout_start()
        for shown in self.collect(seed):
            self.callback.update_locals(shown | {"self": model})
            model._update_info_buffer([shown["infos"][game] for game in np.flatnonzero(shown["dones"])])
            goes_on = self.callback.on_step()
            _move_bars(self.callback, model.num_timesteps - model._num_timesteps_at_start)
            if not goes_on:
                model.num_timesteps = self.steps  # nothing was learnt from the rest
                raise StoppedError
        self.callback.on_rollout_end()

    def _check_finite(self) -> None:
        loss = self.model.logger.name_to_value.get("train/loss", 0.0)
        if not (np.isfinite(loss) and all(tensor.isfinite().all() for tensor in self.policy.parameters())):
            raise DivergedError(f"the loss became NaN or infinite in update {self.updates + 1}")

    @contextlib.contextmanager
    def in_the_game(self) -> Iterator[None]:
        """Count the time in this block as spent in the game and the opponents."""
        started = time.perf_counter()
        yield
        self.game_seconds += time.perf_counter() - started

    def agent(self) -> Agent:
        return as_agent(self.average, self.rules, self.settings.honest, self.provenance())

    def parts(self) -> dict[str, Any]:
        return {"policy": self.policy, "average": self.average, "past": self.past, "optimizer": self.policy.optimizer}


def _move_bars(callback: BaseCallback, steps: int) -> None:
    """A progress bar counts a step for each environment in each call, but here a call has any number."""
    if isinstance(callback, ProgressBarCallback):
        callback.pbar.update(steps - callback.pbar.n)
    for inner in getattr(callback, "callbacks", ()):
        _move_bars(inner, steps)
