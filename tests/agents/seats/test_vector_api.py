"""Features, seeds, masks and threads in the Gymnasium environments."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from donburiko_agents import SeatEnv, SeatVectorEnv
from donburiko_agents.networks.features import featurize


@pytest.mark.parametrize(("kind", "settings"), [(SeatEnv, {}), (SeatVectorEnv, {"num_envs": 3})])
def test_features_are_those_of_the_compact_observations(kind, settings):
    compact, env = (kind("duel", observation=form, **settings) for form in ("compact", "features"))
    seen, features = compact.reset(seed=0)[0], env.reset(seed=0)[0]
    for _ in range(4):
        assert features.dtype == np.float32
        assert features in env.observation_space
        assert np.array_equal(features, featurize(seen, "duel"))
        action = env.action_masks().argmax(axis=-1)
        seen, features = compact.step(action)[0], env.step(action)[0]


def test_each_game_of_a_list_of_seeds_starts_as_a_single_env_would():
    env = SeatVectorEnv("standard", ["random"], 3)
    alone = [SeatEnv("standard", ["random"]).reset(seed=seed)[0] for seed in (1, 2, 3)]
    assert np.array_equal(env.reset(seed=[1, 2, 3])[0], alone)
    assert np.array_equal(env.reset(seed=[None, 3, None])[0][1], alone[2])
    with pytest.raises(ValueError, match="one for each of the 3 games, not 2"):
        env.reset(seed=[1, 2])


@pytest.mark.parametrize("seed", [None, 7, [4, 5, 6]])
def test_a_reset_mask_leaves_the_other_games_alone(seed):
    env, chosen = SeatVectorEnv("duel", num_envs=3), np.array([True, False, True])
    env.reset(seed=0)
    before = env.step(env.action_masks().argmax(axis=1))[0]
    after = env.reset(seed=seed, options={"reset_mask": chosen})[0]
    assert np.array_equal((before != after).any(axis=1), chosen)


@pytest.mark.parametrize("chosen", [[True], [1, 0, 1], [False] * 3])
def test_a_bad_reset_mask_is_refused(chosen):
    with pytest.raises(ValueError, match="reset_mask must be 3 booleans"):
        SeatVectorEnv("duel", num_envs=3).reset(options={"reset_mask": np.array(chosen)})


def test_the_final_info_has_the_keys_of_any_other():
    env, info = SeatVectorEnv("micro", num_envs=8, autoreset_mode="SameStep"), {}
    usual = env.reset(seed=0)[1]
    while "final_info" not in info:
        _, _, ended, _, info = env.step(env.action_masks().argmax(axis=1))
    assert info["final_info"].keys() == usual.keys()
    assert np.array_equal(info["final_info"]["_action_mask"], ended)
    assert info["final_info"]["action_mask"].shape == (8, 79)


def test_a_space_samples_from_boolean_masks():
    one, many = SeatEnv("duel", on_illegal="forfeit"), SeatVectorEnv("duel", num_envs=3, on_illegal="forfeit")
    one.reset(seed=0)
    many.reset(seed=0)
    mask, masks = one.action_masks(), many.action_masks()
    assert mask.dtype == masks.dtype == bool
    assert all(mask[one.action_space.sample(mask)] for _ in range(20))
    for given in (masks, tuple(masks)) * 10:
        assert masks[range(3), many.action_space.sample(given)].all()


def test_steps_from_two_threads_take_turns():
    shared, alone = (SeatVectorEnv("duel", num_envs=512, on_illegal="forfeit") for _ in range(2))
    shared.reset(seed=0)
    alone.reset(seed=0)
    actions = alone.action_masks().argmax(axis=1)
    with ThreadPoolExecutor(2) as pool:
        seen = sorted(pool.map(lambda _: shared.step(actions)[0].tobytes(), range(50)))
    assert seen == sorted(alone.step(actions)[0].tobytes() for _ in range(50))
