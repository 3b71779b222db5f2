"""Who the learner plays: itself, its past, and chosen agents."""

import numpy as np
import torch

from donburiko_agents.recipe import Recipe

# In a seating, beside the indices of the chosen agents.
LEARNER, PAST = -2, -3

Weights = dict[str, torch.Tensor]


def copy_of(policy: torch.nn.Module) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in policy.state_dict().items()}


def move_toward(means: Weights, policy: torch.nn.Module, rate: float) -> None:
    """One step of a moving average of the policy's weights, in place."""
    for name, latest in policy.state_dict().items():
        means[name].copy_(means[name].lerp(latest, rate) if latest.is_floating_point() else latest)


def seating(recipe: Recipe, players: int, games: int, has_past: bool, random: np.random.Generator) -> np.ndarray:
    """(games, players). The learner has every seat of a game, or else one drawn at random."""
    seats = np.full((games, players), LEARNER)
    if has_past:
        seats[random.random(games) < recipe.past_share] = PAST
    if recipe.opponents:
        chosen = random.random(games) < recipe.opponent_share
        seats[chosen] = random.integers(len(recipe.opponents), size=(chosen.sum(), players))
    seats[np.arange(games), random.integers(players, size=games)] = LEARNER
    return seats
