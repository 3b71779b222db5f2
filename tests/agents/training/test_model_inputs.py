"""A Stable-Baselines3 model plays with the inputs that it learnt from."""

import importlib.util
import io
import random

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.callbacks import CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from donburiko_agents import SeatEnv, load, train
from donburiko_agents.networks.features import featurize
from donburiko_agents.training import SeatVecEnv
from donburiko_agents.training.sb3 import zips
from donburiko_env.actions import FACE_DOWN
from tests.helpers import infostates


def test_the_vector_env_gives_features_to_the_last_observation():
    compact, env = (SeatVecEnv("micro", num_envs=16, observation=form) for form in ("compact", "features"))
    assert np.array_equal(env.reset(), featurize(compact.reset(), "micro"))
    finals = []
    while not finals:
        actions = env.action_masks().argmax(axis=1)
        (features, _, _, infos), (seen, _, dones, expected) = env.step(actions), compact.step(actions)
        assert features.dtype == env.observation_space.dtype == np.float32
        assert np.array_equal(features, featurize(seen, "micro"))
        finals = [(infos[game], expected[game]) for game in np.flatnonzero(dones)]
    for info, plain in finals:
        assert np.array_equal(info["terminal_observation"], featurize(plain["terminal_observation"], "micro"))


@pytest.mark.parametrize(
    "make", [lambda: SeatVecEnv("micro", num_envs=2), lambda: DummyVecEnv([lambda: SeatEnv("micro")])]
)
def test_a_model_learns_from_the_very_values_that_a_normaliser_gave(make):
    given = []
    model = MaskablePPO("MlpPolicy", VecNormalize(make()), n_steps=8, batch_size=8, n_epochs=1, seed=0)
    model.learn(1, lambda here, _: given.append(here["obs_tensor"].numpy().copy()) or True)
    assert np.array_equal(model.rollout_buffer.observations, np.swapaxes(given, 0, 1).reshape(-1, 75))
    assert (np.array(given) % 1).any()


@pytest.mark.filterwarnings("error::UserWarning")
def test_evaluation_under_a_normaliser_gives_the_games_own_returns():
    env = VecNormalize(SeatVecEnv("micro", num_envs=8))
    returns, _ = evaluate_policy(MaskablePPO("MlpPolicy", env, seed=0), env, 40, return_episode_rewards=True)
    assert {-1} <= set(returns) <= {-1, 0, 1}


def test_a_checkpoint_callbacks_zip_finds_its_statistics(tmp_path):
    model = MaskablePPO("MlpPolicy", VecNormalize(SeatVecEnv("micro", num_envs=2)), n_steps=4, batch_size=8, seed=0)
    model.learn(8, CheckpointCallback(4, tmp_path, "my_run", save_vecnormalize=True))
    loaded = zips.unpickle(str(tmp_path / "my_run_8_steps.zip"))
    assert np.array_equal(loaded.get_vec_normalize_env().obs_rms.mean, model.env.obs_rms.mean)


def test_a_module_that_a_zip_names_is_found_where_it_lives_now_and_only_for_that():
    assert all(map(importlib.util.find_spec, zips.RENAMED.values()))
    assert not any(map(importlib.util.find_spec, zips.RENAMED))
    whole_module = b"ccloudpickle.cloudpickle\nsubimport\n(Vdonburiko_agents.inputs\ntR."
    assert zips._Unpickler(io.BytesIO(whole_module)).load().featurize is featurize


def test_the_vector_env_renders_frames_for_a_recorder():
    env = SeatVecEnv("duel", num_envs=2, render_mode="rgb_array")
    env.reset()
    first = env.render()
    env.step(env.action_masks().argmax(axis=1))
    assert (first.dtype, first.shape[2], env.render().shape) == (np.uint8, 3, first.shape)
    assert not np.array_equal(env.render(), first)
    assert env.metadata["render_fps"] > 0


def test_opening_a_zip_leaves_the_global_generators_alone(tmp_path):
    def states():
        numpys = np.random.get_state()  # noqa: NPY002
        return random.getstate(), numpys[1].tobytes(), numpys[2], torch.get_rng_state().tolist()

    MaskablePPO("MlpPolicy", SeatVecEnv("micro", num_envs=1), seed=0).save(tmp_path / "model.zip")
    random.random(), np.random.random(), torch.rand(1)  # noqa: NPY002
    before = states()
    load(f"trusted:{tmp_path / 'model.zip'}", "micro")
    assert states() == before


@pytest.mark.slow
def test_a_model_plays_with_the_statistics_that_it_learnt_from(tmp_path):
    env = VecNormalize(SeatVecEnv("micro", num_envs=8, observation="features"))
    model = MaskablePPO("MlpPolicy", env, n_steps=8, n_epochs=1, seed=0).learn(64)
    seen, masks = infostates("micro")
    with torch.no_grad():
        inputs = torch.as_tensor(env.normalize_obs(featurize(seen, "micro")))
        expected = model.policy.get_distribution(inputs, masks.astype(bool)).distribution.probs.numpy()
    assert np.allclose(load(model, "micro").policy(seen, masks), expected, atol=1e-5)
    model.save(path := tmp_path / "model.zip")
    with pytest.raises(ValueError, match="comes without their statistics"):
        load(f"trusted:{path}", "micro")
    env.save(tmp_path / "model_vecnormalize.pkl")
    assert np.allclose(load(f"trusted:{path}", "micro").policy(seen, masks), expected, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("honest", [False, True])
def test_a_model_hides_cards_only_if_it_did_in_training(tmp_path, honest):
    model = train("micro", 1, method="ppo", rollout=128, batch_size=128, width=16, honest=honest).model
    model.save(path := tmp_path / "model.zip")
    for source in (model, f"trusted:{path}"):
        assert load(source, "micro").policy(*infostates("micro"))[:, FACE_DOWN].any() != honest
