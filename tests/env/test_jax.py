import collections
import functools
import os
import pickle
import random
import subprocess
import sys
from typing import Literal
from unittest.mock import Mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from donburiko_env import NUM_ACTIONS, Game, Rules, action_number, fields
from donburiko_env.jax import Donburiko, State
from tests.helpers import PRESETS, random_rules

pytestmark = pytest.mark.slow

DUEL = Donburiko("duel")


def keys(count, first=0):
    return jax.vmap(jax.random.key)(jnp.arange(first, first + count))


def random_action(key, mask):
    return jax.random.categorical(key, jnp.where(mask, 0, -jnp.inf))


def random_move(env, state, key):
    return env.step(state, random_action(key, state.legal_action_mask))


@functools.partial(jax.jit, static_argnums=(0, 2))
def played(env, key, moves):
    """The state after each of some random moves."""

    def move(state, key):
        return (random_move(env, state, key),) * 2

    return jax.lax.scan(move, env.init(key), jax.random.split(key, moves))[1]


def pick(states, index):
    return jax.tree.map(lambda array: array[index], states)


def many_states(env, games=16, moves=30):
    states = jax.vmap(lambda key: played(env, key, moves))(keys(games))
    return jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2), states)


def assert_same(state, other):
    jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), *jax.device_get((state, other)))


def assert_shows(env, state, game):
    assert bool(state.terminated) == game.is_over
    assert int(state.current_player) == game.current_player
    assert (np.array(state.observation) == game.observation(game.current_player)).all()
    assert np.flatnonzero(state.legal_action_mask).tolist() == (game.legal_actions() or list(range(NUM_ACTIONS)))
    assert (np.array(state.rewards) == np.float32(game.rewards)).all()
    for seat in range(env.num_players):
        assert (np.array(env.observe(state, seat)) == game.observation(seat)).all()


@pytest.mark.parametrize("reward", ["win", "margin"])
def test_it_plays_like_game_under_random_rules(reward):
    for rules in [*PRESETS, Rules(players=3, hide_cost=[0, 3, 1]), *map(random_rules, range(25))]:
        env, draw = Donburiko(rules, reward), random.Random(0)
        for seed in (0, 1, 2**32 - 1):
            state, game = env.init(jax.random.key(seed)), Game(rules, seed, reward=reward)
            assert_shows(env, state, game)
            while not game.is_over:
                action = draw.choice(game.legal_actions())
                state = env.step(state, action)
                game.step(action)
                assert_shows(env, state, game)
            assert state._step_count == len(game.actions)


def test_every_kind_of_key_deals_by_all_its_bits():
    assert_same(DUEL.init(jax.random.PRNGKey(7)), DUEL.init(jax.random.key(7)))
    assert_shows(DUEL, DUEL.init(jnp.uint32([5, 7])), Game("duel", 5 << 32 | 7))
    for kind in ("threefry2x32", "rbg", "unsafe_rbg"):
        states = jax.vmap(DUEL.init)(jax.random.split(jax.random.key(0, impl=kind), 50))
        assert len(np.unique(states._game, axis=0)) == 50


def test_a_game_is_the_same_alone_and_under_jit_nested_vmap_and_scan():
    grid = keys(6).reshape(2, 3)
    together = jax.jit(jax.vmap(jax.vmap(lambda key: played(DUEL, key, 80)), in_axes=1, out_axes=1))(grid)
    assert together.terminated.any()
    for place in np.ndindex(grid.shape):
        state = DUEL.init(grid[place])
        for key in jax.random.split(grid[place], 80):
            state = random_move(DUEL, state, key)
        assert_same(pick(together, (*place, -1)), state)
    assert jax.vmap(DUEL.init)(keys(0)).observation.shape == (0, 75)


def test_a_state_can_be_stepped_again_and_again():
    state = pick(played(DUEL, jax.random.key(0), 2), -1)
    copy = pickle.loads(pickle.dumps(state))
    children = jax.vmap(DUEL.step, in_axes=(None, 0))(state, jnp.arange(NUM_ACTIONS))
    assert_same(state, copy)
    for action in range(NUM_ACTIONS):
        assert_same(pickle.loads(pickle.dumps(DUEL)).step(copy, action), pick(children, action))


def test_a_gradient_passes_over_the_game():
    def log_probability(logits):
        action = jax.random.categorical(jax.random.key(0), logits)
        return DUEL.step(DUEL.init(jax.random.key(0)), action).rewards[0] * logits[action]

    assert jax.grad(log_probability)(jnp.zeros(NUM_ACTIONS).at[action_number("fives 2")].set(99)).sum() == -1


@pytest.mark.parametrize("reward", ["win", "margin"])
@pytest.mark.parametrize("action", [action_number("take a"), -1, -2, -79, NUM_ACTIONS, 256, np.uint32(2**32 - 1)])
def test_an_illegal_action_forfeits(action, reward):
    env, game = Donburiko("standard", reward), Game("standard", 0, reward=reward)
    game.forfeit()
    state = env.step(env.init(jax.random.key(0)), action)
    assert_shows(env, state, game)
    assert state.rewards[0] == (-1 if reward == "win" else -env.rules.goal)


def test_a_wide_integer_does_not_wrap_round_to_a_legal_action():
    with jax.enable_x64():
        state = DUEL.init(jax.random.key(0))
        action = state.legal_action_mask.argmax()
        assert not DUEL.step(state, action).terminated
        assert DUEL.step(state, action + 2**32).terminated


def test_a_game_that_is_over_or_truncated_stays_as_it_is():
    start = DUEL.init(jax.random.key(0))
    for state in (DUEL.step(start, -1), start.replace(truncated=jnp.bool_(True))):
        for action in (-1, start.legal_action_mask.argmax()):
            assert_same(DUEL.step(state, action), state.replace(rewards=jnp.zeros(2)))


def assert_refused(env, states):
    """No kernel of the engine ran on them, so none can have gone out of bounds."""
    count = len(states._game)
    for before in (states, jax.vmap(env.resample)(states, keys(count))):
        after = jax.vmap(env.step)(before, jnp.arange(count) % NUM_ACTIONS)
        assert (after._game == before._game).all()
        assert after.terminated.all()
        assert jnp.isnan(after.rewards).all()
        assert (jax.vmap(env.observe)(before) == -1).all()


def test_arbitrary_bytes_as_a_state_are_refused():
    draw, states = np.random.default_rng(0), many_states(DUEL)
    noise = jax.tree.map(lambda array: draw.integers(0, 2**32, array.shape).astype(array.dtype), states)
    assert_refused(DUEL, noise)
    assert_refused(DUEL, jax.tree.map(jnp.zeros_like, states))
    assert_refused(DUEL, states.replace(_game=jnp.full_like(states._game, 2**32 - 1)))


def test_a_state_with_any_one_or_two_bits_changed_is_refused():
    state = pick(played(DUEL, jax.random.key(0), 3), -1)
    flips = np.packbits(np.eye(32 * len(state._game), dtype=bool), axis=1, bitorder="little").view(np.uint32)
    highest = flips[31::32]  # a sum is likeliest to lose these
    first, second = np.triu_indices(len(highest), 1)
    changes = np.concatenate([flips, highest[first] ^ highest[second]])
    assert_refused(DUEL, jax.vmap(lambda change: state.replace(_game=state._game ^ change))(changes))


def test_a_state_of_other_rules_is_refused():
    assert_refused(Donburiko(Rules.preset("duel", target=7)), many_states(DUEL))


def test_the_public_fields_have_no_say_in_the_rules():
    state = DUEL.init(jax.random.key(0))
    changed = state.replace(current_player=99, observation=jnp.zeros(3), legal_action_mask=jnp.ones(NUM_ACTIONS, bool))
    for action in (state.legal_action_mask.argmax(), state.legal_action_mask.argmin()):
        assert_same(DUEL.step(changed, action), DUEL.step(state, action))
    for seat in (-1, 2, 256):
        assert (DUEL.observe(state, seat) == -1).all()


def test_wrong_shapes_and_types_are_explained():
    key = jax.random.key(0)
    state = DUEL.init(key)
    for call, words in [
        (lambda: Donburiko("duel", "points"), "reward"),
        (lambda: DUEL.init(keys(2)), "one key.*vmap"),
        (lambda: DUEL.init(0), "key must be"),
        (lambda: DUEL.resample(state, keys(2)), "one key.*vmap"),
        (lambda: DUEL.step(state, 1.0), "action must be an integer"),
        (lambda: DUEL.step(state, jnp.arange(2)), "action must be one value.*vmap"),
        (lambda: DUEL.step(jax.vmap(DUEL.init)(keys(2)), 0), "one game.*vmap"),
        (lambda: DUEL.step(state.observation, 0), "state must be what"),
        (lambda: DUEL.step(state.replace(_game=state._game[:9]), 0), r"this one is \(9,\)"),
        (lambda: DUEL.step(state.replace(_game=state._game.astype(np.uint8)), 0), "of uint8"),
        (lambda: DUEL.step(state.replace(terminated=jnp.zeros(0, bool)), 0), "terminated must be one value"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize("rules", [Rules.preset("duel"), Rules(), *map(random_rules, range(6))])
def test_a_resampled_game_looks_the_same_and_goes_on_like_a_sampled_one(rules):
    env = Donburiko(rules)
    states = many_states(env, 4)
    count = len(states._game)
    worlds = jax.vmap(env.resample)(states, keys(count))
    assert_same(worlds.replace(_game=states._game), states)
    assert (jax.vmap(env.observe)(worlds) == states.observation).all()
    for seed in np.flatnonzero(~states.terminated)[::9].tolist():
        world, game = pick(worlds, seed), Game.sample(rules, states.observation[seed], seed)
        while not game.is_over:
            world = env.step(world, game.legal_actions()[0])
            game.step(game.legal_actions()[0])
            assert_shows(env, world, game)


@pytest.mark.parametrize("env", [DUEL, Donburiko("standard")], ids=["duel", "standard"])
def test_resample_leaks_neither_hidden_cards_nor_later_decks(env):
    """Games that differ in those, and in nothing that the mover sees, resample to the very same bytes."""
    states = many_states(env)
    resample, count = jax.vmap(env.resample), len(states._game)
    others = resample(states, keys(count))
    hands = [fields(jax.vmap(env.observe)(both, (both.current_player + 1) % 2))["hand"] for both in (states, others)]
    assert (hands[0] != hands[1]).any(axis=1).mean() > 0.3
    assert_same(resample(states, keys(count, 1000)), resample(others, keys(count, 1000)))


def test_resample_draws_hands_uniformly_and_deals_later_rounds_anew():
    env = Donburiko(Rules.preset("micro", rounds=2))
    worlds = jax.vmap(env.resample, in_axes=(None, 0))(env.init(jax.random.key(0)), keys(4000))
    hands = fields(jax.vmap(env.observe, in_axes=(0, None))(worlds, 1))["hand"]
    assert list(collections.Counter(hands.argmax(axis=1)).values()) == pytest.approx([1000] * 4, abs=100)
    second_rounds = np.zeros_like(worlds.observation)
    for _ in range(5):
        worlds = jax.vmap(env.step)(worlds, worlds.legal_action_mask.argmax(axis=1))
        now = fields(worlds.observation)["round"] == 2
        second_rounds[now] = worlds.observation[now]
    first_cards = fields(second_rounds)["cards"][:, 0, 0]
    assert list(collections.Counter(first_cards).values()) == pytest.approx([4000 / 7] * 7, abs=90)


def test_the_callback_for_accelerators_plays_the_same(monkeypatch):
    def run(key):
        states = played(DUEL, key, 60)
        world = DUEL.resample(pick(states, 3), key)
        return states, world, DUEL.observe(world, 1)

    def compiled():
        jax.clear_caches()
        return jax.jit(jax.vmap(jax.vmap(run))).lower(grid).compile()

    grid = keys(6).reshape(2, 3)
    usual = compiled()
    with monkeypatch.context() as patch:
        patch.setattr(jax.lax, "platform_dependent", lambda *inputs, cpu, default: default(*inputs))
        by_callback = compiled()
    jax.clear_caches()
    assert "python_cpu_callback" in by_callback.as_text()
    assert "python_cpu_callback" not in usual.as_text()
    assert_same(by_callback(grid), usual(grid))


def test_it_runs_uncompiled_for_a_debugger():
    code = (
        "import jax; from donburiko_env.jax import Donburiko; env, key = Donburiko('duel'), jax.random.key(0);"
        "print(env.step(env.resample(env.init(key), key), 72).rewards.tolist())"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert run.stdout == "[-1.0, 1.0]\n", run.stderr[-2000:]


@pytest.mark.parametrize("rules", ["duel", "standard"])
def test_pgxs_own_api_test(rules, monkeypatch):
    """Less two assumptions that hold only for Pgx's own games: the name is in its closed list, and it can draw them."""
    import pgx

    module = sys.modules["pgx._src.api_test"]
    monkeypatch.setattr(module, "EnvId", Literal["donburiko"])
    monkeypatch.setattr(State, "save_svg", Mock(), raising=False)
    monkeypatch.setattr(module, "os", Mock())  # it would delete the picture
    # In Pgx 2.6 its own draw fails for a single game, also for Pgx's games.
    monkeypatch.setattr(module, "act_randomly", jax.jit(random_action))
    for use_key in (True, False):
        pgx.api_test(Donburiko(rules), 3, use_key)


def test_pgxs_auto_reset_deals_a_new_game_and_keeps_the_last_rewards():
    from pgx.experimental import auto_reset

    step = jax.jit(auto_reset(DUEL.step, DUEL.init))
    state = step(DUEL.init(jax.random.key(0)), -1, jax.random.key(1))
    assert (state.terminated, state.rewards.tolist()) == (True, [-1, 1])
    state = step(state, state.legal_action_mask.argmax(), jax.random.key(2))
    assert (state.terminated, state.current_player, state._step_count) == (False, 1, 1)


def test_a_search_by_mctx_beats_random_play():
    import mctx

    env, games = Donburiko("mini", "margin"), 400

    def logits(states):
        return jnp.where(states.legal_action_mask, 0, -1e9)

    def untrained(states):
        return {"prior_logits": logits(states), "value": jnp.zeros(games)}

    def expand(_params, _key, actions, states):
        after = jax.vmap(env.step)(states, actions)
        rewards = after.rewards[jnp.arange(games), states.current_player]
        discounts = jnp.where(after.current_player == states.current_player, 1.0, -1.0) * ~after.terminated
        return mctx.RecurrentFnOutput(reward=rewards, discount=discounts, **untrained(after)), after

    @jax.jit
    def move(states, key):
        drawing, searching, choosing = jax.random.split(key, 3)
        worlds = jax.vmap(env.resample)(states, jax.random.split(drawing, games))
        root = mctx.RootFnOutput(embedding=worlds, **untrained(worlds))
        found = mctx.gumbel_muzero_policy(None, searching, root, expand, 16, ~states.legal_action_mask)
        searches = states.current_player == jnp.arange(games) % 2
        actions = jnp.where(searches, found.action, jax.random.categorical(choosing, logits(states)))
        return jax.vmap(env.step)(states, actions)

    states, margins = jax.vmap(env.init)(keys(games)), np.zeros(games)
    for key in keys(6):
        states = move(states, key)
        margins += np.array(states.rewards)[np.arange(games), np.arange(games) % 2]
    assert states.terminated.all()
    assert margins.mean() > 4 * margins.std() / games**0.5
