"""A row for each hidden card of some games, with the two positions that it could have led to."""

from dataclasses import dataclass

import numpy as np

from donburiko_agents.arena.decisions import BAIT, NEUTRAL, OPEN, STASH, DecisionLog
from donburiko_agents.arena.positions import after, copies, observations_of
from donburiko_env.actions import PLACES, hides
from donburiko_env.cards import NONE
from donburiko_env.core.legal import pack, random_action, unpack
from donburiko_env.core.random_keys import CHOICES, MEASURING, streams
from donburiko_env.jit import Array, entry_point
from donburiko_env.rules import Rules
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
        ("action", "i8"),
        ("blind", "?"),  # the card is the blind hider's, in place of the one that was played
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


def hidden_cards(games: Games, control: bool = False) -> HiddenCards:
    """Those of the games, with nothing measured yet. With `control`, each is followed by the blind hider's."""
    hidings = games.made & hides(games.actions)  # type: ignore[arg-type]
    before = games.positions_before(hidings)
    played, steps = np.nonzero(hidings)
    actions = games.actions[hidings].astype(np.int64)
    if control:
        keys = streams(streams(0, MEASURING, games.numbers[played]), CHOICES, steps)
        blind = actions.copy()
        _choose_blindly(before, keys, blind)
        actions = interleaved(actions, blind)
        before = copies(before, np.arange(len(before)).repeat(2))
        played = played.repeat(2)
        steps = steps.repeat(2)
    hidden = after(before, actions)
    shown = after(before, actions - 1)
    table = np.zeros(len(actions), CARD)
    for name in MEASURED:
        table[name] = np.nan
    table["game"] = played
    table["step"] = steps
    table["action"] = actions
    table["blind"][1::2] = control
    table["row"] = actions % PLACES // 2
    table["seat"] = before["mover"]
    table["victim"] = np.where(hidden["mover"] == before["mover"], NONE, hidden["mover"])
    table["bluff"] = labelled(games.rules, before, actions)["bluff"]
    # A card that is shown can end the game, by the points that it earns.
    table["free_choice"] = (table["victim"] != NONE) & _is_free(hidden, table["row"]) & _is_free(shown, table["row"])
    return HiddenCards(games, table, before, hidden, shown)


@entry_point
def _choose_blindly(states: Array, keys: Array, actions: Array) -> None:
    """The blind hider hides a card on the same row. It chooses as `random` does: each kind in the hand alike."""
    for index in range(len(actions)):
        kinds, _, _ = unpack(states[index]["legal"])
        actions[index] = random_action(pack(kinds, 1 << actions[index] % PLACES, 0), keys[index])


def interleaved(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=1).reshape(-1, *first.shape[1:])


def labelled(rules: Rules, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """The `bluff` and the `edge` of an action from each of the engine's states."""
    log = DecisionLog(rules)
    log.add(observations_of(states, np.arange(len(states)), states["mover"]), actions)
    return log.finish(np.zeros((len(actions), rules.players)))


def _is_free(states: np.ndarray, rows: np.ndarray) -> np.ndarray:
    take = pack(0, 0, 1 << rows)
    return (states["legal"] & take != 0) & (states["legal"] != take)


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
