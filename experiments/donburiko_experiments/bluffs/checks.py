"""Whether the agents that are given can be those that played records which cite no identity."""

import warnings
from collections.abc import Collection, Mapping

import numpy as np
from scipy import special

from donburiko_env.actions import ACTION_TEXTS
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup

_ROUNDING = 1e-3  # of a probability, on another machine
_FEWEST_MOVES = 200
_DEVIATIONS = 6


def asked_again(games: Games, states: np.ndarray, lineup: Lineup, place: int) -> tuple[np.ndarray, ...]:
    """Which of the moves from these `states` were one agent's, its probabilities there, and those of the moves.

    It is refused if it would never make one of them, or not with the probability with which that was drawn.
    """
    played, steps = np.nonzero(games.made)
    own = np.flatnonzero(games.seating[played, states["mover"]] == place)
    moves = played[own], steps[own]
    probabilities, rows = lineup.ask(place, states, own)
    given = probabilities[rows, games.actions[moves]]
    for wrong in np.flatnonzero((given == 0) | (abs(given - games.drawn[moves]) > _ROUNDING))[:1]:
        game, step = played[own[wrong]], steps[own[wrong]]
        move = f"'{ACTION_TEXTS[games.actions[game, step]]}', action {step + 1} of game {games.numbers[game]}"
        fault = f"gives {move}, the probability {given[wrong]:.3g}, but it was drawn with {games.drawn[game, step]:.3g}"
        if given[wrong] == 0:
            fault = f"would never play {move}"
        raise ValueError(f"the agent given for {lineup.names[place]!r} {fault}, so it is not the one that played")
    return own, probabilities[rows], given


def check_moves(games: Games, lineup: Lineup, labels: Collection[str]) -> dict[str, np.ndarray]:
    """For `warn_of_misfits`, by label: the moves, their excess of surprise over the entropy, and its variance."""
    places = [place for place in lineup.quick() if lineup.names[place] in labels]
    states = games.positions_before(games.made & bool(places))
    fits = {}
    for place in places:
        own, probabilities, given = asked_again(games, states, lineup, place)
        terms = special.entr(probabilities)
        entropies = terms.sum(axis=1)
        variances = -special.xlogy(terms, probabilities).sum(axis=1) - entropies**2
        fits[lineup.names[place]] = np.array([len(own), (-np.log(given) - entropies).sum(), variances.sum()])
    return fits


def warn_of_misfits(fits: Mapping[str, np.ndarray]) -> None:
    """A network can make any move, so only their likelihood tells it from another. Chosen games can be unlikely too."""
    for name, (moves, excess, variance) in fits.items():
        if moves >= _FEWEST_MOVES and abs(excess) > _DEVIATIONS * np.sqrt(max(variance, 1)):
            message = f"the moves of {name!r} don't fit the probabilities of the agent given for it"
            warnings.warn(f"{message}: it is probably not the one that played", stacklevel=3)
