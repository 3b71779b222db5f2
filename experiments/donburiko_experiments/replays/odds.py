"""The probabilities with which agents chose their moves."""

import contextlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from donburiko_agents import load
from donburiko_agents.no_hiding import unwrapped
from donburiko_agents.policy import checked, has_policy
from donburiko_agents.registry import SCRIPTED, tidy_name
from donburiko_agents.search import Search
from donburiko_env import GameRecord, action_text, records_to_arrays

Odds = dict[str, float]  # by the action's text, likeliest first


def as_odds(probabilities: np.ndarray) -> Odds:
    likeliest = np.argsort(-probabilities, kind="stable")[: np.count_nonzero(probabilities)]
    return {action_text(action): float(f"{probabilities[action]:.4g}") for action in likeliest}


def asked_again(record: GameRecord, agents: Mapping[str, Any]) -> dict[int, Odds]:
    """By move, what each of `agents` that the record names would do there now.

    Search is left out: its choice hung on luck that a record doesn't keep, and a record could make it work for long.
    """
    arrays = records_to_arrays([record])
    odds: dict[int, Odds] = {}
    for seat, name in enumerate(record.agents or ()):
        agent, moves = agents.get(name), np.flatnonzero(arrays["seats"] == seat)
        if agent is not None and has_policy(agent) and not isinstance(unwrapped(agent), Search) and len(moves):
            masks = arrays["masks"][moves]
            probabilities = checked(agent.policy(arrays["observations"][moves], masks.copy()), masks)
            odds.update(zip(moves.tolist(), map(as_odds, probabilities), strict=True))
    return odds


def built_in_agents(record: GameRecord) -> dict[str, Any]:
    """The scripted agents and champions that a record names. No name in a record is taken for a file or a module."""
    agents = {}
    for name in set(record.agents or ()):
        if re.fullmatch(rf"({'|'.join(SCRIPTED)}|champion)(:[\d.]+)?(\+honest)?", tidy_name(name)):
            with contextlib.suppress(ValueError):  # such as a champion of other rules
                agents[name] = load(name, record.rules)
    return agents
