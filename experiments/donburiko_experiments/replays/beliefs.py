"""What each champion in a recorded game could infer about the cards that were hidden from it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from donburiko_agents import Entrant, beliefs
from donburiko_agents.networks.row_network import RowNetwork
from donburiko_env import fields
from donburiko_env.actions import ROW_NAMES
from donburiko_env.cards import HIDDEN, LABELS
from donburiko_env.records import GameRecord
from donburiko_env.render.frames import Frame


def champions_beliefs(
    record: GameRecord, frames: Sequence[Frame], entrants: Mapping[int, Entrant]
) -> dict[int, list[dict[str, Any]]]:
    """By frame: for each champion among these seats and each card that it couldn't see, the labels' probabilities.

    A champion knows no policy but its own, so that is its model of the others. With a suffix it has another model.
    """
    found: dict[int, list[dict[str, Any]]] = {}
    for seat, model in entrants.items():
        if not (model.generation and isinstance(model.agent, RowNetwork)):
            continue
        seen = np.array([game.observation(seat) for game in record.positions()])
        tables = fields(seen)
        # A showdown that ends its round has no observation of its own.
        shown = [(index, f.moves) for index, f in enumerate(frames) if tables["round"][f.moves] == f.scene.round]
        shown = [(index, move) for index, move in shown if (tables["cards"][move] == HIDDEN).any()]
        known = beliefs(record.rules, seen[[move for _, move in shown]], model)
        for cards, explained, (index, move) in zip(known.cards, known.explained.tolist(), shown, strict=True):
            for row, place in np.argwhere(tables["cards"][move] == HIDDEN).tolist():
                likeliest = np.argsort(-cards[row, place], kind="stable")[: np.count_nonzero(cards[row, place])]
                probs = [[LABELS[kind], float(f"{cards[row, place, kind]:.3g}")] for kind in likeliest]
                card = {"seat": seat, "row": ROW_NAMES[row], "place": place, "explained": explained, "probs": probs}
                found.setdefault(index, []).append(card)
    return found
