"""What a run is asked to do, with each of its agents entered once."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import Entrant, Loader, without_suffixes
from donburiko_agents.recipe import Recipe, only_for
from donburiko_agents.settings import PolicyGradientSettings
from donburiko_agents.training.learner import Learner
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

    @classmethod
    def of(
        cls,
        rules: RulesLike | None = None,
        seed: int | None = 0,
        policy_kwargs: dict[str, Any] | None = None,
        loader: Loader | None = None,
        /,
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
        return cls(rules, seed, recipe, policy_kwargs or {})

    def learner(self, device: torch.device | str = "cpu") -> Learner:
        options = {"policy_kwargs": self.policy_kwargs} if self.policy_kwargs else {}
        torch.manual_seed(self.seed)
        return self.recipe.learner(self.rules, self.recipe.settings, self.seed, torch.device(device), **options)

    def arguments(self) -> dict[str, Any]:
        """Those of `train` for this run. They leave out what was left to its default, which a resume keeps."""
        settings = self.recipe.settings
        chosen = {name: value for name, value in settings if name in settings.model_fields_set}
        return {"rules": self.rules, "seed": self.seed, "method": self.recipe.learner, **chosen}

    def to_dict(self) -> dict[str, Any]:
        return {"rules": self.rules.to_dict(), "seed": self.seed, **self.recipe.to_dict()}


def _newest_that_fits(start: Entrant, settings: PolicyGradientSettings) -> Entrant:
    is_bare = isinstance(settings.start, str) and without_suffixes(settings.start) == "champion"
    while is_bare and (older := (start.generation or 1) - 1) and not settings.can_start_from(unwrapped(start.agent)):
        start = Loader(older).enter(settings.start, start.rules, start.seed)
    return start
