"""What a run is asked to do, with each of its agents entered once."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import Entrant, Loader, without_suffixes
from donburiko_agents.methods import METHODS, learner_class
from donburiko_agents.recipe import Recipe, only_for
from donburiko_agents.settings import PolicyGradientSettings
from donburiko_agents.training.learner import Learner, worker_seed
from donburiko_env.core.random_keys import as_seed
from donburiko_env.rules import Rules, RulesLike
from donburiko_env.utils import as_list


@dataclass(frozen=True)
class RunSettings:
    """All that decides a run's weights."""

    rules: Rules
    seed: int
    recipe: Recipe
    policy_kwargs: dict[str, Any]
    workers: int = 1

    @classmethod
    def of(
        cls,
        rules: RulesLike | None = None,
        seed: int | None = 0,
        policy_kwargs: dict[str, Any] | None = None,
        loader: Loader | None = None,
        /,
        workers: int = 1,
        **values: Any,
    ) -> "RunSettings":
        """`values` are a method and its settings."""
        loader = loader or Loader()
        seed = as_seed(seed)
        recipe = Recipe(**values)
        if policy_kwargs and "policy_kwargs" not in inspect.signature(recipe.learner).parameters:
            raise only_for(["ppo", "mirror"], "policy_kwargs", recipe.method)
        given = {name: agents for name, agents in recipe.agents().items() if agents is not None}
        rules = loader.rules_for([agent for agents in given.values() for agent in as_list(agents)], rules)
        changes: dict[str, Any] = {"reward": "margin"} if rules.rounds == 1 and "reward" not in values else {}
        for name, agents in given.items():
            if isinstance(agents, tuple):
                changes[name] = tuple(loader.enter_all(agents, rules, seed))
            else:
                changes[name] = loader.enter(agents, rules, seed)
        if isinstance(recipe.settings, PolicyGradientSettings) and "start" in given:
            changes["start"] = _newest_that_fits(changes["start"], recipe.settings)
        recipe.settings = recipe.settings.model_copy(update=changes)
        return cls(rules, seed, recipe, policy_kwargs or {}, workers)

    def learner(self, device: torch.device | str = "cpu", rank: int = 0) -> Learner:
        """Each worker's starts with the same weights, but is given a seed of its own."""
        options = {"policy_kwargs": self.policy_kwargs} if self.policy_kwargs else {}
        device = torch.device(device)
        torch.manual_seed(self.seed)
        seed = worker_seed(self.seed, rank)
        if self.workers > 1:
            if not getattr(self.recipe.learner, "can_spread", False):
                able = ", ".join(name for name in METHODS if learner_class(name).can_spread)
                fault = f"the method {self.recipe.method} can't be spread over workers"
                raise ValueError(f"{fault}: give threads instead, or use {able} or a BaseLearner of your own")
            return self.recipe.learner.for_worker(self.workers, self.rules, self.recipe.settings, seed, device)
        return self.recipe.learner(self.rules, self.recipe.settings, seed, device, **options)

    def arguments(self) -> dict[str, Any]:
        """Those of `train` for this run. They leave out what was left to its default, which a resume keeps."""
        settings = self.recipe.settings
        chosen = {name: value for name, value in settings if name in settings.model_fields_set}
        return {"rules": self.rules, "seed": self.seed, "method": self.recipe.learner, **chosen}

    def to_dict(self) -> dict[str, Any]:
        return self.without_recipe() | self.recipe.to_dict()

    def without_recipe(self) -> dict[str, Any]:
        workers = {"workers": self.workers} if self.workers > 1 else {}
        return {"rules": self.rules.to_dict(), "seed": self.seed, **workers}


def _newest_that_fits(start: Entrant, settings: PolicyGradientSettings) -> Entrant:
    is_bare = isinstance(settings.start, str) and without_suffixes(settings.start) == "champion"
    while is_bare and (older := (start.generation or 1) - 1) and not settings.can_start_from(unwrapped(start.agent)):
        start = Loader(older).enter(settings.start, start.rules, start.seed)
    return start
