import jax
import numpy as np
import pytest

import donburiko_agents
from donburiko_agents.jax import featurize
from donburiko_env import BatchEnv, Game
from tests.helpers import PRESETS, positions, random_rules

pytestmark = pytest.mark.slow


def test_the_features_are_those_of_numpy_for_every_seat_and_phase():
    for rules in [*PRESETS, *map(random_rules, range(20))]:
        seen = np.array([[game.observation(seat) for seat in range(rules.players)] for game in positions(rules, 0)])
        np.testing.assert_array_equal(featurize(seen, rules), donburiko_agents.featurize(seen, rules), strict=True)


def test_they_work_for_one_observation_for_floats_and_under_nested_vmap():
    seen = BatchEnv("duel", 6).observations.reshape(2, 3, 75)
    expected = donburiko_agents.featurize(seen, "duel")
    assert (jax.jit(jax.vmap(jax.vmap(lambda one: featurize(one, "duel"))))(seen) == expected).all()
    assert (featurize(seen[0, 0], "duel") == expected[0, 0]).all()
    assert (featurize(seen.astype(np.float32), "duel") == expected).all()


def test_just_the_observations_that_numpy_refuses_give_nan():
    draw = np.random.default_rng(0)
    seen = np.repeat([game.observation(0) for game in positions("duel", 0)], 30, axis=0)
    seen[np.arange(len(seen)), draw.integers(75, size=len(seen))] = draw.integers(-1, 10, len(seen))
    seen = np.concatenate([seen, draw.integers(-128, 128, (100, 75), np.int8)])
    features = np.array(featurize(seen, "duel"))
    refused = np.isnan(features).all(axis=1)
    assert (features[~refused] == donburiko_agents.featurize(seen[~refused], "duel")).all()
    assert (~refused).sum() > 20
    for observation in seen[refused]:
        with pytest.raises(ValueError, match="can't arise"):
            donburiko_agents.featurize(observation, "duel")


@pytest.mark.parametrize("error", [256, 0.5, np.nan])
def test_a_value_is_never_rounded_or_wrapped_into_an_observation(error):
    assert np.isnan(featurize(Game("duel").observation(0).astype(type(error)) + error, "duel")).all()


def test_a_wrong_shape_is_explained():
    with pytest.raises(ValueError, match="ends in 75"):
        featurize(np.zeros((2, 74), np.int8), "duel")
