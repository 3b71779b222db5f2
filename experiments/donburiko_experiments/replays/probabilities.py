"""The probabilities with which agents chose their moves."""

from collections.abc import Mapping

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_env import GameRecord, action_text, records_to_arrays

MoveProbs = dict[str, float]  # by the action's text, likeliest first


def by_move(probabilities: np.ndarray) -> MoveProbs:
    likeliest = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities)]
    return {action_text(action): float(f"{probabilities[action]:.4g}") for action in likeliest}


def asked_again(record: GameRecord, policies: Mapping[int, Policy]) -> dict[int, MoveProbs]:
    """By move, for the seats that have a policy here."""
    arrays = records_to_arrays([record])
    probs: dict[int, MoveProbs] = {}
    for seat, policy in policies.items():
        if len(moves := np.flatnonzero(arrays["seats"] == seat)):
            probabilities = policy(arrays["observations"][moves], arrays["masks"][moves])
            probs.update(zip(moves.tolist(), map(by_move, probabilities), strict=True))
    return probs
