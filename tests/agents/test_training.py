import subprocess
import sys

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from donburiko_agents import SeatEnv, load
from donburiko_agents.training import SeatVecEnv, train
from donburiko_env import IllegalActionError, Rules, fields
from donburiko_experiments import tournament
from tests.agents.test_seats import ABRUPT, result
from tests.helpers import TABLES, situations


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train("duel", ["greedy"], steps=160_000, out=tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("rules", TABLES)
def test_sb3s_checker(rules):
    check_env(SeatEnv(rules, on_illegal="forfeit"))


@pytest.mark.parametrize("rules", [Rules(players=3), ABRUPT])
def test_the_vector_env_keeps_episodes_apart_and_never_gives_an_empty_mask(rules):
    env, draw = SeatVecEnv(rules, ["random", "honest"], 32, reward="margin"), np.random.default_rng(0)
    observations, returns, ended = env.reset(), np.zeros(32), 0
    for _ in range(40):
        masks, kept, before = get_action_masks(env), observations, observations.copy()
        assert masks.any(axis=1).all()
        observations, rewards, dones, infos = env.step((draw.random(masks.shape) * masks).argmax(axis=1))
        assert np.array_equal(kept, before)
        returns += rewards
        assert [bool(info) for info in infos] == dones.tolist()
        for game in np.flatnonzero(dones):
            assert returns[game] == infos[game]["episode"]["r"] == result(infos[game]["terminal_observation"], "margin")
            assert fields(observations[game])["phase"] < 2 == fields(infos[game]["terminal_observation"])["phase"]
            returns[game], ended = 0, ended + 1
    assert ended > 32


def test_the_vector_env_refuses_a_pass_and_repeats_with_a_seed():
    env = SeatVecEnv("duel", num_envs=3)
    env.seed(5)
    first = env.reset()
    with pytest.raises(IllegalActionError, match="game 1: -1 is out of range"):
        env.step(np.where([False, True, False], -1, env.action_masks().argmax(axis=1)))
    assert not np.array_equal(env.reset(), first)
    env.seed(5)
    assert np.array_equal(env.reset(), first)


def test_masks_work_in_spawned_processes():
    env = SubprocVecEnv([lambda: SeatEnv("duel")], start_method="spawn")
    env.seed(3)
    env.reset()
    here = SeatEnv("duel")
    here.reset(seed=3)
    assert np.array_equal(get_action_masks(env)[0], here.action_masks())
    env.close()


def test_training_learns_to_beat_greedy(trained):
    assert (
        tournament({"ours": trained.path, "greedy": "greedy"}, "duel").to_dict()["agents"]["ours"]["interval"][0] > 0.7
    )
    assert (
        evaluate_policy(trained.model, SeatVecEnv("duel", ["greedy"], 50), 200, deterministic=False, warn=False)[0]
        > 0.3
    )


def test_the_saved_weights_play_like_the_model_and_need_no_torch(trained):
    given = situations("duel")
    assert load(trained.path, "duel").policy(*given) == pytest.approx(
        load(trained.model, "duel").policy(*given), abs=1e-5
    )
    code = (
        "import sys; sys.modules['torch'] = None; from donburiko_agents import play_games; "
        "print(play_games([sys.argv[1], 'random'], 'duel', 200).shares[:, 0].mean())"
    )
    assert float(subprocess.check_output([sys.executable, "-c", code, trained.path])) > 0.8


def test_a_seed_repeats():
    first, again, other = (train("micro", ["random"], 1, seed).agent.sha256 for seed in (1, 1, 2))
    assert first == again != other


def test_training_overwrites_nothing(trained):
    before = trained.path.read_bytes()
    with pytest.raises(ValueError, match="already exists"):
        train("duel", steps=1, out=trained.path.parent)
    assert trained.path.read_bytes() == before


def test_a_live_model_enters_a_tournament_and_is_cited_by_its_weights():
    model = MaskablePPO("MlpPolicy", SeatEnv("micro"), seed=0)
    here, there = (tournament({"model": model, "random": "random"}, "micro", 200, workers=n).to_dict() for n in (1, 2))
    assert here == there
    assert len(here["agents"]["model"]["sha256"]) == 64
