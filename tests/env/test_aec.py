import copy
import pickle
import random

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, seed_test
from pettingzoo.utils.conversions import turn_based_aec_to_parallel

from donburiko_env import Game, IllegalActionError, Rules, donburiko_v0, fields
from tests.helpers import PRESETS, TABLES, random_rules


def play_on(env, seed=0):
    """Random play to the end. Returns all that the agents were shown."""
    draw, shown = random.Random(seed), []
    for agent in env.agent_iter():
        observation, reward, terminated, _, _ = env.last()
        shown.append((agent, observation["observation"].tobytes(), reward))
        env.step(None if terminated else draw.choice(np.flatnonzero(observation["action_mask"])))
    return shown


def started(seed=0, **settings):
    env = donburiko_v0.env(**settings)
    env.reset(seed=seed)
    return env


@pytest.mark.filterwarnings("ignore::UserWarning")  # it advises against dict observations, as it does for its own games
@pytest.mark.parametrize("reward", ["win", "margin"])
@pytest.mark.parametrize("rules", PRESETS)
def test_pettingzoos_own_tests(rules, reward):
    api_test(donburiko_v0.env(rules=rules, reward=reward), num_cycles=300)
    seed_test(lambda: donburiko_v0.env(rules=rules, reward=reward))


def test_it_is_registered():
    assert pettingzoo.make("aec", "donburiko_v0", num_players=3).possible_agents == ["player_0", "player_1", "player_2"]


@pytest.mark.parametrize("reward", ["win", "margin"])
@pytest.mark.parametrize("rules", [*TABLES, *map(random_rules, range(10))])
def test_rewards_last_and_the_result_agree_for_every_seat(rules, reward):
    count = rules.players
    for seed in range(10):
        env, draw = started(seed, rules=rules, reward=reward), random.Random(seed)
        summed, by_last = np.zeros(count), np.zeros(count)
        for agent in env.agent_iter():
            observation, paid, terminated, _, _ = env.last()
            by_last[int(agent[-1])] += paid
            env.step(None if terminated else draw.choice(np.flatnonzero(observation["action_mask"])))
            summed += [env.rewards.get(name, 0) for name in env.possible_agents]
            assert sum(env.rewards.values()) == pytest.approx(0)
        points = np.array(env.game.points)
        shares = (points == points.max()) / (points == points.max()).sum()
        result = (count * (shares if reward == "win" else points) - (1 if reward == "win" else points.sum())) / (
            count - 1
        )
        assert summed == pytest.approx(result)
        assert by_last == pytest.approx(result)


def test_tied_players_share_the_win():
    env = donburiko_v0.env(rules=Rules(players=3, deck="1 2 3 -2 L", rows=1, hand_size=1, row_limit=3, rounds=1))
    env.reset(options={"decks": ["-2 L 1 2 3"]})
    for move in ("down L a", "down 1 a", "take a"):
        env.step(move)
    assert env.rewards == {"player_0": -0.5, "player_1": -0.5, "player_2": 1}
    env.reset(options={"decks": ["-2 1 2 3 L"]})
    for move in ("up 1 a", "up 2 a", "take a"):
        env.step(move)
    assert (env.game.winners, list(env.rewards.values())) == ([0, 1, 2], [0, 0, 0])
    env = donburiko_v0.env(rules=Rules(players=3, deck="2 3 4 5 L", rows=1, hand_size=1, rounds=1))
    env.reset(options={"decks": ["5 4 3 2 L"]})
    for move in ("up 4 a", "up 3 a", "take a"):
        env.step(move)
    assert (env.game.winners, list(env.rewards.values())) == ([0, 1], [0.25, 0.25, -0.5])


def test_a_player_who_took_a_row_is_skipped_and_all_end_together_with_one_dead_step_each():
    env, draw, dead, skipped = started(), random.Random(1), [], 0
    for agent in env.agent_iter():
        observation, _, terminated, truncated, _ = env.last()
        assert set(env.terminations.values()) == {env.game.is_over}
        assert not truncated
        if terminated:
            dead.append(agent)
            with pytest.raises(IllegalActionError, match="None"):
                env.step(0)
        else:
            named = fields(observation["observation"])
            assert named["took"][0] == -1 or named["phase"] == 1
            skipped += (named["took"][1:] >= 0).any()
        env.step(None if terminated else draw.choice(np.flatnonzero(observation["action_mask"])))
    assert dead == env.possible_agents
    assert skipped
    with pytest.raises(IllegalActionError, match="reset"):
        env.step(None)


def test_any_seat_can_be_observed_at_any_time_and_only_the_movers_mask_has_ones():
    env, draw = started(), random.Random(2)
    while True:
        before = pickle.dumps(env.game)
        for agent in env.possible_agents:
            observation = env.observe(agent)
            assert env.observation_space(agent).contains(observation)
            assert [array.dtype for array in observation.values()] == [np.int8, np.int8]
            assert observation["action_mask"].any() == (agent == env.agent_selection and not env.game.is_over)
            observation["observation"][:] = observation["action_mask"][:] = 1
        assert pickle.dumps(env.game) == before
        assert env.state_space.contains(env.state())
        assert all(info == {} for info in env.infos.values())
        if not env.agents:
            break
        env.infos[env.agent_selection]["written_by_a_wrapper"] = 1
        env.step(None if env.game.is_over else draw.choice(env.game.legal_actions()))


def test_the_mask_is_exactly_the_accepted_actions():
    env, draw = started(3, num_players=3), random.Random(3)
    while not env.game.is_over:
        mask, agent = env.last()[0]["action_mask"], env.agent_selection
        for action in range(79):
            if mask[action]:
                env.game.clone().step(np.int32(action))
            else:
                with pytest.raises(IllegalActionError):
                    env.step(action)
        assert env.agent_selection == agent
        env.step(draw.choice(np.flatnonzero(mask)))
    assert len(env.game.actions) > 10


@pytest.mark.parametrize(("reward", "fine"), [("win", 1), ("margin", 20)])
@pytest.mark.parametrize("action", [78, 200, None])
def test_forfeit(reward, fine, action):
    env = started(reward=reward, on_illegal="forfeit")
    env.step(env.game.legal_actions()[0])
    env.step(action)
    assert list(env.rewards.values()) == pytest.approx([fine / 3, -fine, fine / 3, fine / 3])
    assert (env.game.winners, sum(env.game.points) + env.game.bank) == ([0, 2, 3], 50)
    assert [agent for agent, _, _ in play_on(env)] == env.possible_agents


def test_seeding():
    fresh = play_on(started(0))
    env, other = started(7), started(0)
    play_on(env)
    env.reset(seed=7, options={"decks": [Rules().deck]})
    random.seed(1), np.random.seed(1)  # noqa: NPY002
    env.reset(seed=0)
    assert play_on(env) == fresh
    env.reset(), other.reset()
    assert play_on(env) == play_on(other) != fresh
    assert started(5).game.decks == Game(seed=5).decks != started(None).game.decks


def test_a_refused_reset_changes_nothing():
    env, twin = started(), started()
    with pytest.raises(ValueError, match="deck"):
        env.reset(seed=9, options={"decks": [["1"]]})
    env.reset(), twin.reset()
    assert play_on(env) == play_on(twin)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_mid_game_goes_on_identically_and_independently(duplicate):
    env = started(reward="margin")
    for _ in range(5):
        env.step(env.game.legal_actions()[1])
    twin = duplicate(env)
    assert play_on(twin) == play_on(env)
    env.reset(), twin.reset()
    assert play_on(twin) == play_on(env)


def test_text_needs_no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env = started(render_mode="ansi")
    assert env.render() == env.game.render(0)
    assert env.render().isascii()


def test_calls_before_reset_and_bad_arguments():
    env = donburiko_v0.env()
    for call in (lambda: env.step(0), lambda: env.observe("player_0"), env.last, env.agent_iter, env.state):
        with pytest.raises(RuntimeError, match="reset"):
            call()
    for name in ("rules", "reward", "on_illegal", "render_mode", "num_players"):
        with pytest.raises(ValueError, match="nonsense"):
            donburiko_v0.env(**{name: "nonsense"})
    with pytest.raises(ValueError, match="unknown agent 'player_4'"):
        started().observe("player_4")


def test_the_action_space_draws_each_legal_action_alike():
    space, mask = donburiko_v0.env().action_space("player_0"), np.zeros(79, np.int8)
    mask[[0, 40, 78]] = 1
    space.seed(0)
    counts = np.bincount([space.sample(mask) for _ in range(3000)])
    assert np.flatnonzero(counts).tolist() == [0, 40, 78]
    assert counts[[0, 40, 78]].min() > 900


def test_pettingzoos_turn_based_wrapper_plays_a_game():
    env = turn_based_aec_to_parallel(donburiko_v0.env(num_players=2))
    observations, infos = env.reset(seed=0)
    while env.agents:
        mover = env.aec_env.agent_selection
        observations, rewards, *_, infos = env.step({mover: observations[mover]["action_mask"].argmax()})
        if any(rewards.values()):
            break
    assert sorted(rewards.values()) == [-1, 1]
    assert set(infos) == {"player_0", "player_1"}
