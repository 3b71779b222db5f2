"""`AGENT+search`: one step of mirror descent from a policy, made as it plays (Sokota et al., 2024)."""

import numpy as np

from donburiko_agents.base.policy import masked_softmax
from donburiko_agents.search.over_policy import ROLLOUTS, PolicySearch

_STEP = 50.0  # a move that is better by 2 points of win share becomes e times as likely
_FLOOR = 0.02  # of the policy, spread evenly, or a move that it has given up could never come back


class Improved(PolicySearch):
    """Each move's probability is multiplied by the exponential of its value, so the policy stays mixed."""

    tremble = _FLOOR  # a real opponent makes moves that the policy never would

    @property
    def name(self) -> str:
        effort = "" if self.rollouts == ROLLOUTS else f":{self.rollouts}"
        return f"{self.base_name}+search{effort}"

    def choose(self, probs: np.ndarray, values: np.ndarray, best: np.ndarray, masks: np.ndarray) -> np.ndarray:
        start = (1 - _FLOOR) * probs + _FLOOR / masks.sum(axis=1, keepdims=True)
        # A move that was dropped has few rollouts, and must not outrank the one that beat it.
        values = np.minimum(values, values[np.arange(len(best)), best][:, None])
        unit = self.rules.target if self.reward == "margin" else 1
        return masked_softmax(np.log(start) + _STEP * values / unit, masks)
