"""A price of hiding for each seat."""

import dataclasses
import json
import pickle
import random

import numpy as np
import pytest

from donburiko_env import Game, GameRecord, IllegalActionError, Rules, donburiko_v0
from donburiko_env.core.state import STATE
from donburiko_env.render.words import rules_in_words, rules_name
from donburiko_env.settings import named_rules
from tests.env.core.test_engine import lock_step
from tests.helpers import finished, played, positions, random_rules

UNEQUAL = Rules.preset("mini", hide_cost=[0, 3])


def with_drawn_prices(seed):
    rules = random_rules(seed)
    return dataclasses.replace(rules, hide_cost=random.Random(seed).choices(range(4), k=rules.players))


def test_each_seat_pays_its_own_price():
    assert played(UNEQUAL, "4 1 5 2 3 L", "down 5 a", "down 3 b").points == [4, 1]
    with pytest.raises(IllegalActionError, match="takes 3 points to put on the card, and they have 1"):
        played(UNEQUAL, "4 1 5 2 3 L", "down 5 a", "down 3 b", "down 2 a", "down L b")


def test_random_prices_match_the_reference():
    for seed in range(60):
        lock_step(with_drawn_prices(seed), seed)


def test_every_observation_fits_its_space_and_its_rules():
    for seed in range(12):
        rules = with_drawn_prices(seed)
        space = donburiko_v0.env(rules=rules).observation_space("player_0")["observation"]
        for game in positions(rules, seed):
            observation = game.observation(game.current_player)
            assert observation in space
            assert np.array_equal(Game.sample(rules, observation).observation(game.current_player), observation)


def test_equal_prices_are_one_price():
    assert Rules(players=3, hide_cost=[1, 1, 1]) == Rules(players=3)
    assert Rules(players=2, hide_cost=np.array([2, 2])).hide_cost == 2


@pytest.mark.parametrize("costs", [[], [1], [0, 1, 2], [0, 4], [0, 1.5], [True, 0], "0 3"])
def test_bad_prices_are_refused(costs):
    with pytest.raises(ValueError, match="hide_cost must be"):
        Rules(players=2, hide_cost=costs)


def test_prices_survive_files_and_pickles():
    assert named_rules(json.loads(json.dumps(UNEQUAL.to_dict()))) == UNEQUAL
    record = GameRecord.from_game(finished(UNEQUAL, 1))
    assert GameRecord.from_dict(json.loads(json.dumps(record.to_dict()))) == record
    game = pickle.loads(pickle.dumps(played(UNEQUAL, "4 1 5 2 3 L", "down 5 a")))
    game.step("down 3 b")
    assert game.points == [4, 1]
    assert STATE.itemsize == 272  # as in released pickles


def test_prices_in_words():
    assert "0 for player 0, 3 for player 1" in rules_in_words(UNEQUAL)
    assert rules_name(UNEQUAL) == "mini with hide_cost [0, 3], 2 players"


def test_prices_reach_open_spiel():
    pytest.importorskip("pyspiel")
    from donburiko_env.adapters.open_spiel import load_game

    assert pickle.loads(pickle.dumps(load_game(UNEQUAL))).rules == UNEQUAL
