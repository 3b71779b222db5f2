import numpy as np
import pytest

pytest.importorskip("sb3_contrib", reason="needs the [train] extra")

import torch

from donburiko_agents import load, play_games, train
from donburiko_agents.training.common import self_play
from donburiko_env import Rules
from donburiko_env.actions import FACE_DOWN
from donburiko_env.core.observation import fields
from tests.agents.training.making import make_learner
from tests.helpers import infostates

RULES = Rules.preset("micro")


def learner(**settings):
    return make_learner(RULES, method="nfsp", width=16, **settings)


def test_the_targets_of_q_learning_are_those_worked_out_by_hand():
    dqn, (observations, masks) = learner().response, infostates(RULES, 3, 1)
    dqn.layers["score"].weight.data.zero_()
    dqn.layers["score"].bias.data = torch.tensor([-0.5, 2.0])  # of any card face up, and face down
    masks[1, FACE_DOWN] = 0
    following = {"next_observations": observations, "next_masks": masks.astype(bool)}
    drawn = following | {"rewards": np.array([1.0, 1.0, -3.0]), "discounts": np.array([1.0, 0.5, 0.0])}
    assert dqn.targets(drawn).tolist() == [1 + 2, 1 - 0.25, -3]


def test_shaping_adds_nothing_to_a_games_return_and_only_a_new_round_is_discounted():
    rules, random = Rules.preset("duel"), np.random.default_rng(0)
    dqn = make_learner(rules, method="nfsp", width=16, discount=0.5).response
    played = self_play(rules, [load("honest", rules).probabilities], 20, random)
    dqn.remember(played, np.arange(count := len(played.games)), random)
    rewards, discounts = (dqn.replay.arrays[name][:count] for name in ("rewards", "discounts"))
    assert (rewards[discounts > 0] != 0).any()
    seen, is_first = fields(played.observations), played.seats == 0  # the first seat begins level with the other
    assert np.bincount(played.games[is_first], rewards[is_first]) == pytest.approx(played.returns[:, 0])
    rounds = [len(set(seen["round"][is_first & (played.games == game)])) for game in range(20)]
    assert np.count_nonzero(discounts[is_first] == 0.5) == sum(rounds) - 20


@pytest.mark.slow
def test_it_learns_to_end_its_games():
    agent = train("duel", 400_000, method="nfsp", threads=1).agent
    assert play_games([agent, agent], "duel", 200).moves / 200 < 150  # over 500 when they run to the limit of rounds


def test_the_average_policy_is_the_weighted_mean_of_what_it_was_shown():
    average, (observations, masks) = learner(batch_size=256, batches=1).average, infostates(RULES, 1, 1)
    legal, random = np.flatnonzero(masks[0]), np.random.default_rng(0)
    for action, weight in ((legal[0], 1), (legal[1], 2), (legal[1], 1)):
        average.remember(observations, masks, np.eye(79)[[action]], random, weight)
    for step in range(120):
        average.learn(random, step / 120)
    assert average.network().policy(observations, masks)[0, legal] == pytest.approx([0.25, 0.75, 0, 0], abs=0.03)


def test_q_learning_gets_every_decision_and_the_reservoir_only_the_best_responses():
    nfsp = learner(anticipatory=0.3, exploration=1.0, learning_rate=0.0)
    nfsp.games = 2000
    nfsp.update()
    replay, held = nfsp.response.replay, len(nfsp.average.reservoir)
    assert held / len(replay) == pytest.approx(0.3, abs=0.03)
    observations, masks, targets = (
        nfsp.average.reservoir.arrays[name][:held] for name in ("observations", "masks", "targets")
    )
    assert targets == pytest.approx(nfsp.response.network().sharpened().policy(observations, masks), abs=1e-3)
