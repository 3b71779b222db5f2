"""The inputs of `Network`, for networks of your own."""

from typing import Any

import numpy as np

from donburiko_agents.features import NUM_FEATURES, expand
from donburiko_agents.policy import check_fit
from donburiko_env.observation import OBSERVATION_SIZE, as_observations
from donburiko_env.rules import RulesLike, as_rules


def featurize(observations: Any, rules: RulesLike) -> np.ndarray:
    """Observations as `NUM_FEATURES` float32 each: the hand, the unseen cards, and what each row would pay.

    They are worked out from the observation alone, so they leak nothing. They leave out the order of play.

    Args:
        observations: one, or an array of any shape that ends in 75; any numeric type, or a torch tensor on the CPU.
        rules: those of the game. An observation that can't arise under them is a ValueError.

    >>> from donburiko_env import BatchEnv
    >>> featurize(BatchEnv("duel", num_games=8).observations, "duel").shape == (8, NUM_FEATURES)
    True
    """
    rules = as_rules(rules)
    array = as_observations(observations, np.ndim(observations))
    rows = array.reshape(-1, OBSERVATION_SIZE)
    check_fit(rules, rows)
    return expand(rules, rows).reshape(*array.shape[:-1], NUM_FEATURES)
