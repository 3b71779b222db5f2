"""`MirrorDescent`: self-play for one-round, two-player games, which settles near an equilibrium where PPO circles it.

The update is magnetic mirror descent, with a moving average of the weights as the magnet.
"""

import time
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from donburiko_agents.recipe import Recipe
from donburiko_agents.training.branches import Branches, Situations
from donburiko_agents.training.policies import log_chances_and_values
from donburiko_agents.training.pool import copy_of, move_toward
from donburiko_agents.training.row_policy import RowPolicy
from donburiko_agents.training.self_play import MARGIN_UNIT, DivergedError, SelfPlayPPO
from donburiko_env import Rules

_AT_ONCE = 1024  # observations; the layers of more would not fit the processor's cache
_MAGNET_UPDATES = 25  # that the magnet is an average of; over many more, the weights drift too far to be averaged
_CAUTION = 0.3  # the pull toward the policy that played, whose opponent the worths are true of
_GIVEN_UP, _FLOOR = -6.0, -10.0  # log chances: below one a move is pushed no lower, and below the other all are alike
_LEARNT = 0.5  # draws from a rollout, for each of its situations
_COMMON = 4  # games; a situation that more come to counts by their square root, to leave room for the rare ones
_CRITIC = 0.45
_LONGEST_GRADIENT = 1.0


class MirrorDescent(SelfPlayPPO):
    """A step is one situation, however many games come to it. `past` holds the magnet."""

    def __init__(self, rules: Rules, recipe: Recipe, *more: Any) -> None:
        if (rules.players, rules.rounds) != (2, 1):
            raise ValueError("the method mirror is for rules with two players and one round, such as mini: use ppo")
        super().__init__(rules, recipe, *more)
        self.past, self.games = [copy_of(self.policy)], max(recipe.rollout // 16, 16)

    def warm_up(self) -> None:
        self.policy.set_training_mode(False)
        branches = self._deal(16, 0)
        for seen, masks in branches.plies():
            branches.grow(*self._guess(seen, masks))
        branches.situations()

    def collect_rollouts(self, env: Any, callback: BaseCallback, *_unused: Any, **_more: Any) -> bool:
        seed, before = self._begin_update(callback), self.num_timesteps
        started, thinking = time.perf_counter(), 0.0
        branches = self._deal(self.games, seed)
        for seen, masks in branches.plies():
            asked = time.perf_counter()
            guesses = self._guess(seen, masks)
            thinking += time.perf_counter() - asked
            branches.grow(*guesses)
            self.num_timesteps += len(seen)
            callback.update_locals(locals())
            if not callback.on_step():
                self.num_timesteps = before  # nothing was learnt from them
                return False
        self._situations, self._random = branches.situations(), np.random.default_rng([seed, 1])
        self.game_seconds += time.perf_counter() - started - thinking
        found = self.num_timesteps - before
        # A tiny game has fewer situations in all than a rollout asks for.
        self.games = int(np.clip(self.games * self.recipe.rollout // found, 16, 4 * self.recipe.rollout))
        callback.on_rollout_end()
        return True

    def _deal(self, games: int, seed: int) -> Branches:
        recipe = self.recipe
        unit = MARGIN_UNIT if recipe.reward == "margin" else 1
        is_even = type(self.policy) is RowPolicy  # toward the rows
        return Branches(self.rules, games, seed, recipe.reward, unit, recipe.exploration, recipe.honest, is_even)

    @torch.no_grad()
    def _guess(self, seen: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The policy, and the worths under which it would be just right for the entropy bonus."""
        parts = []
        for start in range(0, len(seen), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            log_chances, values = log_chances_and_values(self.policy, *self._tensors(seen[some], masks[some]))
            floored = log_chances.clamp(min=_FLOOR)
            parts.append((log_chances, values + self.ent_coef * _centred(floored, log_chances.softmax(1))))
        policy, guesses = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        if not np.isfinite(guesses).all():
            raise DivergedError(f"the policy became NaN or infinite in update {self.updates + 1}")
        return policy, guesses

    def _improve(self) -> int:
        situations, size = self._situations, self.recipe.batch_size
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        self._former.load_state_dict(self.past[0])
        sums = np.minimum(situations.weights, np.sqrt(_COMMON * situations.weights)).cumsum()
        draws = max(round(self.n_epochs * _LEARNT * len(sums) / size), 1) * size
        drawn = np.searchsorted(sums, (np.arange(draws) + self._random.random()) * (sums[-1] / draws))
        losses = []
        for some in self._random.permutation(np.minimum(drawn, len(sums) - 1)).reshape(-1, size):
            loss, *figures = self._loss(Situations(*(part[some] for part in situations)))
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), _LONGEST_GRADIENT)
            self.policy.optimizer.step()
            losses.append([loss.item(), *figures])
        for name, mean in zip(("loss", "value_loss", "entropy_loss"), np.mean(losses, axis=0), strict=True):
            self.logger.record(f"train/{name}", mean)
        return len(sums)

    def _loss(self, batch: Situations) -> tuple[torch.Tensor, float, float]:
        seen, masks, worths, played = self._tensors(batch.seen, batch.masks, batch.worths, batch.log_chances)
        log_chances, values = log_chances_and_values(self.policy, seen, masks)
        with torch.no_grad():
            chances, now = log_chances.softmax(1), log_chances.clamp(min=_FLOOR)
            gains = worths - self.ent_coef * now - _CAUTION * (now - played.clamp(min=_FLOOR))
            if self.recipe.magnet:
                magnet = log_chances_and_values(self._former, seen, masks)[0]
                gains -= self.recipe.magnet * (now - magnet.clamp(min=_FLOOR))
            gains = _centred(gains, chances)
            # A policy gradient moves each action in step with its chance, so a rare one would never come back.
            is_alive = masks & ((gains > 0) | (log_chances > _GIVEN_UP))
            pushes = gains * (chances + self.recipe.exploration * is_alive / masks.sum(1, keepdim=True))
        missed = (values - (played.softmax(1) * worths).sum(1, keepdim=True)).square().mean()
        loss = _CRITIC * missed - (pushes * log_chances).sum(1).mean()
        return loss, missed.item(), (chances * now).sum(1).mean().item()

    def _remember(self) -> None:
        move_toward(self.past[0], self.policy, 1 / min(self.updates / 3 + 1, _MAGNET_UPDATES))

    def _tensors(self, *arrays: np.ndarray) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self.device) for array in arrays]

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_situations", "_random"]


def _centred(scores: torch.Tensor, chances: torch.Tensor) -> torch.Tensor:
    return scores - (chances * scores).sum(1, keepdim=True)
