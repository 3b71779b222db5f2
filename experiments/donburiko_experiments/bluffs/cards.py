"""A row for each hidden card of some games, with the two positions that it could have led to."""

from dataclasses import dataclass

import numpy as np

from donburiko_agents.arena.decisions import BAIT, NEUTRAL, OPEN, STASH, DecisionLog
from donburiko_agents.arena.positions import after, observations_of
from donburiko_env.actions import PLACES, TAKE
from donburiko_env.cards import NONE
from donburiko_env.core.legal import masks_of
from donburiko_experiments.bluffs.games import Games

BELIEFS = ("", "deception", "concealment", "neither")
UNKNOWN, DECEPTION, CONCEALMENT, NEITHER = range(4)
ROUNDING = 1e-9

# Each is NaN where it was not measured.
MEASURED = (
    "taken_if_hidden",
    "taken_if_shown",
    "payout",
    "expected_payout",
    "error_before",
    "error_if_hidden",
    "error_if_shown",
    "posterior_edge",
    "worth",
)
CARD = np.dtype(
    [
        ("game", "i8"),  # its place in the batch
        ("step", "i8"),  # its place among the game's actions
        ("round", "i8"),
        ("row", "i8"),
        ("seat", "i8"),
        ("victim", "i8"),  # the next opponent's seat, or NONE if the hider plays alone
        ("bluff", "i8"),  # by counting cards
        ("free_choice", "?"),
        *((name, "f8") for name in MEASURED),
    ]
)


@dataclass(frozen=True)
class HiddenCards:
    """`table` has the rows. The other three are the engine's states: before each card, and after it either way up."""

    games: Games
    table: np.ndarray
    before: np.ndarray
    hidden: np.ndarray
    shown: np.ndarray

    @property
    def seating(self) -> np.ndarray:
        """(cards, players)"""
        return self.games.seating[self.table["game"]]


def hidden_cards(games: Games) -> HiddenCards:
    """Those of the games, with nothing measured yet."""
    hides = (games.actions >= 0) & (games.actions < TAKE) & (games.actions % 2 == 1)
    before = games.positions_before(hides)
    actions = games.actions[hides].astype(np.int64)
    hidden = after(before, actions)
    shown = after(before, actions - 1)
    table = np.zeros(len(actions), CARD)
    for name in MEASURED:
        table[name] = np.nan
    table["game"], table["step"] = np.nonzero(hides)
    table["round"] = before["round"]
    table["row"] = actions % PLACES // 2
    table["seat"] = before["mover"]
    table["victim"] = np.where(hidden["mover"] == before["mover"], NONE, hidden["mover"])
    log = DecisionLog(games.rules)
    everyone = np.arange(len(actions))
    log.add(observations_of(before, everyone, table["seat"]), actions)
    table["bluff"] = log.finish(np.zeros((len(actions), games.rules.players)))["bluff"]
    # A card that is shown can end the game, by the points that it earns.
    table["free_choice"] = (table["victim"] != NONE) & _is_free(hidden, table["row"]) & _is_free(shown, table["row"])
    return HiddenCards(games, table, before, hidden, shown)


def _is_free(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    masks = masks_of(states["legal"])
    return (masks[np.arange(len(rows)), TAKE + rows] == 1) & (masks.sum(axis=1) > 1)


def posterior_bluffs(table: np.ndarray) -> np.ndarray:
    """Each card's label under the victim's exact posterior, as an index into `BLUFFS`. OPEN where it is not known."""
    edges = table["posterior_edge"]
    return np.select([edges < -ROUNDING, edges > ROUNDING, np.isfinite(edges)], [BAIT, STASH, NEUTRAL], OPEN)


def belief_labels(table: np.ndarray) -> np.ndarray:
    """What each card did to the victim's belief, as an index into `BELIEFS`."""
    error = table["error_if_hidden"]
    misled = error > table["error_before"] + ROUNDING
    kept_from = error > table["error_if_shown"] + ROUNDING
    return np.select([misled, kept_from, np.isfinite(error)], [DECEPTION, CONCEALMENT, NEITHER], UNKNOWN)
