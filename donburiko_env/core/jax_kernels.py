"""The compiled loops behind `donburiko_env.jax`. Any values at all are safe to pass, in arrays of the right shapes.

JAX carries a game as plain words, which a user can change or make up. Kernels check no indices, so each game has a
checksum, and the engine never sees one whose checksum is wrong.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from donburiko_env.actions import FORFEIT
from donburiko_env.cards import NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import is_legal, write_mask
from donburiko_env.core.observation import OBSERVATION_SIZE, observe
from donburiko_env.core.random_keys import DEALS, WORLDS, Key, branch, stream
from donburiko_env.core.rewards import step_and_pay
from donburiko_env.core.state import DEALING, STATE, new_states
from donburiko_env.core.worlds import FITS, WORLD, fit
from donburiko_env.jit import Array, Record, as_record, copy_into, kernel, record_type
from donburiko_env.jit.xla import on_stack
from donburiko_env.rules import Rules

_STATE_WORDS = STATE.itemsize // 4
_GAME = record_type(state=STATE, checksum="u8")
_SETTINGS = record_type(blank=("u4", _STATE_WORDS), salt="u8", reward="i8")
_ROW = record_type(observation=("i1", OBSERVATION_SIZE))
GAME_WORDS = _GAME.itemsize // 4
# A multilinear hash (Lemire and Kaser, arXiv 1202.4961), which misses a change about once in 2**32 at worst.
_MULTIPLIERS = np.frombuffer(hashlib.shake_256(str(STATE).encode()).digest(8 * _STATE_WORDS), "<u8")


class Outputs(NamedTuple):
    """A row for each game."""

    games: Any
    players: Any
    observations: Any
    masks: Any
    rewards: Any
    terminated: Any


def settings_for(rules: Rules, reward: int) -> Array:
    """Each kernel's first argument. The salt ties a checksum to the rules."""
    blank = new_states(rules).tobytes()
    return np.frombuffer(blank + hashlib.shake_256(blank).digest(8) + np.int64(reward).tobytes(), _SETTINGS)


@kernel
def _checksum(settings: Record, game: Array) -> Key:
    total = settings["salt"]
    for index in range(_STATE_WORDS):
        total = np.add(total, np.multiply(_MULTIPLIERS[index], np.uint64(game[index])))
    return total


@kernel
def _is_ours(settings: Record, game: Array) -> bool:
    return as_record(game, _GAME)["checksum"] == _checksum(settings, game)


@kernel
def _write_checksum(settings: Record, game: Array) -> None:
    as_record(game, _GAME)["checksum"] = _checksum(settings, game)


@kernel
def _blank_state(settings: Record, game: Array) -> Record:
    copy_into(game[:_STATE_WORDS], settings["blank"])
    return as_record(game, _GAME)["state"]


@kernel
def _stream(key: Array, purpose: int) -> Key:
    """From the seed that `jax.random.key` makes this key of."""
    return stream(np.uint64(key[0]) << np.uint64(32) | np.uint64(key[1]), purpose, 0)


@kernel
def _deal(state: Record) -> None:
    engine.shuffle_deck(state)
    engine.deal(state)


@kernel
def _publish(state: Record, terminated: bool, outputs: Outputs, row: int) -> None:
    outputs.players[row, 0] = state["mover"]
    outputs.terminated[row, 0] = terminated
    observe(state, state["mover"], outputs.observations[row])
    if terminated:
        outputs.masks[row] = 1  # as in Pgx, so that a softmax over the legal actions is never empty
    else:
        write_mask(state["legal"], outputs.masks[row])


@kernel
def _refuse(outputs: Outputs, row: int) -> None:
    outputs.players[row, 0] = 0
    outputs.terminated[row, 0] = True
    outputs.observations[row] = NONE
    outputs.masks[row] = 1
    outputs.rewards[row] = np.nan


@kernel
def init(settings: Record, keys: Array, *arrays: Array) -> None:
    outputs = Outputs(*arrays)
    for row in range(len(keys)):
        state = _blank_state(settings, outputs.games[row])
        engine.begin(state, branch(_stream(keys[row], DEALS), 0))
        _deal(state)
        _write_checksum(settings, outputs.games[row])
        outputs.rewards[row] = 0.0
        _publish(state, False, outputs, row)


@kernel
def step(settings: Record, games: Array, actions: Array, terminated: Array, truncated: Array, *arrays: Array) -> None:
    outputs = Outputs(*arrays)
    for row in range(np.uint64(len(games))):  # unsigned, which spares every index a test of its sign
        game, action = outputs.games[row], int(actions[row, 0])
        copy_into(game, games[row])
        if not _is_ours(settings, game):
            _refuse(outputs, row)
            continue
        state = as_record(game, _GAME)["state"]
        if terminated[row, 0] or truncated[row, 0] or engine.is_over(state):
            outputs.rewards[row] = 0.0
        else:
            action = action if is_legal(state["legal"], action) else FORFEIT
            step_and_pay(state, action, settings["reward"], outputs.rewards[row])
            if state["phase"] == DEALING:
                _deal(state)
            _write_checksum(settings, game)
        _publish(state, terminated[row, 0] != 0 or engine.is_over(state), outputs, row)


@kernel
def observe_seats(settings: Record, games: Array, seats: Array, observations: Array) -> None:
    for row in range(len(games)):
        state = as_record(games[row], _GAME)["state"]
        if _is_ours(settings, games[row]) and 0 <= seats[row, 0] < state["rules"]["players"]:
            observe(state, seats[row, 0], observations[row])
        else:
            observations[row] = NONE


@kernel
def resample(settings: Record, games: Array, keys: Array, worlds: Array) -> None:
    """Each world is built on a blank state from the mover's observation and the key, so nothing else can reach it."""
    observation, workspace = on_stack(_ROW)["observation"], on_stack(WORLD)
    for row in range(len(games)):
        worlds[row] = 0
        if not _is_ours(settings, games[row]):
            continue
        state = as_record(games[row], _GAME)["state"]
        observe(state, state["mover"], observation)
        world = _blank_state(settings, worlds[row])
        if fit(world, observation, _stream(keys[row], WORLDS), workspace) == FITS:
            _write_checksum(settings, worlds[row])
