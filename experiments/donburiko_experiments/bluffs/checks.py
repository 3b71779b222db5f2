"""Whether the agents that are given are those that played the records."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import special

from donburiko_env.actions import ACTION_TEXTS, WAIT
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup

_ROUNDING = 1e-3  # of a probability, on another machine
_FEWEST_MOVES = 200
_DEVIATIONS = 6


def check_moves(games: Games, lineup: Lineup, drawn: np.ndarray) -> np.ndarray:
    """Refuse a move that its agent would never make, or not with the probability that `drawn` has for it.

    Returns (agents, 3) for `warn_of_misfits`: the moves, their excess of surprise over the entropy, and its variance.
    """
    made = games.actions != WAIT
    states = games.positions_before(made)
    places, steps = np.nonzero(made)
    movers = games.seating[places, states["mover"]]
    fits = np.zeros((len(lineup.agents), 3))
    for agent in lineup.quick():
        own = np.flatnonzero(movers == agent)
        if not len(own):
            continue
        probabilities = lineup.ask(agent, states, own)
        actions = games.actions[made][own]
        given = probabilities[np.arange(len(own)), actions]
        recorded = drawn[made][own]
        for wrong in np.flatnonzero((given == 0) | (abs(given - recorded) > _ROUNDING))[:1]:
            move = f"'{ACTION_TEXTS[actions[wrong]]}', action {steps[own[wrong]] + 1} of game "
            move += str(games.numbers[places[own[wrong]]])
            fault = f"gives {move}, the probability {given[wrong]:.3g}, but it was drawn with {recorded[wrong]:.3g}"
            if given[wrong] == 0:
                fault = f"would never play {move}"
            raise ValueError(f"the agent given for {lineup.names[agent]!r} {fault}, so it is not the one that played")
        terms = special.entr(probabilities)
        entropies = terms.sum(axis=1)
        squares = -special.xlogy(terms, probabilities).sum(axis=1)
        fits[agent] = len(own), (-np.log(given) - entropies).sum(), (squares - entropies**2).sum()
    return fits


def warn_of_misfits(fits: np.ndarray, names: Sequence[str]) -> None:
    """A network can make any move, so only their likelihood tells it from another. Chosen games can be unlikely too."""
    for name, (moves, excess, variance) in zip(names, fits, strict=True):
        if moves >= _FEWEST_MOVES and abs(excess) > _DEVIATIONS * np.sqrt(max(variance, 1)):
            message = f"the moves of {name!r} don't fit the probabilities of the agent given for it"
            warnings.warn(f"{message}: it is probably not the one that played", stacklevel=3)
