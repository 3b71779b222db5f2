"""Gymnasium spaces for observations, masks, states and actions. They are the same for all rules."""

from typing import Any

import numpy as np
from gymnasium import spaces

from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.observation import FULL_STATE_HIGH, FULL_STATE_LOW, OBSERVATION_HIGH, OBSERVATION_LOW


def observation_space() -> spaces.Box:
    return spaces.Box(OBSERVATION_LOW, OBSERVATION_HIGH, dtype=np.int8)


def masked_observation_space() -> spaces.Dict:
    return spaces.Dict(observation=observation_space(), action_mask=spaces.Box(0, 1, (NUM_ACTIONS,), np.int8))


def state_space() -> spaces.Box:
    return spaces.Box(FULL_STATE_LOW, FULL_STATE_HIGH, dtype=np.int8)


class ActionSpace(spaces.Discrete):
    """`Discrete(79)` with a quicker masked draw: Gymnasium's takes longer than a whole step of the game."""

    def __init__(self) -> None:
        super().__init__(NUM_ACTIONS)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if probability is None and type(mask) is np.ndarray and mask.dtype == np.int8 and mask.shape == (NUM_ACTIONS,):
            legal = mask.nonzero()[0]
            if 0 < len(legal) == mask.tobytes().count(1):
                return legal[int(self.np_random.random() * len(legal))]
        return super().sample(mask, probability)
