"""`SeatVectorEnv`: a Gymnasium vector environment directly over `BatchEnv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from donburiko_agents.entrants import AgentLike
from donburiko_agents.seats.batch import SeatBatch
from donburiko_env import spaces
from donburiko_env.core.decks import decks_in
from donburiko_env.jit.threads import Lock, synchronized
from donburiko_env.render import FRAMES_A_SECOND, Renderer, Viewpoint
from donburiko_env.rules import RulesLike
from donburiko_env.utils import one_of, whole_number
from donburiko_env.utils.checks import as_integer

_RENDER_MODES = ("ansi", "rgb_array")
_AUTORESET_MODES = (AutoresetMode.NEXT_STEP.value, AutoresetMode.SAME_STEP.value)


class SeatVectorEnv(VectorEnv):
    """`num_envs` games like `SeatEnv`'s, stepped in one call, opponents included. `gymnasium.make_vec` gives this.

    The info has `action_mask` and `seat`. Arguments not listed here are as for `SeatEnv`.

    Args:
        autoreset_mode: with `NextStep`, which Gymnasium's wrappers expect, the step after a game's last deals the next
            game. It ignores its action, so that mask is all ones, and a learner must leave that step out. With
            `SameStep`, every step is a real decision, and a game's last table is in `info["final_obs"]`.
        threads: at most this many; None for all cores. Results don't depend on it.
        max_episode_steps: truncate a game after this many of the learner's steps, as Gymnasium's `TimeLimit` does.

    >>> envs = SeatVectorEnv("duel", opponents=["honest"], num_envs=8)
    >>> observations, info = envs.reset(seed=0)
    >>> observations, rewards, terminated, truncated, info = envs.step(info["action_mask"].argmax(axis=1))
    """

    metadata = {  # noqa: RUF012
        "render_modes": list(_RENDER_MODES),
        "render_fps": FRAMES_A_SECOND,
        "autoreset_mode": AutoresetMode.NEXT_STEP,
    }

    def __init__(
        self,
        rules: RulesLike | None = None,
        opponents: AgentLike | Sequence[AgentLike] = ("honest",),
        num_envs: int = 1024,
        seat: int | None = None,
        reward: str = "win",
        on_illegal: str = "raise",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        threads: int | None = None,
        render_mode: str | None = None,
        render_view: Viewpoint | None = None,
        observation: str = "compact",
        max_episode_steps: int | None = None,
    ) -> None:
        self.num_envs = whole_number("num_envs", num_envs, 1)
        mode = one_of("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _AUTORESET_MODES)
        self.autoreset_mode = AutoresetMode(mode)
        self.metadata = self.metadata | {"autoreset_mode": self.autoreset_mode}
        self._games = SeatBatch(rules, opponents, self.num_envs, seat, reward, on_illegal, None, threads, observation)
        self._limit = np.inf if max_episode_steps is None else whole_number("max_episode_steps", max_episode_steps, 1)
        self._lengths = np.zeros(self.num_envs, np.int64)
        self._lock = Lock()
        self.rules = self._games.rules
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, _RENDER_MODES)
        self._renderer = Renderer(self.rules, render_mode, render_view)
        self.single_observation_space = self._games.observation_space()
        self.single_action_space = spaces.ActionSpace()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = self._games.guide(spaces.BatchActionSpace(self.num_envs), self._masks)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._games.guide(self.action_space, self._masks)

    @synchronized
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        """Deal every game, or those that `options["reset_mask"]` marks. `options["decks"]` fixes their first decks.

        One seed serves them all. With a list, each game starts as a `SeatEnv` with its seed would.
        """
        decks = decks_in(options)
        chosen = np.asarray((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,) or not chosen.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, one for each game, and not all false")
        self._games.reset(seed, None if decks is None else [decks] * self.num_envs, np.flatnonzero(chosen))
        self._lengths[chosen] = 0
        super().reset(seed=as_integer(seed))
        return self._observations(), self._info()

    @synchronized
    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """One action for each game. All arrays returned are new."""
        finals = {}
        ended = self._ended()
        rewards, over = self._games.step(actions, resting=ended)
        self._lengths += 1
        terminated = over & ~ended
        truncated = (self._lengths >= self._limit) & ~ended
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            ended = terminated | truncated
            finals = self._finals(ended) if ended.any() else {}
        if ended.any():
            self._games.deal(np.flatnonzero(ended))
            self._lengths[ended] = 0
        return self._observations(), rewards, terminated, truncated, self._info() | finals

    def action_masks(self) -> np.ndarray:
        """New (num_envs, 79) booleans. No row is ever empty."""
        masks = self._games.masks()
        masks[self._ended()] = True
        return masks

    def render(self) -> Any:
        """A text or a picture for each game."""
        if self.render_mode is None:
            return None
        return tuple(self._games.render(self._renderer, self.render_mode, game) for game in range(self.num_envs))

    def _ended(self) -> np.ndarray:
        return self._games.batch.is_over | (self._lengths >= self._limit)

    def _observations(self) -> np.ndarray:
        # The batch shows a finished game from its last mover's seat, which may be an opponent's.
        batch = self._games.batch
        observations = self._games.shown(batch.observations)
        over = np.flatnonzero(batch.is_over)
        if len(over):
            observations[over] = self._games.shown(batch.observe(self._games.seats[over], over))
        return observations

    def _masks(self) -> np.ndarray:
        masks = self._games.batch.masks.copy()
        masks[self._ended()] = 1
        return masks

    def _info(self) -> dict[str, Any]:
        return _given({"action_mask": self._masks(), "seat": self._games.seats.copy()}, np.ones(self.num_envs, bool))

    def _finals(self, ended: np.ndarray) -> dict[str, Any]:
        observations = self._observations()
        tables = np.full(self.num_envs, None, object)
        for game in np.flatnonzero(ended).tolist():
            tables[game] = observations[game]
        info = {"action_mask": self._games.batch.masks * ended[:, None], "seat": self._games.seats * ended}
        return _given({"final_obs": tables, "final_info": _given(info, ended)}, ended)


def _given(info: dict[str, Any], games: np.ndarray) -> dict[str, Any]:
    """Gymnasium pairs each key with a mask of the games that have it."""
    return info | {f"_{key}": games.copy() for key in info}
