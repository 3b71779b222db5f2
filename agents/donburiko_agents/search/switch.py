"""Several policies as one agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_env.core.observation import fields


@dataclass(eq=False)
class Switch:
    """`choose` takes the fields of some observations, and gives for each the key of the policy that plays there."""

    policies: Mapping[int, Policy]
    choose: Callable[[Any], np.ndarray]

    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        chosen = self.choose(fields(observations))
        probabilities = np.empty(masks.shape)
        for key in np.unique(chosen).tolist():
            own = chosen == key
            probabilities[own] = self.policies[key](observations[own], masks[own])
        return probabilities
