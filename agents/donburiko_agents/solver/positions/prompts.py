"""Solved positions as a data set for language models."""

from typing import Any

import numpy as np

from donburiko_agents.base.policy import draw
from donburiko_agents.solver.positions.solved import solved_positions
from donburiko_env import text
from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.core.observation import fields
from donburiko_env.core.random_keys import TRAINING, fractions, streams
from donburiko_env.rules import RulesLike

FORMAT = "position"
VERSION = 1


def text_positions(
    rules: RulesLike, count: int, seed: int | None = 0, split: str = "train", style: str = "full"
) -> list[dict[str, Any]]:
    """`solved_positions` as the lines that `donburiko positions` writes, for `datasets.Dataset.from_list`.

    Each has the chat `prompt` that a `LanguageAgent` of this `style` is given there, the legal `moves`, and in the same
    order their `values` and the `equilibrium`. Its `completion` is a move drawn from the equilibrium.

    >>> line = text_positions("mini", 1, split="test", style="short")[0]
    >>> line["completion"][0]["content"].removeprefix("Move: ") in line["moves"]
    True
    """
    style, _ = text.checked_style(style, None)
    positions = solved_positions(rules, count, seed, split)
    deals = np.array([position.deal for position in positions.each], np.uint64)
    drawn = draw(positions.equilibrium, fractions(streams(deals, TRAINING, 0)))
    lines = []
    for index, seat in enumerate(fields(positions.observations)["seat"].tolist()):
        observation = {"observation": positions.observations[index], "action_mask": positions.masks[index]}
        prompt = text.prompt(positions.rules, observation, positions.history(index), seat, style)
        legal = np.flatnonzero(positions.masks[index])
        lines.append(
            {
                "format": FORMAT,
                "version": VERSION,
                "prompt": [{"role": "user", "content": prompt}],
                "completion": [{"role": "assistant", "content": f"Move: {ACTION_TEXTS[drawn[index]]}"}],
                "moves": [ACTION_TEXTS[action] for action in legal],
                "values": positions.action_values[index, legal].tolist(),
                "equilibrium": positions.equilibrium[index, legal].tolist(),
            }
        )
    return lines
