import numpy as np
import pytest

from donburiko_agents.search.ismcts import Search
from donburiko_env import Game, Rules, fields
from donburiko_env.core.observation import FULL_STATE_SIZE, observe_everything
from donburiko_env.core.state import copy_states, new_states
from donburiko_env.core.worlds import WORLD, fit, redraw
from donburiko_env.jit.compiler import entry_point
from donburiko_experiments import tournament
from tests.helpers import TABLES, infostates, positions


def test_a_redrawn_world_fits_the_observation_and_keeps_the_cards():
    @entry_point
    def look(states, observation, worlds, key, seat, row):
        if key:
            redraw(states[0], observation[0], np.uint64(key), worlds[0])
        else:
            fit(states[0], observation, np.uint64(0), worlds[0])
        observe_everything(states[0], seat, row)

    rules, moved = Rules(players=3), 0
    for game in positions(rules, 2):
        observation, root, worlds = game.observation(1), new_states(rules), np.zeros(1, WORLD)
        before, after = np.empty((2, FULL_STATE_SIZE), np.int8)
        look(root, observation, worlds, 0, 1, before)
        for seat in (0, 2, 1):
            look(copy_states(root), observation, worlds, 7, seat, after)
            assert np.array_equal(Game.sample(rules, after[:75]).observation(seat), after[:75])
        assert np.array_equal(after[:75], observation)
        assert np.array_equal(fields(after)["hands"].sum(axis=1), fields(before)["hands"].sum(axis=1))
        moved += not np.array_equal(before, after)
    assert moved > 10


def test_the_policy_follows_from_the_seed_on_any_number_of_threads():
    given = infostates("duel", 16, 4)
    one, three, other = (Search("duel", seed, 50, threads).policy(*given) for seed, threads in ((0, 1), (0, 3), (1, 1)))
    assert np.array_equal(one, three)
    assert not np.array_equal(one, other)


def test_a_narrowed_mask_bars_actions():
    observations, masks = infostates("duel", 16, 4)
    masks[:, 1:72:2] = 0
    assert not Search("duel", 0, 50).policy(observations, masks)[:, 1:72:2].any()


def test_more_simulations_play_better():
    assert (
        tournament(["search:200", "search:20"], TABLES[0], 400).to_dict()["agents"]["search:200"]["interval"][0] > 0.5
    )


@pytest.mark.slow
@pytest.mark.parametrize("rules", TABLES)
def test_search_beats_the_planners(rules):
    result = tournament(["search:2000", "honest", "bluffer"], rules, 240, versus=True).to_dict()
    assert all(cell["interval"][0] > 1 / rules.players for cell in result["head_to_head"]["search:2000"].values())
