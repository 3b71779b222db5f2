import numpy as np
import pytest

from donburiko_agents import collect_trajectories, load
from donburiko_agents.search.opponent_model import Moves, first_guess, fit_model, gradients, log_likelihood
from donburiko_env import Rules


def moves_of(agent, rules, games, seed):
    played = collect_trajectories([agent] * rules.players, rules, games, seed)
    return Moves(played.observations, played.masks, played.actions)


def test_the_gradients_are_those_of_the_network_that_plays():
    rules = Rules(players=3)
    network = first_guess(rules)
    moves = moves_of("champion:2", rules, 4, 0)
    found = gradients(network.weights, network.describe(rules, moves.observations), moves.masks, moves.actions)
    assert found.keys() == network.weights.keys()
    for name, slope in found.items():
        length = np.linalg.norm(slope)
        step = 2e-3 * slope / length
        up, down = (type(network)(network.weights | {name: network.weights[name] + by}, rules) for by in (step, -step))
        measured = (log_likelihood(down, moves) - log_likelihood(up, moves)) / 4e-3
        assert measured == pytest.approx(length, rel=0.1, abs=1e-3), name


def test_a_model_learns_an_agent_that_is_unlike_its_start():
    rules = Rules.preset("duel")
    start = first_guess(rules)
    before = start.sha256
    model = fit_model(start, moves_of("greedy", rules, 300, 0), seed=0)
    fresh = moves_of("greedy", rules, 50, 1)
    own = load("greedy", rules).policy(fresh.observations, fresh.masks)[np.arange(len(fresh.actions)), fresh.actions]
    before_fitting, after = (np.log(own).mean() - log_likelihood(network, fresh) for network in (start, model))
    assert 0 < after < before_fitting / 5  # estimates of the divergence from the true policy
    assert start.sha256 == before
