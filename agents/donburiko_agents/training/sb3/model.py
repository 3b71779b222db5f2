"""`SelfPlayPPO`: the `.model` of `ppo` and `mirror`, which is how Stable-Baselines3 sees them."""

from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from donburiko_agents.training.learner import StoppedError
from donburiko_agents.training.sb3.vec_env import SeatVecEnv
from donburiko_env.agent import Agent


class SelfPlayPPO(MaskablePPO):
    """Holds a learner's policy for callbacks, `predict` and `save`. Its rollouts and updates are the learner's."""

    def __init__(self, learner: Any, policy: type, policy_kwargs: dict[str, Any]) -> None:
        self.learner = learner
        self.rules = learner.rules  # a saved zip has no learner, but must play as it trained
        self.honest = learner.settings.honest
        super().__init__(
            policy,
            SeatVecEnv(learner.rules, ["random"], 1),  # which only lends its spaces
            n_steps=1,
            batch_size=learner.settings.batch_size,
            n_epochs=learner.settings.epochs,
            gamma=1.0,
            normalize_advantage=False,  # the rollout does that
            policy_kwargs=policy_kwargs,
            seed=learner.seed % 2**32,
            device=learner.device,
        )

    @property
    def updates(self) -> int:
        return self.learner.updates

    def agent(self) -> Agent:
        """A copy of the averaged policy, ready to play."""
        return self.learner.agent()

    def collect_rollouts(self, env: Any, callback: BaseCallback, *_unused: Any, **_more: Any) -> bool:
        """A whole update of the learner, for a model that goes on by `learn`."""
        self.learner.callback = callback
        self.learner.steps = self.num_timesteps  # which `learn` may have reset
        try:
            self.learner.update()
        except StoppedError:
            return False
        return True

    def train(self) -> None:
        """`collect_rollouts` has done it."""

    def _excluded_save_params(self) -> list[str]:
        """What is left opens with `MaskablePPO.load`."""
        return [*super()._excluded_save_params(), "learner"]
