"""The game for JAX, with the interface of Pgx (Koyamada et al., arXiv 2303.17503)."""

import dataclasses
import functools
from typing import Any

import numpy as np

from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.cards import NONE
from donburiko_env.core import jax_kernels as kernels
from donburiko_env.core.observation import OBSERVATION_SIZE, OBSERVATION_VERSION
from donburiko_env.core.rewards import reward_code
from donburiko_env.jit.xla import call_kernel, jax
from donburiko_env.rules import Rules, RulesLike, as_rules

jnp = jax.numpy
Array = Any  # a jax.Array

_GAME = jax.ShapeDtypeStruct((kernels.GAME_WORDS,), np.uint32)
_OBSERVATION = jax.ShapeDtypeStruct((OBSERVATION_SIZE,), np.int8)
_method = functools.partial(jax.jit, static_argnums=0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game. It holds every hand and the later decks, so give a policy only the observation and the mask.

    Attributes:
        current_player: the seat to move, or the last to have moved. A seat can move several times in a row.
        observation: that seat's 75 int8.
        legal_action_mask: 79 booleans, all true once the game is over.
        rewards: each seat's float32 reward for the last action.
        terminated: whether the game is over.
        truncated: false, unless a wrapper of yours sets it.
    """

    current_player: Array
    observation: Array
    legal_action_mask: Array
    rewards: Array
    terminated: Array
    truncated: Array
    _step_count: Array
    _game: Array

    env_id = "donburiko"

    def replace(self, **changes: Any) -> "State":
        return dataclasses.replace(self, **changes)


@dataclasses.dataclass(frozen=True, init=False)
class Donburiko:
    """Pure functions of one game, for `jit`, `vmap` and `scan`. The engine runs on the host's CPU, on any device.

    Args:
        rules: a preset's name, or `Rules`.
        reward: `win` or `margin`.
    """

    rules: Rules
    reward: str

    id = State.env_id
    version = f"v{OBSERVATION_VERSION}"
    num_actions = NUM_ACTIONS
    observation_shape = (OBSERVATION_SIZE,)

    def __init__(self, rules: RulesLike = "standard", reward: str = "win") -> None:
        reward_code(reward)
        object.__setattr__(self, "rules", as_rules(rules))
        object.__setattr__(self, "reward", reward)

    @property
    def num_players(self) -> int:
        return self.rules.players

    @_method
    def init(self, key: Array) -> State:
        """A new game. The key fixes all its decks, and `jax.random.key(seed)` deals like `Game(rules, seed)`."""
        return self._play(kernels.init, [_key_words(key)], jnp.bool_(False), jnp.int32(0))

    @_method
    def step(self, state: State, action: Array, key: Array | None = None) -> State:
        """The state after the mover's action. The key is for Pgx's wrappers, and is not used.

        Compiled code can't raise. An illegal action forfeits the game, and a game that is over stays as it is, with
        rewards of 0. A state that was tampered with, or made under other rules, ends with rewards of NaN.
        """
        game = _game_of(state)
        terminated = _one("terminated", state.terminated).astype(bool)
        truncated = _one("truncated", state.truncated).astype(bool)
        inputs = [game, _index("action", action, NUM_ACTIONS), terminated[None], truncated[None]]
        step_count = jnp.where(terminated | truncated, state._step_count, state._step_count + 1)
        return self._play(kernels.step, inputs, truncated, step_count)

    @_method
    def observe(self, state: State, player_id: Array | None = None) -> Array:
        """What a seat knows, by default the mover. For a seat that the game lacks, every entry is -1."""
        game = _game_of(state)
        seat = _index("player_id", state.current_player if player_id is None else player_id, self.num_players)
        return self._call(kernels.observe_seats, [game, seat], [_OBSERVATION])[0]

    @_method
    def resample(self, state: State, key: Array) -> State:
        """A game that looks the same to the mover, with all that it can't see drawn anew, later decks included.

        Start a search from this, since one from `state` would see the other hands. The unseen cards are placed
        uniformly, as in `Game.sample`, whatever the moves so far suggest about them.
        """
        (world,) = self._call(kernels.resample, [_game_of(state), _key_words(key)], [_GAME])
        return state.replace(_game=world)

    def _play(self, kernel: Any, inputs: list[Array], truncated: Array, step_count: Array) -> State:
        shapes = kernels.Outputs(
            games=_GAME,
            players=jax.ShapeDtypeStruct((1,), np.int32),
            observations=_OBSERVATION,
            masks=jax.ShapeDtypeStruct((NUM_ACTIONS,), bool),
            rewards=jax.ShapeDtypeStruct((self.num_players,), np.float32),
            terminated=jax.ShapeDtypeStruct((1,), bool),
        )
        game, player, observation, mask, rewards, terminated = self._call(kernel, inputs, shapes)
        return State(player[0], observation, mask, rewards, terminated[0], truncated, step_count, game)

    def _call(self, kernel: Any, inputs: list[Array], outputs: Any) -> tuple[Array, ...]:
        return call_kernel(kernel, kernels.settings_for(self.rules, reward_code(self.reward)), inputs, outputs)


def _game_of(state: State) -> Array:
    if not isinstance(state, State):
        raise ValueError(f"state must be what Donburiko's init or step returned, not {type(state).__name__}")
    game = jnp.asarray(state._game)
    if game.dtype != _GAME.dtype or game.shape[-1:] != _GAME.shape:
        raise ValueError(f"a state's game is {_GAME.shape} of uint32, but this one is {game.shape} of {game.dtype}")
    if game.ndim > 1:
        raise ValueError(f"state must be one game, not {game.shape[:-1]} of them: use jax.vmap for several")
    return game


def _one(name: str, value: Array) -> Array:
    array = jnp.asarray(value)
    if array.ndim:
        raise ValueError(f"{name} must be one value, not of shape {array.shape}: use jax.vmap for several games")
    return array


def _index(name: str, value: Array, count: int) -> Array:
    """As one int32, which is NONE if it is out of range: a wider integer must not wrap round into it."""
    array = _one(name, value)
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise ValueError(f"{name} must be an integer, not {array.dtype}")
    return jnp.where((array >= 0) & (array < count), array.astype(np.int32), NONE)[None]


def _key_words(key: Array) -> Array:
    """64 bits of a key, which may be of either kind that JAX makes."""
    try:
        words = jax.random.key_data(key)
    except TypeError as error:
        raise ValueError(f"key must be a key of JAX's, such as jax.random.key(0): {error}") from None
    if words.ndim != 1:
        raise ValueError(f"key must be one key, not {words.shape[:-1]} of them: use jax.vmap for several games")
    return words[-2:]
