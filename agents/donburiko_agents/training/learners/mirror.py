"""`mirror`: magnetic mirror descent (Sokota et al., 2023), for two players and one round.

It settles near an equilibrium where PPO circles it. Unlike the paper's, its magnet is a moving average of the weights,
and its action values come from the branching games of `Branches`. For larger games, `mmd` takes the same step from a
critic's values.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from donburiko_agents import MirrorSettings
from donburiko_agents.training import common
from donburiko_agents.training.sb3 import SB3Learner, declares, log_probs_and_values

_AT_ONCE = 1024  # observations; the layers of more would not fit the processor's cache
_MAGNET_UPDATES = 25  # that the magnet is an average of; over many more, the weights drift too far to be averaged
_PROXIMAL_WEIGHT = 0.3  # of the divergence from the policy that played, whose opponent the action values are true of
_DRAWS_A_STATE = 0.5  # from a rollout, in each epoch
_COMMON = 4  # games; a state that more come to counts by their square root, to leave room for the rare ones
_VALUE_WEIGHT = 0.45
_LONGEST_GRADIENT = 1.0


class MirrorDescent(SB3Learner):
    """A step is one information state, however many games come to it. `past` holds the magnet."""

    Settings = MirrorSettings
    settings: MirrorSettings

    def set_up(self) -> None:
        if (self.rules.players, self.rules.rounds) != (2, 1):
            raise ValueError("the method mirror is for rules with two players and one round, such as mini: use mmd")
        self.make_model()
        self.past = [common.snapshot(self.policy)]
        self.games = max(self.settings.rollout // 16, 16)

    def collect(self, seed: int) -> Iterator[dict[str, Any]]:
        settings = self.settings
        symmetric = declares(self.policy, "treats_rows_alike")
        unit = common.reward_unit(settings.reward)
        branches = common.Branches(
            self.rules, self.games, seed, settings.reward, unit, settings.exploration, settings.honest, symmetric
        )
        for seen, masks in branches.plies():
            estimates = self._estimate(seen, masks)
            with self.in_the_game():
                self.env_steps += branches.grow(*estimates)
            self.model.num_timesteps += len(seen)
            ends = {"dones": np.zeros(len(seen), np.bool_), "infos": [{} for _ in seen]}  # branches are no episodes
            yield {"branches": branches, "seen": seen, "masks": masks, **ends}
        with self.in_the_game():
            self._infostates = branches.infostates()
            self._random = np.random.default_rng([seed, 1])

    def next_games(self, steps: int) -> int:
        """A tiny game has fewer information states in all than a rollout asks for."""
        return int(np.clip(self.games * self.rollout // steps, 16, 4 * self.rollout))

    @torch.no_grad()
    def _estimate(self, seen: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The policy, and the action values under which it would be just right for the entropy bonus."""
        parts = []
        for start in range(0, len(seen), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            log_probs, values = log_probs_and_values(self.policy, *self._tensors(seen[some], masks[some]))
            floored = log_probs.clamp(min=common.LOG_FLOOR)
            parts.append((log_probs, values + self.model.ent_coef * _centred(floored, log_probs.softmax(1))))
        policy, estimates = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        if not np.isfinite(estimates).all():
            raise common.DivergedError(f"the policy became NaN or infinite in update {self.updates + 1}")
        return policy, estimates

    def improve(self) -> None:
        infostates = self._infostates
        size = self.settings.batch_size
        self.policy.set_training_mode(True)
        self.model._update_learning_rate(self.policy.optimizer)
        self.frozen.load_state_dict(self.past[0])
        sums = np.minimum(infostates.weights, np.sqrt(_COMMON * infostates.weights)).cumsum()
        draws = max(round(self.model.n_epochs * _DRAWS_A_STATE * len(sums) / size), 1) * size
        drawn = np.searchsorted(sums, (np.arange(draws) + self._random.random()) * (sums[-1] / draws))
        losses = []
        for some in self._random.permutation(np.minimum(drawn, len(sums) - 1)).reshape(-1, size):
            loss, *figures = self._loss(common.InfoStates(*(part[some] for part in infostates)))
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), _LONGEST_GRADIENT)
            self.policy.optimizer.step()
            losses.append([loss.item(), *figures])
        for name, mean in zip(("loss", "value_loss", "entropy_loss"), np.mean(losses, axis=0), strict=True):
            self.model.logger.record(f"train/{name}", mean)
        common.update_average(self.past[0], self.policy, 1 / min((self.updates + 1) / 3 + 1, _MAGNET_UPDATES))

    def _loss(self, batch: common.InfoStates) -> tuple[torch.Tensor, float, float]:
        seen, masks, action_values, played = self._tensors(
            batch.seen, batch.masks, batch.action_values, batch.log_probs
        )
        log_probs, values = log_probs_and_values(self.policy, seen, masks)
        magnets = [(_PROXIMAL_WEIGHT, played)]
        if self.settings.magnet:
            with torch.no_grad():
                magnet, _ = log_probs_and_values(self.frozen, seen, masks)
            magnets.append((self.settings.magnet, magnet))
        gradient = common.mirror_step(
            log_probs, action_values, masks, self.model.ent_coef, magnets, self.settings.exploration
        )
        value_loss = (values - (played.softmax(1) * action_values).sum(1, keepdim=True)).square().mean()
        loss = _VALUE_WEIGHT * value_loss - (gradient * log_probs).sum(1).mean()
        entropy_loss = (log_probs.softmax(1) * log_probs.clamp(min=common.LOG_FLOOR)).sum(1).mean()
        return loss, value_loss.item(), entropy_loss.item()

    def _tensors(self, *arrays: np.ndarray) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(self.model.device) for array in arrays]


def _centred(scores: torch.Tensor, probs: torch.Tensor) -> torch.Tensor:
    return scores - (probs * scores).sum(1, keepdim=True)
