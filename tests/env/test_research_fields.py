"""`hide_cost`, `show_reward` and `target`. The lock-step, secrets and bounds tests draw them too."""

import dataclasses
import pickle

import numpy as np
import pytest

from donburiko_env import BatchEnv, Game, GameRecord, IllegalActionError, Rules, decode, donburiko_v0, fields
from donburiko_env.render.frames import frames, story
from donburiko_env.render.words import history_in_words, rules_in_words
from tests.helpers import played, positions, random_rules

USUAL = {"hide_cost": 1, "show_reward": 1, "target": 6}
DEAR = Rules.preset("mini", hide_cost=3, show_reward=2, target=9)
FREE = Rules.preset("mini", hide_cost=0, show_reward=0, start_points=0)


@pytest.mark.parametrize(
    ("rules", "moves", "points"),
    [
        (DEAR, ["down 5 a", "take a"], [1, 4 + 3 + 9]),
        (DEAR, ["up 2 a", "take a"], [4 + 2, 4 + 6]),
        (DEAR, ["up 5 a", "up 3 a", "take a"], [4 + 2 - 3, 4 + 2]),
        (dataclasses.replace(DEAR, total_points=9), ["up 2 a"], [5, 4]),
        (FREE, ["down 2 a", "up L b", "take a"], [6, 0]),
    ],
)
def test_worked_examples(rules, moves, points):
    assert played(rules, "4 1 5 2 3 L", *moves).points == points


def test_only_the_target_ends_the_round():
    assert played(DEAR, "4 1 5 2 3 L", "up 5 a", "take a").is_over
    assert not played(DEAR, "4 1 5 2 3 L", "up 2 a", "take a").is_over


def test_hiding_needs_its_whole_cost():
    with pytest.raises(IllegalActionError, match="takes 3 points to put on the card, and they have 1"):
        played(DEAR, "4 1 5 2 3 L", "down 5 a", "up 3 b", "down 2 b")


def test_the_defaults_are_left_out_of_files_but_not_out_of_differences():
    assert not Rules(**USUAL).to_dict().keys() & USUAL.keys()
    assert Rules(target=9).to_dict() == Rules().to_dict() | {"target": 9}
    assert Rules().differences(Rules(target=9)) == "target 6, not 9"
    assert Rules(hide_cost=0).differences(Rules()) == "hide_cost 0, not 1"


def test_games_pickled_without_the_fields_have_the_defaults():
    rules = Rules.preset("duel")
    for name in USUAL:
        del vars(rules)[name]
    game, batch = Game(rules, 3), BatchEnv(rules, 1, 3)
    saved = batch.save()
    for states in (game._state, batch._games.states, saved.states):
        for name in USUAL:
            states["rules"][name] = 0
    game, batch, saved = pickle.loads(pickle.dumps((game, batch, saved)))
    assert {game.rules} == {Rules.preset("duel")}
    *_, expected = positions("duel", 3)
    for action in expected.actions:
        game.step(action)
    assert game.points == expected.points
    for _ in range(2):
        for action in expected.actions:
            batch.step([action])
        assert batch.final_points.tolist() == [expected.points]
        batch.restore(saved)


@pytest.mark.parametrize(("cost", "bound"), [(0, 5), (1, 5), (2, 10), (3, 15)])
def test_a_row_of_hidden_cards_is_within_the_spaces(cost, bound):
    env = donburiko_v0.env(rules=Rules(players=2, start_points=15, hide_cost=cost))
    env.reset(seed=0)
    for _ in range(5):
        env.step(next(action for action in env.game.legal_actions() if action % 8 == 1))
    observation, space = env.observe("player_0"), env.observation_space("player_0")
    assert decode(observation).rows[0].stakes == 5 * cost
    assert (observation in space, env.state() in env.state_space) == (True, True)
    assert fields(space["observation"].high)["stakes"].tolist() == [bound] * 4
    assert fields(env.state_space.high)["stakes"].tolist() == [bound] * 4
    assert np.array_equal(Game.sample(env.rules, observation).observation(0), observation["observation"])
    with pytest.raises(ValueError, match="can't arise"):
        Game.sample(dataclasses.replace(env.rules, hide_cost=(cost + 1) % 4), observation)


def test_random_rules_draw_every_value():
    drawn = [random_rules(seed) for seed in range(40)]
    assert [len({getattr(rules, name) for rules in drawn}) for name in USUAL] == [4, 4, 7]


def test_the_rules_in_words():
    dear, free = rules_in_words(DEAR), rules_in_words(FREE)
    for part in ("gain 2 points from the bank", "put 3 of your points", "from 1 to 9", "exactly 9", "above 9"):
        assert part in dear
    assert "It gains you nothing" in free
    assert "It costs you nothing" in free


def test_a_game_in_words():
    game = played(DEAR, "4 1 5 2 3 L", "down 5 a", "take a")
    assert "face down on row a, with 3 points on it." in history_in_words(game.history(1), 1)
    assert "totalled 9 and gained 9 points. Donburiko!" in history_in_words(game.history(1), 1)
    six = GameRecord.from_game(played(DEAR, "4 1 5 2 3 L", "up 2 a", "take a"))
    assert "Donburiko" not in story(six) + list(frames(six))[-1].caption
    over = GameRecord.from_game(played(DEAR, "4 1 5 2 3 L", "up 5 a", "up 3 a", "take a"))
    assert "That is 3 over 9, so player 0 paid 3 points." in list(frames(over))[3].caption
    assert history_in_words(played(FREE, "4 1 5 2", "down 5 a").history(1)).endswith("face down on row a.")


def test_a_picture_shows_the_target_and_each_point_on_a_card():
    def parts(**changes):
        image = np.array(played(Rules.preset("mini", **changes), "4 1 5 2", "down 5 a").picture())
        return image[:56].tobytes(), image[56:150, :300].tobytes()  # the heading, and the cards of row a

    assert parts(target=9)[0] != parts()[0]
    assert len({parts(hide_cost=cost)[1] for cost in range(4)}) == 4
