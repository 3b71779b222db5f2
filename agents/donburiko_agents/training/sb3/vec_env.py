"""`SeatVecEnv`: a Stable-Baselines3 vector environment directly over `BatchEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from donburiko_agents.entrants import AgentLike
from donburiko_agents.seats.batch import SeatBatch
from donburiko_env import spaces
from donburiko_env.core.random_keys import as_seed
from donburiko_env.jit.threads import Lock, synchronized
from donburiko_env.render.renderer import Renderer
from donburiko_env.render.scene import FRAMES_A_SECOND, Viewpoint
from donburiko_env.rules import RulesLike
from donburiko_env.utils import whole_number
from donburiko_env.utils.checks import one_of


class SeatVecEnv(VecEnv):
    """`num_envs` games like `SeatEnv`'s, stepped in one call, opponents included.

    As SB3 expects, a game that ends is replaced in the same step, and its info holds `terminal_observation`.
    The info also has `episode`, with the return and length, so no `Monitor` is needed. Arguments are as for `SeatEnv`.
    """

    def __init__(
        self,
        rules: RulesLike | None = None,
        opponents: AgentLike | Sequence[AgentLike] = ("honest",),
        num_envs: int = 1024,
        seat: int | None = None,
        reward: str = "win",
        on_illegal: str = "raise",
        seed: int | None = 0,
        threads: int | None = None,
        render_mode: str | None = None,
        render_view: Viewpoint | None = None,
        observation: str = "compact",
    ) -> None:
        num_envs = whole_number("num_envs", num_envs, 1)
        self._games = SeatBatch(rules, opponents, num_envs, seat, reward, on_illegal, seed, threads, observation)
        self.rules = self._games.rules
        self._lock = Lock()
        self.render_mode = None if render_mode is None else one_of("render_mode", render_mode, ["rgb_array"])
        self._renderer = Renderer(self.rules, render_mode, render_view)
        self._next_seed: int | None = None
        self._actions: Any = None
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        super().__init__(num_envs, self._games.observation_space(), spaces.ActionSpace())
        self.metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": FRAMES_A_SECOND}
        self.metadata["autoreset_mode"] = gymnasium.vector.AutoresetMode.SAME_STEP

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the next `reset`. One seed serves all games, each of which has streams of its own under it."""
        self._next_seed = as_seed(seed)
        return [self._next_seed] * self.num_envs

    @synchronized
    def reset(self) -> np.ndarray:
        self._games.reset(self._next_seed, [options.get("decks") for options in self._options])
        self._next_seed = None
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return self._games.shown(self._games.batch.observations)

    @synchronized
    def step(self, actions: np.ndarray) -> VecEnvStepReturn:
        return super().step(actions)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    @synchronized
    def step_wait(self) -> VecEnvStepReturn:
        games = self._games
        rewards, dones = games.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        ended = np.flatnonzero(dones)
        if len(ended):
            finals = games.shown(games.batch.observe(games.seats[ended], ended))
            for game, final, paid, length in zip(
                ended.tolist(), finals, self._returns[ended].tolist(), self._lengths[ended].tolist(), strict=True
            ):
                episode = {"r": paid, "l": length}
                infos[game] = {"terminal_observation": final, "TimeLimit.truncated": False, "episode": episode}
            self._returns[ended] = self._lengths[ended] = 0
            games.deal(ended)
        return games.shown(games.batch.observations), rewards.astype(np.float32), dones, infos

    def action_masks(self) -> np.ndarray:
        """New (num_envs, 79) booleans. No row is ever empty."""
        return self._games.masks()

    def get_images(self) -> list[np.ndarray]:
        """Pictures of the first 16 games, which `render` tiles. More would not fit a frame."""
        return [self._games.render(self._renderer, "rgb_array", game) for game in range(min(self.num_envs, 16))]

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> Any:
        if method_name != "action_masks":
            raise AttributeError(f"the games of a SeatVecEnv have no method {method_name!r}, only action_masks")
        return self.action_masks() if indices is None else self.action_masks()[list(self._get_indices(indices))]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name == "seat":
            return self._games.seats[list(self._get_indices(indices))].tolist()
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(f"can't set {attr_name!r}: the games of a SeatVecEnv are one batch, fixed when it is made")

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        """Evaluation reads `episode` only from a `Monitor`. Otherwise it sums rewards, which a wrapper may scale."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def close(self) -> None:
        """There is nothing to release."""
