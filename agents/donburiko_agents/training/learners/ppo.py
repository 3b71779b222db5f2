"""`ppo`: Proximal Policy Optimization (Schulman et al., 2017) by self-play, with sb3-contrib's masked update.

A rollout is whole games. The learner may hold any number of a game's seats, and each is a trajectory of its own. By
default its critic sees every card.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from donburiko_agents import PPOSettings
from donburiko_agents.training import common
from donburiko_agents.training.sb3 import SB3Learner, TrajectoryBuffer, declares, log_probs_and_values
from donburiko_env import BatchEnv
from donburiko_env.core.rewards import final_values, win_reward, win_shares

LEARNER = -2  # in a seating, beside the indices of the chosen opponents
PAST = -3
_FIRST_GAMES = 256
_FEWEST_GAMES = 32


def seating(settings: PPOSettings, players: int, games: int, has_past: bool, random: np.random.Generator) -> np.ndarray:
    """(games, players). The learner has every seat of a game, or else one drawn at random."""
    seats = np.full((games, players), LEARNER)
    if has_past:
        seats[random.random(games) < settings.past_share] = PAST
    if settings.opponents:
        chosen = random.random(games) < settings.opponent_share
        seats[chosen] = random.integers(len(settings.opponents), size=(chosen.sum(), players))
    seats[np.arange(games), random.integers(players, size=games)] = LEARNER
    return seats


class Actor:
    """A torch policy for the collector. It keeps the values of each call, and counts its time."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self.values: list[np.ndarray] = []
        self.seconds = 0.0

    @torch.no_grad()
    def __call__(self, seen: np.ndarray, masks: np.ndarray) -> np.ndarray:
        started = time.perf_counter()
        first, which = common.distinct(seen)
        inputs = torch.from_numpy(seen[first]).to(self.policy.device)
        legal = torch.from_numpy(masks[first]).to(self.policy.device)
        log_probs, values = log_probs_and_values(self.policy, inputs, legal)
        self.values.append(values.cpu().numpy().ravel()[which])
        probs = log_probs.softmax(1).cpu().numpy()[which]
        self.seconds += time.perf_counter() - started
        return probs


class PPO(SB3Learner):
    Settings = PPOSettings
    settings: PPOSettings

    def set_up(self) -> None:
        self.make_model(secrets=self.settings.secrets, barrier=self.settings.barrier)
        self.opponents = common.Opponents(self.settings.opponents, self.rules, self.seed)
        self.games = min(_FIRST_GAMES, max(self.settings.rollout // 8, _FEWEST_GAMES))

    def collect(self, seed: int) -> Iterator[dict[str, Any]]:
        model = self.model
        random = np.random.default_rng(seed)
        seats = seating(self.settings, self.rules.players, self.games, bool(self.past), random)
        if self.past:
            self.frozen.load_state_dict(self.past[random.integers(len(self.past))])
        table = self.opponents.seated(seats, seed, "margin")
        learner = Actor(self.policy)
        past = Actor(self.frozen)
        collector = common.Collector(
            table.batch,
            [learner, past],
            random,
            np.select([seats == LEARNER, seats == PAST], [0, 1], -1),
            unit=common.reward_unit("margin"),
            honest=self.settings.honest,
            forced_moves=True,
            states=declares(self.policy, "takes_whole_states"),
        )

        first_seats = (seats == LEARNER).argmax(axis=1)
        lengths = np.zeros(self.games, int)
        while not collector.is_done:
            was_over = table.batch.is_over
            with self.in_the_game():
                ply, rewards = collector.step(self.opponents.actions(table))
            self.game_seconds -= learner.seconds + past.seconds
            learner.seconds = past.seconds = 0.0
            lengths[ply.games] += ply.seats == first_seats[ply.games]
            model.num_timesteps += int(np.count_nonzero(seats[ply.games, ply.seats] == LEARNER))
            shown = {"table": table, "seats": seats, "rewards": rewards}
            yield shown | self._episodes(table.batch, was_over, first_seats, lengths)

        played = collector.run()
        own = np.flatnonzero(seats[played.games, played.seats] == LEARNER)
        values = np.zeros(len(played.games))
        values[own] = np.concatenate(learner.values)
        played = played._replace(rewards=self._mixed_rewards(played, table.batch))
        advantages = common.gae(played, values, self.settings.gae_lambda)
        model.rollout_buffer = TrajectoryBuffer(played, own, values, advantages, random, model.device)  # type: ignore[assignment]
        model.logger.record("rollout/decisions_a_game", len(own) / self.games)
        self.env_steps = played.env_steps

    def next_games(self, steps: int) -> int:
        return max(_FEWEST_GAMES, self.games * self.rollout // steps)

    def improve(self) -> None:
        MaskablePPO.train(self.model)
        snapshots = self.settings.snapshots
        if self.settings.past_share and len(self.past) < min(snapshots, (snapshots + 1) * self.done // 1):
            self.past.append(common.snapshot(self.policy))

    def _episodes(
        self, batch: BatchEnv, was_over: np.ndarray, seats: np.ndarray, lengths: np.ndarray
    ) -> dict[str, Any]:
        """`dones` and `infos` by game, as from an environment whose episodes are those of one seat of the learner's."""
        dones = batch.is_over & ~was_over
        infos = [dict[str, Any]() for _ in seats]
        if len(ended := np.flatnonzero(dones)):
            results = final_values(batch.points[ended], self.settings.reward)[np.arange(len(ended)), seats[ended]]
            returns = win_reward(results, self.rules.players) if self.settings.reward == "win" else results
            for game, paid in zip(ended.tolist(), returns.tolist(), strict=True):
                infos[game]["episode"] = {"r": paid, "l": int(lengths[game])}
        return {"dones": dones, "infos": infos}

    def _mixed_rewards(self, played: common.Experience, batch: BatchEnv) -> np.ndarray:
        """The games paid margins. Under `win`, those give way to the result until the part `margin_until` is over."""
        if self.settings.reward == "margin":
            return played.rewards
        until = self.settings.margin_until
        margin_share = max(0.0, 1 - self.done / until) if until else 0.0
        results = win_reward(win_shares(batch.final_winners), self.rules.players)
        wins = np.where(played.following == common.LAST, results[played.games, played.seats], 0)
        return margin_share * played.rewards + (1 - margin_share) * wins
