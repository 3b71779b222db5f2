"""Other libraries' Leduc poker, each driven as its own users would, and at its best where there is a choice."""

import itertools
import random
from typing import Any

import numpy as np
import pettingzoo

from donburiko_env.utils import require
from donburiko_experiments.speed.timing import Work


def aec_loop(env: Any, seed: int) -> Work:
    """One game of random legal play in PettingZoo's loop. Only real moves count, though the rest is timed."""
    uniform = random.Random(seed).random
    env.reset(seed=seed)

    def play() -> int:
        moves = 0
        env.reset()
        for _ in env.agent_iter():
            observation, _reward, terminated, truncated, _info = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                legal = observation["action_mask"].nonzero()[0]
                env.step(int(legal[int(uniform() * len(legal))]))
                moves += 1
        return moves

    return play


def pettingzoo_leduc(seed: int) -> Work:
    require("rlcard", "bench"), require("pygame", "bench")
    return aec_loop(pettingzoo.make("aec", "classic/leduc_holdem"), seed)


def open_spiel_leduc(seed: int) -> Work:
    game, generator = require("pyspiel", "bench").load_game("leduc_poker"), random.Random(seed)

    def play() -> int:
        moves, state = 0, game.new_initial_state()
        while not state.is_terminal():
            if not state.is_chance_node():
                state.information_state_tensor(), state.legal_actions_mask()
                moves += 1
            state.apply_action(generator.choice(state.legal_actions()))
        return moves

    return play


def rlcard_leduc(seed: int) -> Work:
    env, generator = require("rlcard", "bench").make("leduc-holdem", {"seed": seed}), random.Random(seed)

    def play() -> int:
        moves, (state, _) = 0, env.reset()
        while not env.is_over():
            state, _ = env.step(generator.choice(list(state["legal_actions"])))
            moves += 1
        return moves

    return play


def pgx_leduc(games: int, seed: int, autoreset: bool) -> Work:
    """One jitted call a step. Pgx's autoreset deals every game at every step, so playing batches out can be faster."""
    jax, pgx = require("jax", "bench"), require("pgx", "bench")
    env = pgx.make("leduc_holdem")
    step_one = require("pgx.experimental", "bench").auto_reset(env.step, env.init) if autoreset else env.step

    @jax.jit
    def deal(key: Any) -> Any:
        key, deals = jax.random.split(key)
        return jax.vmap(env.init)(jax.random.split(deals, games)), key

    @jax.jit
    def step(state: Any, key: Any) -> Any:
        key, choices, deals = jax.random.split(key, 3)
        counts = state.legal_action_mask.cumsum(axis=1)
        actions = (counts <= jax.random.uniform(choices, (games, 1)) * counts[:, -1:]).sum(axis=1)
        state = jax.vmap(step_one)(state, actions, jax.random.split(deals, games))
        return state, key, games if autoreset else (~state.terminated).sum()

    state, key = deal(jax.random.key(seed))
    live = games

    def play() -> int:
        nonlocal state, key, live
        moves = live
        state, key, left = jax.block_until_ready(step(state, key))
        live = int(left)
        if not live:
            (state, key), live = deal(key), games
        return moves

    return play


def jax_scan(env: Any, games: int, seed: int, unrolled: bool) -> Work:
    """Random play of a game with Pgx's interface and its autoreset, in one jitted scan.

    A move is drawn from the running sum of the mask. On a CPU, `cumsum` over 79 actions takes longer than the move
    does, and the same sum `unrolled` takes a fraction of that.
    """
    jax = require("jax", "bench")
    step = jax.vmap(require("pgx.experimental", "bench").auto_reset(env.step, env.init))
    moves = 32

    def move(state: Any, key: Any) -> Any:
        choices, deals = jax.random.split(key)
        mask, draws = state.legal_action_mask, jax.random.uniform(choices, (games,))
        if unrolled:
            counts = list(itertools.accumulate(mask[:, action].astype(int) for action in range(mask.shape[1])))
            nth = (draws * counts[-1]).astype(int)
            actions = sum(count <= nth for count in counts)
        else:
            sums = mask.cumsum(axis=1)
            actions = (sums <= draws[:, None] * sums[:, -1:]).sum(axis=1)
        return step(state, actions, jax.random.split(deals, games)), None

    @jax.jit
    def scan(state: Any, key: Any) -> Any:
        keys = jax.random.split(key, moves + 1)
        return jax.lax.scan(move, state, keys[1:])[0], keys[0]

    key, deals = jax.random.split(jax.random.key(seed))
    state = jax.jit(jax.vmap(env.init))(jax.random.split(deals, games))

    def play() -> int:
        nonlocal state, key
        state, key = jax.block_until_ready(scan(state, key))
        return games * moves

    return play


def rlcard_tournament(seed: int) -> Work:
    rlcard, models = require("rlcard", "bench"), require("rlcard.models", "bench")
    env = rlcard.make("leduc-holdem", {"seed": seed})
    env.set_agents([models.load(f"leduc-holdem-rule-v{version}").agents[0] for version in (1, 2)])

    def play() -> int:
        before = env.timestep
        rlcard.utils.tournament(env, 50)
        return env.timestep - before

    return play


def open_spiel_search(simulations: int, seed: int) -> Work:
    """OpenSpiel's C++ IS-MCTS with random rollouts, playing both seats of a game."""
    pyspiel = require("pyspiel", "bench")
    game, generator = pyspiel.load_game("leduc_poker"), np.random.default_rng(seed)
    small_seed = seed % 2**31
    bot = pyspiel.ISMCTSBot(small_seed, pyspiel.RandomRolloutEvaluator(1, small_seed), 2.0, simulations)

    def play() -> int:
        searches, state = 0, game.new_initial_state()
        while not state.is_terminal():
            if state.is_chance_node():
                state.apply_action(generator.choice(state.legal_actions()))
            else:
                searches += len(state.legal_actions()) > 1
                state.apply_action(bot.step(state))
        return searches * simulations

    return play


def open_spiel_cfr() -> Work:
    """Iterations of OpenSpiel's C++ CFR+, counted in nodes of Leduc's tree."""
    pyspiel = require("pyspiel", "bench")
    game = pyspiel.load_game("leduc_poker")

    def count(state: Any) -> int:
        return 1 + sum(count(state.child(action)) for action in state.legal_actions())

    solver, nodes = pyspiel.CFRPlusSolver(game), count(game.new_initial_state())

    def iterate() -> int:
        solver.evaluate_and_update_policy()
        return nodes

    return iterate
