"""`AGENT+search`: one step of mirror descent from a policy, made as it plays (Sokota et al., 2024)."""

import numpy as np

from donburiko_agents.base.policy import masked_softmax
from donburiko_agents.search.over_policy import ROLLOUTS, PolicySearch
from donburiko_env.core.scoring import DONBURIKO


class Improved(PolicySearch):
    """Each move's probability is multiplied by the exponential of its value, so the policy stays mixed."""

    tremble, step, floor = 0.02, 50.0, 0.02

    @property
    def name(self) -> str:
        return f"{self.base_name}+search" + f":{self.rollouts}" * (self.rollouts != ROLLOUTS)

    def choose(self, probs: np.ndarray, values: np.ndarray, best: np.ndarray, masks: np.ndarray) -> np.ndarray:
        start = (1 - self.floor) * probs + self.floor / masks.sum(axis=1, keepdims=True)
        values = np.minimum(values, values[np.arange(len(best)), best][:, None])
        unit = DONBURIKO if self.reward == "margin" else 1
        return masked_softmax(np.log(start) + self.step * values / unit, masks)
