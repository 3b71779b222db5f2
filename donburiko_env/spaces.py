"""Gymnasium spaces for observations, masks, states and actions. Only the bound on stakes depends on the rules."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.core.observation import FULL_STATE_LOW, OBSERVATION_LOW, OBSERVATION_SIZE, upper_bounds
from donburiko_env.rules import RulesLike, as_rules


def observation_space(rules: RulesLike = "standard") -> spaces.Box:
    return spaces.Box(OBSERVATION_LOW, upper_bounds(max(as_rules(rules).hide_costs))[:OBSERVATION_SIZE], dtype=np.int8)


def masked_observation_space(rules: RulesLike = "standard") -> spaces.Dict:
    return spaces.Dict(observation=observation_space(rules), action_mask=spaces.Box(0, 1, (NUM_ACTIONS,), np.int8))


def state_space(rules: RulesLike = "standard") -> spaces.Box:
    return spaces.Box(FULL_STATE_LOW, upper_bounds(max(as_rules(rules).hide_costs)), dtype=np.int8)


def _as_int8(mask: Any) -> Any:
    """Gymnasium takes only int8 masks, and `action_masks()` gives booleans, as Stable-Baselines3 wants."""
    return mask.view(np.int8) if isinstance(mask, np.ndarray) and mask.dtype == np.bool_ else mask


class _FollowsGames:
    """Lets a space ask its environment what is legal now, since libraries try an environment with a bare `sample()`."""

    legal: Callable[[], np.ndarray | None] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Libraries save spaces with their models and send them to workers. No game should go along.
        return {name: value for name, value in vars(self).items() if name != "legal"}


class ActionSpace(_FollowsGames, spaces.Discrete):
    """`Discrete(79)` with a quicker masked draw: Gymnasium's takes longer than a whole step of the game.

    Given no mask, `sample` uses the one that `legal` returns, if that allows anything.
    """

    def __init__(self) -> None:
        super().__init__(NUM_ACTIONS)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if mask is None and probability is None and self.legal is not None:
            mask = self.legal()
            mask = mask if mask is not None and mask.any() else None
        mask = _as_int8(mask)
        if probability is None and type(mask) is np.ndarray and mask.dtype == np.int8 and mask.shape == (NUM_ACTIONS,):
            legal = mask.nonzero()[0]
            if 0 < len(legal) == mask.tobytes().count(1):
                return legal[int(self.np_random.random() * len(legal))]
        return super().sample(mask, probability)


class BatchActionSpace(_FollowsGames, spaces.MultiDiscrete):
    """An action for each game. `sample` also takes one (games, 79) array of masks, and given none asks `legal`."""

    def __init__(self, games: int) -> None:
        super().__init__(np.full(games, NUM_ACTIONS))

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if mask is None and probability is None and self.legal is not None:
            mask = self.legal()
        if probability is not None or not isinstance(mask, np.ndarray):
            return super().sample(tuple(map(_as_int8, mask)) if isinstance(mask, tuple) else mask, probability)
        if mask.shape != (len(self.nvec), NUM_ACTIONS):
            raise ValueError(f"the masks must have shape {(len(self.nvec), NUM_ACTIONS)}, not {mask.shape}")
        return np.where(mask, self.np_random.random(mask.shape), -1).argmax(axis=1)
