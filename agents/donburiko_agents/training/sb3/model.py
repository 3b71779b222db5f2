"""`SelfPlayPPO`: the `.model` of `ppo` and `mirror`, which is how Stable-Baselines3 sees them."""

import copy
import functools
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from donburiko_agents.methods import learner_class
from donburiko_agents.recipe import Recipe
from donburiko_agents.training.common.start import start_from
from donburiko_agents.training.sb3.policies import as_agent, pairs_of, policy_for
from donburiko_agents.training.sb3.vec_env import SeatVecEnv
from donburiko_env.agent import Agent
from donburiko_env.rules import Rules

Weights = dict[str, torch.Tensor]


class SelfPlayPPO(MaskablePPO):
    """Holds the policy for callbacks, `predict` and `save`. Its rollouts and updates are those of the recipe's method.

    `average` is a copy of the policy with the moving average of its weights, and `past` the snapshots or the magnet.
    """

    def __init__(
        self,
        rules: Rules,
        recipe: Recipe,
        seed: int = 0,
        device: torch.device | str = "cpu",
        policy_kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.rules = rules
        self.recipe = recipe
        self.run_seed = seed
        self.honest = recipe.honest  # a saved zip has no recipe, but must play as it trained
        policy, arguments = policy_for(recipe, rules)
        spaces = SeatVecEnv(rules, ["random"], 1)  # it only lends them
        ppo: dict[str, Any] = {
            "batch_size": recipe.batch_size,
            "n_epochs": recipe.epochs,
            "gae_lambda": recipe.gae_lambda,
        }
        ppo |= {"n_steps": 1, "gamma": 1.0, "normalize_advantage": False}  # the rollout does that
        arguments |= policy_kwargs or {}
        super().__init__(policy, spaces, policy_kwargs=arguments, seed=seed % 2**32, device=device, **ppo)
        pair = functools.partial(pairs_of, self.policy)
        self.start = None if recipe.start is None else start_from(recipe.start, rules, seed, pair)
        self.average = copy.deepcopy(self.policy)
        self.past = list[Weights]()
        self.updates = 0
        self.entropy = 0.0
        self.game_seconds = 0.0

    @functools.cached_property
    def _learner(self) -> Any:
        """`train` makes the learner first, and it sets this. A model that is made directly makes its own."""
        return learner_class(self.recipe.method)(self.rules, self.recipe.settings(), self.run_seed, model=self)

    def agent(self) -> Agent:
        """A copy of the averaged policy, ready to play."""
        training = self.recipe.to_dict() | {"seed": self.run_seed, "steps_done": self.num_timesteps}
        return as_agent(self.average, self.rules, self.recipe.honest, training)

    def warm_up(self) -> None:
        """Make a few moves and learn nothing, so that compiling is not timed as training."""
        self._learner.warm_up()

    def collect_rollouts(self, env: Any, callback: BaseCallback, *_unused: Any, **_more: Any) -> bool:
        return self._learner.play(callback)

    def train(self) -> None:
        self._learner.learn()

    def _excluded_save_params(self) -> list[str]:
        """What is left opens with `MaskablePPO.load`."""
        return [*super()._excluded_save_params(), "recipe", "start", "average", "past", "_learner"]
