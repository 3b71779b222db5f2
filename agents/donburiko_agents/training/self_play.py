"""`SelfPlayPPO`: MaskablePPO's update, on rollouts of whole games in which the policy may hold any number of seats."""

import copy
import time
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import ConstantSchedule

from donburiko_agents.no_hiding import FACE_DOWN
from donburiko_agents.policy import remembers
from donburiko_agents.recipe import Recipe
from donburiko_agents.registry import load, load_all, name_of
from donburiko_agents.table import NOBODY, Table
from donburiko_agents.training.policies import as_agent, chances_and_values, policy_for, start_from
from donburiko_agents.training.pool import LEARNER, PAST, Weights, copy_of, move_toward, seating
from donburiko_agents.training.repeats import distinct, draw_from
from donburiko_agents.training.rollout import Decisions, Rollout
from donburiko_agents.training.row_policy import RowPolicy
from donburiko_agents.training.vec_env import SeatVecEnv
from donburiko_env import BatchEnv, Rules
from donburiko_env.batch_kernels import WAIT
from donburiko_env.chance import CHOICES, TRAINING, streams
from donburiko_env.scoring import DONBURIKO

_FIRST_GAMES, _FEWEST_GAMES = 256, 32
MARGIN_UNIT = DONBURIKO  # points that count as much as a win, so that the critic's targets are near 1 either way
_LEAST_RATE = 0.01  # of the first, so that a model can go on learning after its recipe's steps


class DivergedError(ValueError):
    """The loss or the weights became NaN or infinite. `agent` has the last good ones."""

    def __init__(self, message: str, agent: Any = None) -> None:
        super().__init__(message)
        self.agent = agent


class SelfPlayPPO(MaskablePPO):
    """An update depends only on the seed, its number and the weights, so a resumed run goes on exactly as it would.

    `average` is a copy of the policy with the moving average of its weights, and `past` the snapshots.
    """

    def __init__(
        self,
        rules: Rules,
        recipe: Recipe,
        seed: int = 0,
        device: torch.device | str = "cpu",
        policy_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.rules, self.recipe, self.run_seed = rules, recipe, seed
        self.opponents = load_all(recipe.opponents, rules, seed)
        self.start = None if recipe.start is None else load(recipe.start, rules, seed)
        policy, settings = policy_for(recipe, rules)
        super().__init__(
            policy,
            SeatVecEnv(rules, ["random"], 1),  # only lends its spaces
            n_steps=1,
            batch_size=recipe.batch_size,
            n_epochs=recipe.epochs,
            gamma=1.0,
            normalize_advantage=False,  # the rollout does it
            gae_lambda=recipe.gae_lambda,
            policy_kwargs=settings | (policy_kwargs or {}),
            seed=seed % 2**32,
            device=device,
        )
        if self.start is not None:
            start_from(self.policy, self.start)
        self.average, self._former = copy.deepcopy(self.policy), copy.deepcopy(self.policy)
        self._former.set_training_mode(False)
        self.past: list[Weights] = []
        self.updates, self.games = 0, min(_FIRST_GAMES, max(recipe.rollout // 8, _FEWEST_GAMES))
        self.game_seconds = 0.0  # in the game and the chosen opponents
        self.entropy = 0.0  # of the policy, in the last update

    def agent(self) -> Any:
        """A copy of the averaged policy, ready to play."""
        training = self.recipe.to_dict() | {"seed": self.run_seed, "steps_done": self.num_timesteps}
        return as_agent(self.average, self.rules, self.recipe.honest, training)

    def warm_up(self) -> None:
        """Make one move and learn nothing, so that compiling is not timed as training."""
        seats = seating(self.recipe, self.rules.players, self.games, False, np.random.default_rng(0))
        self.policy.set_training_mode(False)
        self._play_ply(self._lay_table(seats, 0), seats, np.random.default_rng(0))
        self.game_seconds = 0.0

    def collect_rollouts(self, env: Any, callback: BaseCallback, *_unused: Any, **_more: Any) -> bool:
        seed = self._begin_update(callback)
        random = np.random.default_rng(seed)
        seats = seating(self.recipe, self.rules.players, self.games, bool(self.past), random)
        if self.past:
            self._former.load_state_dict(self.past[random.integers(len(self.past))])
        table, plies = self._lay_table(seats, seed), []
        while not table.batch.is_over.all():
            decisions, rewards = self._play_ply(table, seats, random)
            plies.append((decisions, rewards))
            self.num_timesteps += len(decisions.games)
            callback.update_locals(locals())
            if not callback.on_step():
                self.num_timesteps -= sum(len(made.games) for made, _ in plies)  # nothing was learnt from them
                return False
        self._mix_rewards(table.batch, [rewards for _, rewards in plies])
        self.rollout_buffer = rollout = Rollout(plies, self.gae_lambda, random, self.device)  # type: ignore[assignment]
        self.logger.record("rollout/decisions_a_game", len(rollout) / self.games)
        self.games = max(_FEWEST_GAMES, self.games * self.recipe.rollout // max(len(rollout), 1))
        callback.on_rollout_end()
        return True

    def _begin_update(self, callback: BaseCallback) -> int:
        """Move the schedules on. Returns the update's seed."""
        # Training has deals of its own, so that a tournament with the same seed still plays new ones.
        recipe, seed = self.recipe, int(streams(self.run_seed, TRAINING, self.updates + 1)[0])
        torch.manual_seed(seed)
        self.policy.set_training_mode(False)
        self._done = done = min(self.num_timesteps / recipe.steps, 1.0)
        self.lr_schedule = ConstantSchedule(recipe.learning_rate * max(1 - done, _LEAST_RATE))
        self.ent_coef = recipe.entropy ** (1 - done) * recipe.final_entropy**done
        callback.on_rollout_start()
        return seed

    def _lay_table(self, seats: np.ndarray, seed: int) -> Table:
        histories = any(map(remembers, self.opponents))
        batch = BatchEnv(self.rules, self.games, seed, "margin", autoreset=False, threads=1, histories=histories)
        names = list(map(name_of, self.recipe.opponents))
        table = Table(batch, self.opponents, streams(seed, CHOICES, np.arange(self.games)), names)
        table.seating[:] = np.maximum(seats, NOBODY)
        return table

    def _play_ply(self, table: Table, seats: np.ndarray, random: np.random.Generator) -> tuple[Decisions, np.ndarray]:
        batch, started = table.batch, time.perf_counter()
        movers = np.where(batch.is_over, NOBODY, seats[np.arange(len(seats)), batch.players])
        actions = next(table.turns()) if (movers >= 0).any() else np.full(len(seats), WAIT)
        self.game_seconds += time.perf_counter() - started
        for role, policy in ((PAST, self._former), (LEARNER, self.policy)):
            decisions = self._decide(policy, batch, np.flatnonzero(movers == role), random)
            actions[decisions.games] = decisions.actions
        started = time.perf_counter()
        rewards = batch.step(actions)[0]
        self.game_seconds += time.perf_counter() - started
        return decisions, rewards

    def _decide(self, policy: Any, batch: BatchEnv, games: np.ndarray, random: np.random.Generator) -> Decisions:
        started, seats = time.perf_counter(), batch.players[games]
        masks = batch.masks.take(games, axis=0).view(np.bool_)
        if self.recipe.honest:
            masks[:, FACE_DOWN] = False
        # Only a policy that is known to keep secrets from its actor is shown them.
        seen = batch.state(seats, games) if type(policy) is RowPolicy else batch.observations.take(games, axis=0)
        self.game_seconds += time.perf_counter() - started
        if not len(games):
            return Decisions(games, seats, seen, masks, np.zeros(0, np.int64), *np.zeros((2, 0), np.float32))
        first, which = distinct(seen)
        chances, values = chances_and_values(policy, torch.from_numpy(seen[first]).to(self.device), masks[first])
        actions = draw_from(chances, which, random.random(len(games)))
        return Decisions(games, seats, seen, masks, actions, values[which], np.log(chances[which, actions]))

    def _mix_rewards(self, batch: BatchEnv, margins: list[np.ndarray]) -> None:
        """Turn each ply's margins into what is to be learnt, in place."""
        until, players = self.recipe.margin_until, self.rules.players
        margin = 1.0 if self.recipe.reward == "margin" else max(0.0, 1 - self._done / until) if until else 0.0
        for rewards in margins:
            rewards *= margin / MARGIN_UNIT
        shares = batch.final_winners / batch.final_winners.sum(axis=1, keepdims=True)
        margins[-1] += (1 - margin) * (players * shares - 1) / (players - 1)

    def train(self) -> None:
        self.logger.record("train/entropy_weight", self.ent_coef)
        try:
            steps = self._improve()
        except ValueError:  # torch's distributions refuse NaN
            self._check_finite()
            raise
        self._check_finite()
        self.updates += 1
        self.entropy = -float(self.logger.name_to_value["train/entropy_loss"])
        self._update_average(steps)
        self._remember()

    def _improve(self) -> int:
        """Learn from the rollout. Returns its steps."""
        super().train()
        return len(self.rollout_buffer.values)

    def _remember(self) -> None:
        recipe = self.recipe
        if recipe.past_share and len(self.past) < min(recipe.snapshots, (recipe.snapshots + 1) * self._done // 1):
            self.past.append(copy_of(self.policy))

    def _check_finite(self) -> None:
        loss = self.logger.name_to_value.get("train/loss", 0.0)
        if not (np.isfinite(loss) and all(tensor.isfinite().all() for tensor in self.policy.parameters())):
            raise DivergedError(f"the loss became NaN or infinite in update {self.updates + 1}")

    def _update_average(self, decisions: int) -> None:
        rate = decisions / max(self.recipe.average * self.num_timesteps, decisions)
        move_toward(self.average.state_dict(), self.policy, rate)

    def _excluded_save_params(self) -> list[str]:
        """What is left opens with `MaskablePPO.load`."""
        return [*super()._excluded_save_params(), "recipe", "opponents", "start", "average", "_former", "past"]
