import importlib
import pickle
import random

import numpy as np
import pytest

from donburiko_agents import exploitability, load
from donburiko_env import Rules
from donburiko_experiments import tournament
from tests.helpers import PRESETS, finished, infostates, random_rules, some_network

pytestmark = pytest.mark.slow
TINY = Rules.preset("micro", deck="1 2 4 5 -2")


@pytest.fixture(scope="module")
def spiel():
    return importlib.import_module("donburiko_agents.open_spiel")


def algorithm(name):
    return importlib.import_module(f"open_spiel.python.algorithms.{name}")


@pytest.mark.parametrize("rules", PRESETS)
def test_openspiels_own_simulation_test(spiel, rules):
    import pyspiel

    for reward in ("win", "margin"):
        pyspiel.random_sim_test(spiel.load_game(rules, reward), num_sims=2, serialize=True, verbose=False)


def test_it_loads_by_name_and_pickles(spiel):
    import pyspiel

    game = pyspiel.load_game("donburiko(rules=duel,goal=9)")
    assert game.rules == pickle.loads(pickle.dumps(game)).rules == Rules.preset("duel", goal=9)
    game = pyspiel.load_game("donburiko(rules=duel,hide_cost=0,target=9)")
    assert game.rules == pickle.loads(pickle.dumps(game)).rules == Rules.preset("duel", hide_cost=0, target=9)


@pytest.mark.parametrize(
    ("agent", "rules", "tolerance"),
    [("nash", "micro", 1e-9), ("bluffer", TINY, 1e-9), (some_network(TINY), TINY, 1e-5)],
)
def test_openspiels_nash_conv_agrees(spiel, agent, rules, tolerance):
    game = spiel.load_game(rules, "margin")
    theirs = algorithm("exploitability").nash_conv(game, spiel.to_open_spiel(agent, game))
    assert theirs == pytest.approx(exploitability(agent, rules).nash_conv, abs=tolerance)


@pytest.mark.parametrize("rules", [*PRESETS[:4], *map(random_rules, range(4))])
def test_states_follow_the_game_and_resampling_changes_only_secrets(spiel, rules):
    played, game, draw, changed = finished(rules, 1), spiel.load_game(rules, "margin"), random.Random(0), 0
    whole = game.state_of(played.decks, played.actions)
    assert whole.returns()[0] == pytest.approx(played.points[0] - np.mean(played.points[1:]))
    assert whole.observation_tensor(1) == played.observation(1).tolist()
    state = game.new_initial_state()
    for action in whole.history()[:90]:
        state.apply_action(action)
        seat = draw.randrange(rules.players)
        other = state.resample_from_infostate(seat, draw.random)
        assert other.information_state_string(seat) == state.information_state_string(seat)
        assert other.information_state_tensor(seat) == state.information_state_tensor(seat)
        assert (other.current_player(), len(other.history())) == (state.current_player(), len(state.history()))
        changed += other.history() != state.history()
    assert changed


def test_a_policy_trained_by_openspiel_comes_back_with_the_same_exploitability(spiel):
    game = spiel.load_game(TINY, "margin")
    solver = algorithm("cfr").CFRPlusSolver(game)
    for _ in range(5):
        solver.evaluate_and_update_policy()
    agent = spiel.from_open_spiel(solver.average_policy(), game)
    result = exploitability(agent, TINY)
    assert len(solver.average_policy().state_lookup) == result.infosets
    assert result.nash_conv == pytest.approx(
        algorithm("exploitability").nash_conv(game, solver.average_policy()), abs=1e-9
    )
    assert tournament({"cfr": agent, "random": "random"}, TINY, 1000).to_dict()["agents"]["cfr"]["interval"][0] > 0.5


def test_policies_survive_the_round_trip(spiel):
    game, given = spiel.load_game("mini"), infostates("mini", 8)
    back = spiel.from_open_spiel(spiel.to_open_spiel("bluffer", game), game)
    assert back.policy(*given) == pytest.approx(load("bluffer", "mini").policy(*given))
    game = spiel.load_game("duel")
    back = spiel.from_open_spiel(spiel.to_open_spiel("honest", game), game)
    assert tournament({"back": back, "random": "random"}, "duel", 40).to_dict()["agents"]["back"]["win_share"] > 0.9


def test_openspiels_search_enters_a_tournament(spiel):
    game, draw = spiel.load_game("micro", "margin"), np.random.RandomState(0)
    bot = algorithm("ismcts").ISMCTSBot(
        game, algorithm("mcts").RandomRolloutEvaluator(1, draw), 8, 40, random_state=draw
    )
    bot.set_resampler(lambda state, player: state.resample_from_infostate(player, draw.random))
    result = tournament({"ismcts": spiel.from_open_spiel(bot, game), "random": "random"}, "micro", 80)
    assert result.to_dict()["agents"]["ismcts"]["margin_interval"][0] > 0
