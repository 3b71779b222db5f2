"""What other libraries do with the AEC environment."""

import multiprocessing
import pickle

import numpy as np
import pytest
from gymnasium import spaces
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

from donburiko_env import donburiko_v0
from tests.helpers import TABLES


def finish(env):
    shown = []
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        shown.append((agent, observation["observation"].tolist(), reward))
        env.step(None if terminated else env.action_space(agent).sample())
    return shown


def started(**settings):
    env = donburiko_v0.env(**settings)
    env.reset(seed=0)
    for agent in env.agents:
        env.action_space(agent).seed(1)
    return env


def test_a_draw_with_no_mask_is_legal_for_the_mover_and_tells_nothing_to_the_others():
    def draws(env, agent):
        return {env.action_space(agent).sample() for _ in range(2000)}

    env = started()
    assert draws(env, "player_0") == set(env.game.legal_actions())
    assert len(draws(env, "player_1")) == len(draws(started(on_illegal="forfeit"), "player_0")) == 79
    assert donburiko_v0.env().action_space("player_0").sample() in range(79)
    assert b"Game" not in pickle.dumps(env.action_space("player_0"))


@pytest.mark.parametrize("rules", TABLES)
def test_spaces_flatten_and_come_back(rules):
    env = started(rules=rules)
    for agent in env.agent_iter():
        space, (observation, _, terminated, _, _) = env.observation_space(agent), env.last()
        flat = spaces.flatten(space, observation)
        assert flat in spaces.flatten_space(space)
        assert all(np.array_equal(value, observation[key]) for key, value in spaces.unflatten(space, flat).items())
        assert spaces.flatten(env.state_space, env.state()) in spaces.flatten_space(env.state_space)
        env.step(None if terminated else env.action_space(agent).sample())
    assert spaces.flatdim(env.action_space("player_0")) == 79


@pytest.mark.parametrize("reward", ["win", "margin"])
@pytest.mark.parametrize("rules", TABLES)
def test_the_turn_based_parallel_wrapper_pays_each_seat_what_the_aec_env_does(rules, reward):
    expected, paid = {}, {}
    for agent, _, earned in finish(started(rules=rules, reward=reward)):
        expected[agent] = expected.get(agent, 0) + earned
    env = turn_based_aec_to_parallel(started(rules=rules, reward=reward))
    observations, infos = env.reset(seed=0)
    while env.agents:
        [mover] = [agent for agent in env.agents if observations[agent]["action_mask"].any()]
        assert all(info.get("active_agent", mover) == mover for info in infos.values())
        observations, rewards, terminations, _, infos = env.step({mover: env.action_space(mover).sample()})
        paid = {agent: paid.get(agent, 0) + earned for agent, earned in rewards.items()}
    assert paid == pytest.approx(expected)
    assert terminations == dict.fromkeys(env.possible_agents, True)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_a_game_goes_on_alike_in_another_process(method):
    env = started(num_players=3, reward="margin")
    env.step(env.action_space("player_0").sample())
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(finish, (env,)).get(300) == finish(env)
