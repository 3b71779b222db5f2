"""The probabilities with which agents chose their moves."""

import contextlib
import re
from collections.abc import Mapping

import numpy as np

from donburiko_agents import load
from donburiko_agents.base.policy import checked
from donburiko_agents.entrants import SCRIPTED, searches, tidy_name
from donburiko_env import GameRecord, action_text, records_to_arrays
from donburiko_env.agent import AnyAgent, has_policy

_TREMBLE = 1e-4  # with a suffix, a champion makes moves that its policy wouldn't

MoveProbs = dict[str, float]  # by the action's text, likeliest first


def by_move(probabilities: np.ndarray) -> MoveProbs:
    likeliest = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities)]
    return {action_text(action): float(f"{probabilities[action]:.4g}") for action in likeliest}


def asked_again(record: GameRecord, agents: Mapping[str, AnyAgent]) -> dict[int, MoveProbs]:
    """By move, what each of `agents` that the record names would do there now.

    Search is left out: a record doesn't keep its random keys, and could make it work for long.
    """
    arrays = records_to_arrays([record])
    probs: dict[int, MoveProbs] = {}
    for seat, name in enumerate(record.agents or ()):
        agent, moves = agents.get(name), np.flatnonzero(arrays["seats"] == seat)
        if agent is not None and has_policy(agent) and not searches(agent) and len(moves):
            masks = arrays["masks"][moves]
            probabilities = checked(agent.policy(arrays["observations"][moves], masks.copy()), masks)
            probs.update(zip(moves.tolist(), map(by_move, probabilities), strict=True))
    return probs


def built_in_agents(record: GameRecord) -> dict[str, AnyAgent]:
    """The scripted agents and champions that a record names. No name in a record is taken for a file or a module."""
    agents = {}
    for name in set(record.agents or ()):
        if re.fullmatch(rf"(({'|'.join(SCRIPTED)}|champion)(:[\d.]+)?|style:\w+)(\+honest)?", tidy_name(name)):
            with contextlib.suppress(ValueError):  # such as a champion of other rules
                agents[name] = load(name, record.rules)
    return agents
