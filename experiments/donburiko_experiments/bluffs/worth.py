"""Worth: the hider's value of hiding a card less that of showing it, by paired rollouts from the true position."""

import numpy as np

from donburiko_agents.arena.positions import copies, play_out
from donburiko_env.core.random_keys import ACTIONS, DEALS, MEASURING, streams
from donburiko_env.core.rewards import final_values
from donburiko_experiments.bluffs.cards import HiddenCards
from donburiko_experiments.bluffs.lineup import Lineup

_AT_ONCE = 1 << 14  # pairs of rollouts, which bounds the memory


def measure_worth(cards: HiddenCards, lineup: Lineup, rollouts: int, reward: str, seed: int) -> None:
    """Fill in the cards of the tables at which every policy is known.

    For `margin` a rollout ends with its round. For `win` it goes on to the end of the game, on new decks.
    """
    table = cards.table
    # Where the blind hider chose the very card that was played, its rollouts would be the same.
    repeats = table["blind"] & (table["action"] == np.roll(table["action"], 1))
    known = np.flatnonzero(np.isin(cards.seating, lineup.quick()).all(axis=1) & ~repeats)
    game_keys = streams(seed, MEASURING, cards.games.numbers[table["game"]])
    card_keys = streams(game_keys, ACTIONS, table["step"])
    size = max(_AT_ONCE // rollouts, 1)
    for start in range(0, len(known), size):
        some = known[start : start + size]
        repeated = some.repeat(rollouts)
        keys = streams(card_keys[repeated], ACTIONS, np.tile(np.arange(rollouts), len(some)))
        values = []
        for positions in (cards.hidden, cards.shown):
            states = copies(positions, repeated)
            states["key"] = streams(keys, DEALS, 0)
            play_out(states, lineup.policies(), cards.seating[repeated], keys, whole_game=reward == "win")
            points = states["points"][:, : lineup.rules.players].astype(np.int64)
            values.append(final_values(points, reward)[np.arange(len(states)), table["seat"][repeated]])
        table["worth"][some] = (values[0] - values[1]).reshape(-1, rollouts).mean(axis=1)
    table["worth"][repeats] = np.roll(table["worth"], 1)[repeats]
