"""An agent with a policy, entered by its factory. From the project's folder:

donburiko tournament experiments.examples.factory_agent:make greedy --players 2
"""

import numpy as np

from donburiko_agents import PolicyAgent
from donburiko_env import Rules, fields
from donburiko_env.actions import TAKE


class Patient(PolicyAgent):
    """Plays its cards face up at random, and takes a row only once its hand is empty."""

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        weights = masks.astype(float)
        weights[:, 1:TAKE:2] = 0
        can_play = (fields(observations)["hand"].sum(axis=1) > 0) & weights[:, :TAKE].any(axis=1)
        weights[can_play, TAKE:] = 0
        return weights / weights.sum(axis=1, keepdims=True)


def make(rules: Rules, seed: int) -> Patient:
    return Patient(rules, seed)
