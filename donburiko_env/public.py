"""The public state: what every seat knows of the round, in the observation's layout."""

from typing import Any

import numpy as np

from donburiko_env.cards import HIDDEN, KINDS
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE, as_observations, observe
from donburiko_env.core.state import TOOK, new_states
from donburiko_env.core.turns import read_turns
from donburiko_env.core.worlds import (
    FITS,
    OUT_OF_RANGE,
    WORLD,
    WRONG_CARDS,
    WRONG_TURNS,
    count_unseen,
    differ,
    fit,
    is_out_of_range,
    misfit,
)
from donburiko_env.jit import Array, Record, as_record, copy_into, entry_point, kernel
from donburiko_env.rules import MAX_ROW_LIMIT, MAX_ROWS, RulesLike, as_rules


def public_observations(rules: RulesLike, observations: Any) -> np.ndarray:
    """What an onlooker knows: no hand, and no card that is still face down. Players are counted from seat 0.

    It takes one observation or an array of them, from any seats, and gives a new array of the same shape. A public
    observation comes back as it is. One that can't arise under the rules is a ValueError.

    >>> from donburiko_env import Game
    >>> game = Game("micro", decks=["1 2 5 4 3 -2 L"])
    >>> game.step("down 5 a")
    >>> first, second = public_observations("micro", [game.observation(0), game.observation(1)])
    >>> bool((first == second).all())
    True
    """
    array = as_observations(observations, max(np.ndim(observations), 1)).copy()
    scratch = new_states(as_rules(rules)), np.zeros(1, WORLD), np.empty(OBSERVATION_SIZE, np.int8)
    row, fault = _make_all_public(array.reshape(-1, OBSERVATION_SIZE), *scratch)
    if fault:
        raise misfit(fault, "the observation" if array.ndim == 1 else f"observation {row}")
    return array


@entry_point
def _make_all_public(observations: Array, states: Array, worlds: Array, spare: Array) -> tuple[int, int]:
    for row in range(len(observations)):
        fault = fit(states[0], observations[row], np.uint64(0), worlds[0])
        if fault and fit_public(states[0], observations[row], worlds[0], spare):
            return row, fault
        observe_publicly(states[0], observations[row])
    return 0, FITS


@kernel
def observe_publicly(state: Record, row: Array) -> None:
    observe(state, 0, row)
    observation = as_record(row, OBSERVATION)
    observation["hand"][:] = 0
    for place in range(MAX_ROWS):
        for slot in range(MAX_ROW_LIMIT):
            for player in range(state["rules"]["players"]):
                if state["seen"][player, place, slot] == HIDDEN:
                    observation["cards"][place, slot] = HIDDEN


@kernel
def fit_public(state: Record, row: Array, world: Record, spare: Array) -> int:
    """Like `fit`, for a public observation. Seat 0 is lent unseen cards, since any will do. Any bytes are safe."""
    rules = state["rules"]
    copy_into(spare, row)
    observation = as_record(spare, OBSERVATION)
    if is_out_of_range(row):
        return OUT_OF_RANGE
    if not read_turns(observation, rules["players"], world["turns"]):
        return WRONG_TURNS
    count_unseen(rules, observation, world["unseen"])
    cards_left = int(rules["hand_size"])
    for turn in world["turns"]["list"][: world["turns"]["count"]]:
        if turn["player"] == 0 and turn["move"] != TOOK:
            cards_left -= 1
            if turn["kind"] == HIDDEN:
                observation["cards"][turn["row"], turn["slot"]] = _lend(world["unseen"])
    for _ in range(cards_left):
        observation["hand"][_lend(world["unseen"])] += 1
    fault = fit(state, spare, np.uint64(0), world)
    if fault:
        return fault
    observe_publicly(state, spare)
    return WRONG_CARDS if differ(spare, row) else FITS


@kernel
def _lend(unseen: Array) -> int:
    """The lowest unseen kind. If there is none, `fit` will refuse the one that is returned."""
    kind = 0
    while kind < KINDS - 1 and unseen[kind] <= 0:
        kind += 1
    unseen[kind] -= 1
    return kind
