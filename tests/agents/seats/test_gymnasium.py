import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import FlattenObservation, vector

from donburiko_agents import SeatEnv, SeatVectorEnv
from donburiko_env import IllegalActionError, Rules, fields
from tests.agents.seats.test_seats import ABRUPT, result

ID = "donburiko_agents:Donburiko-v0"
MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]
STARTS = [method for method in ("fork", "spawn") if method in multiprocessing.get_all_start_methods()]


def run(env, steps=30):
    """What an environment shows as it goes on, under its own space's draws."""
    shown = []
    for _ in range(steps):
        observation, reward, terminated, _, _ = env.step(env.action_space.sample())
        shown.append((observation.tolist(), np.array(reward).tolist()))
        if terminated is True:
            env.reset()
    return shown


def started(env):
    env.reset(seed=3)
    env.action_space.seed(3)
    run(env, 3)
    return env


@pytest.mark.filterwarnings("error::UserWarning")
def test_make_gives_an_environment_with_masks_that_passes_the_checker():
    env = gymnasium.make(ID, rules="duel", opponents=["random"], on_illegal="forfeit")
    assert env.reset(seed=0)[1]["action_mask"].tolist() == env.action_masks().tolist()
    check_env(env, skip_render_check=True)


def test_a_draw_with_no_mask_is_legal_unless_illegal_actions_forfeit():
    env = started(gymnasium.make(ID, rules="duel"))
    assert {env.action_space.sample() for _ in range(2000)} == set(np.flatnonzero(env.action_masks()))
    env = started(gymnasium.make(ID, rules="duel", on_illegal="forfeit"))
    assert len({env.action_space.sample() for _ in range(2000)}) == 79


def test_a_pickled_space_takes_no_game_along():
    for space in (started(SeatEnv()).action_space, started(SeatVectorEnv(num_envs=2)).action_space):
        assert b"SeatBatch" not in pickle.dumps(space)
        assert pickle.loads(pickle.dumps(space)) == space


def test_observations_flatten():
    flat = FlattenObservation(gymnasium.make(ID)).reset(seed=0)[0]
    assert np.array_equal(flat, SeatEnv().reset(seed=0)[0])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("reward", ["win", "margin"])
@pytest.mark.parametrize("rules", [Rules(players=3), ABRUPT])
def test_the_vector_env_keeps_episodes_apart_and_shows_only_the_learners_seat(rules, reward, mode):
    envs = gymnasium.make_vec(ID, 32, rules=rules, opponents=["random", "honest"], reward=reward, autoreset_mode=mode)
    assert (type(envs), envs.metadata["autoreset_mode"]) == (SeatVectorEnv, mode)
    observations, info = envs.reset(seed=0)
    returns, resting, ended = np.zeros(32), np.zeros(32, bool), 0
    for _ in range(40):
        assert info["action_mask"].any(axis=1).all()
        assert np.array_equal(info["action_mask"], envs.action_masks())
        seats, kept, before = info["seat"], observations, observations.copy()
        observations, rewards, terminated, truncated, info = envs.step(envs.action_space.sample(info["action_mask"]))
        assert observations in envs.observation_space
        assert np.array_equal(kept, before)
        assert np.array_equal(fields(observations)["seat"], info["seat"])
        assert not any([*truncated, *rewards[resting], *terminated[resting]])
        returns += rewards
        resting = terminated & (mode is AutoresetMode.NEXT_STEP)
        assert np.array_equal(fields(observations)["phase"] == 2, resting)
        for game in np.flatnonzero(terminated):
            final = observations[game] if resting[game] else info["final_obs"][game]
            assert (fields(final)["phase"], fields(final)["seat"]) == (2, seats[game])
            assert returns[game] == pytest.approx(result(final, reward))
            returns[game], ended = 0, ended + 1
    assert ended > 32


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("limit", [None, 2, 8])
def test_one_native_game_goes_like_gymnasiums_own_loop_over_seat_env(mode, limit):
    settings = {"rules": "duel", "opponents": ["bluffer"], "reward": "margin", "max_episode_steps": limit}
    native = gymnasium.make_vec(ID, 1, autoreset_mode=mode, **settings)
    looped = gymnasium.make_vec(ID, 1, "sync", vector_kwargs={"autoreset_mode": mode}, **settings)
    assert np.array_equal(native.reset(seed=4)[0], looped.reset(seed=4)[0])
    ended = 0
    for _ in range(150):
        actions = native.action_space.sample()
        (*ours, our_info), (*theirs, their_info) = native.step(actions), looped.step(actions)
        assert all(map(np.array_equal, ours, theirs))
        assert our_info.keys() == their_info.keys()
        assert np.array_equal(our_info.get("final_obs", [0])[0], their_info.get("final_obs", [0])[0])
        ended += ours[3 if limit else 2].sum()
    assert ended > 3


def test_gymnasiums_vector_wrappers_fit():
    envs = vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 8, rules="mini"))
    wrapped = vector.DictInfoToList(vector.NormalizeObservation(vector.FlattenObservation(envs)))
    wrapped.reset(seed=0)
    infos = [info for _ in range(12) for info in wrapped.step(wrapped.action_space.sample())[-1]]
    assert {info["episode"]["r"] for info in infos if "episode" in info} >= {-1}
    assert all(info["action_mask"].shape == (79,) for info in infos)


def test_a_finished_game_ignores_its_action_but_no_other_game_may_pass():
    envs = SeatVectorEnv("mini", ["random"], 16)
    envs.reset(seed=0)
    while not (over := envs.step(envs.action_space.sample())[2]).any():
        pass
    assert not over.all()
    masks, actions = envs.action_masks(), envs.action_space.sample()
    with pytest.raises(IllegalActionError, match=rf"game {over.argmin()}: -1 is out of range.*action_masks"):
        envs.step(np.full(16, -1))
    with pytest.raises(IllegalActionError, match="shape"):
        envs.step(actions[1:])
    assert np.array_equal(envs.action_masks(), masks)
    for anything in (np.where(over, -1, actions), np.where(over, 200, actions).astype(np.uint8), actions.tolist()):
        assert (fields(copy.deepcopy(envs).step(anything)[0])["phase"][over] == 0).all()


def test_the_vector_env_renders_each_learners_view():
    envs, env = SeatVectorEnv("duel", num_envs=2, render_mode="ansi"), SeatEnv("duel", render_mode="ansi")
    envs.reset(seed=1), env.reset(seed=1)
    assert envs.render()[0] == env.render() != envs.render()[1]


def test_bad_arguments():
    for call, cause in [
        (lambda: SeatVectorEnv(num_envs=0), "num_envs"),
        (lambda: SeatVectorEnv(autoreset_mode=AutoresetMode.DISABLED), "autoreset_mode.*NextStep"),
        (lambda: SeatVectorEnv(max_episode_steps=0), "max_episode_steps"),
        (lambda: SeatVectorEnv(render_mode="human"), "render_mode"),
        (lambda: SeatVectorEnv(num_envs=2).reset(seed=[1, 2, 3]), "seed"),
        (lambda: SeatVectorEnv(num_envs=2).reset(options={"reset_mask": np.ones(3, bool)}), "reset_mask"),
        (lambda: SeatVectorEnv(num_envs=2).action_space.sample(np.ones((3, 79))), "shape"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(RuntimeError, match="reset"):
        SeatVectorEnv(num_envs=2).step([0, 0])


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", STARTS)
def test_environments_go_on_alike_in_another_process(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        for env in (SeatEnv("duel", ["bluffer"]), SeatVectorEnv("duel", ["bluffer"], 4)):
            assert pool.apply_async(run, (started(env),)).get(300) == run(copy.deepcopy(env)) == run(env)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", STARTS)
def test_gymnasiums_worker_processes(method):
    envs = gymnasium.make_vec(ID, 1, "async", vector_kwargs={"context": method}, rules="duel")
    observations, info = envs.reset(seed=5)
    assert np.array_equal(observations[0], SeatEnv("duel").reset(seed=5)[0])
    assert np.array_equal(envs.call("action_masks"), info["action_mask"])
    envs.close()
