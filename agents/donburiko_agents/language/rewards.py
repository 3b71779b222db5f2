"""A trainer's reward for a reply: the exact value of its move."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.language.replies import parse_reply, text_in
from donburiko_env.actions import NUM_ACTIONS, action_number

NO_MOVE_PENALTY = 1.0


def move_reward(
    prompts: Any = None,
    completions: Sequence[Any] = (),
    *,
    moves: Sequence[Sequence[str]],
    values: Sequence[Sequence[float]],
    **columns: Any,
) -> list[float]:
    """The value of each completion's move, as TRL calls a reward function with the columns of `text_positions`.

    A completion is text, or chat messages of which the assistant's last one counts. One with no legal move gets the
    value of the worst legal move, less 1. Every move that the equilibrium mixes has the best value, so this reward
    teaches a model not to blunder, but not to mix.

    >>> moves, values = [["up 3 a", "take b"]] * 2, [[0.5, -2.0]] * 2
    >>> move_reward(completions=["Move: up 3 a", "Move: take a"], moves=moves, values=values)
    [0.5, -3.0]
    """
    if not len(completions) == len(moves) == len(values):
        sizes = f"{len(completions)}, {len(moves)} and {len(values)}"
        raise ValueError(f"completions, moves and values must have an entry for each completion, but have {sizes}")
    return list(map(_reward, completions, moves, values))


def _reward(completion: Any, moves: Sequence[str], values: Sequence[float]) -> float:
    if isinstance(completion, list):
        replies = [message.get("content") for message in completion if message.get("role") == "assistant"]
        completion = replies[-1] if replies else None
    value_of = dict(zip(map(action_number, moves), map(float, values), strict=True))
    action = parse_reply(text_in(completion), np.isin(np.arange(NUM_ACTIONS), list(value_of)))
    return min(value_of.values()) - NO_MOVE_PENALTY if action is None else value_of[action]
