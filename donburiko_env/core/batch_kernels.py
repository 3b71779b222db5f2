"""The compiled loops behind `BatchEnv`. They trust their arguments, which `BatchEnv` has checked."""

from typing import NamedTuple

import numpy as np

from donburiko_env.actions import FORFEIT, WAIT
from donburiko_env.cards import NONE
from donburiko_env.core import engine
from donburiko_env.core.chosen_starts import deal_at
from donburiko_env.core.decks import deal_next
from donburiko_env.core.legal import is_legal, random_action, write_mask
from donburiko_env.core.observation import observe, observe_everything
from donburiko_env.core.random_keys import branch
from donburiko_env.core.rewards import step_and_pay, winner_bits
from donburiko_env.core.state import DEALING
from donburiko_env.jit import Array, Record, copy_into, entry_point, kernel, record_type

# What a place in the batch keeps from one game to the next. It is small, so that passes over it alone stay in cache.
SLOT = record_type(deals="u8", draws="u8", episode="i8", legal="i4", logged="i4")


class Games(NamedTuple):
    """A row for each place in a batch."""

    states: Array
    finals: Array  # the last state of the game that last ended there
    slots: Array
    decks: Array  # those that the user gave
    logs: Array  # of actions, with no columns unless histories are kept


class Outputs(NamedTuple):
    """What each game's mover is shown."""

    observations: Array
    masks: Array
    players: Array


@kernel
def _begin(state: Record, slot: Record) -> None:
    engine.begin(state, branch(slot["deals"], slot["episode"]))
    slot["logged"] = 0


@kernel
def _publish(state: Record, slot: Record, outputs: Outputs, game: int) -> None:
    slot["legal"] = state["legal"]
    observe(state, state["mover"], outputs.observations[game])
    write_mask(state["legal"], outputs.masks[game])
    outputs.players[game] = state["mover"]


@entry_point
def start(places: Array, states: Array, slots: Array, starts: Array, decks: Array) -> None:
    for game in places:
        _begin(states[game], slots[game])
        chosen = starts[game]
        if chosen["round"] and chosen["episode"] == slots[game]["episode"]:
            deal_at(states[game], chosen["points"], int(chosen["round"]), decks[game])
        else:
            deal_next(states[game], decks[game])


@entry_point
def publish(places: Array, states: Array, slots: Array, outputs: Outputs) -> None:
    for game in places:
        _publish(states[game], slots[game], outputs, game)


@entry_point
def accept(slots: Array, actions: Array, forfeits: bool, accepted: Array) -> int:
    """Copy `actions` to `accepted`, with illegal ones as forfeits if so asked. Returns a game at fault, or NONE."""
    for game in range(len(slots)):
        action = actions[game]
        if action != WAIT and not is_legal(slots[game]["legal"], action):
            if not (forfeits and slots[game]["legal"]):
                return game
            action = FORFEIT
        accepted[game] = action
    return NONE


@entry_point
def step(
    first: int,
    stop: int,
    games: Games,
    actions: Array,
    reward: int,
    autoreset: bool,
    outputs: Outputs,
    rewards: Array,
    done: Array,
) -> None:
    states, finals, slots, decks, logs = games
    for game in range(np.uint64(first), np.uint64(stop)):  # unsigned, which spares every index a test of its sign
        state, slot, action = states[game], slots[game], int(actions[game])
        if action == WAIT:
            rewards[game] = 0.0
            done[game] = slot["legal"] == 0
            continue
        step_and_pay(state, action, reward, rewards[game])
        if logs.shape[1]:
            logs[game, slot["logged"]] = action
            slot["logged"] += 1
        done[game] = engine.is_over(state)
        if done[game]:
            copy_into(finals[game : game + np.uint64(1)], states[game : game + np.uint64(1)])
            if autoreset:
                slot["episode"] += 1
                decks[game] = NONE
                _begin(state, slot)
        if state["phase"] == DEALING:
            deal_next(state, decks[game])
        _publish(state, slot, outputs, game)


@entry_point
def draw_actions(slots: Array, actions: Array) -> None:
    for game in range(len(slots)):
        slot = slots[game]
        slot["draws"] = branch(slot["draws"], 0)
        actions[game] = random_action(slot["legal"], slot["draws"]) if slot["legal"] else WAIT


@entry_point
def observe_seats(states: Array, games: Array, seats: Array, observations: Array) -> None:
    for index in range(len(games)):
        observe(states[games[index]], seats[index], observations[index])


@entry_point
def observe_states(states: Array, games: Array, seats: Array, rows: Array) -> None:
    for index in range(len(games)):
        observe_everything(states[games[index]], seats[index], rows[index])


@entry_point
def mark_winners(states: Array, winners: Array) -> None:
    for game in range(len(states)):
        bits = winner_bits(states[game])
        for player in range(winners.shape[1]):
            winners[game, player] = bits >> player & 1
