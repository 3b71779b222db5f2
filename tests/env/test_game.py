import copy
import pickle
from collections import Counter

import numpy as np
import pytest

from donburiko_env import Game, IllegalActionError, Rules, action_number, action_text, decode, fields
from donburiko_env.history import Deal, End, Play, Showdown, Take
from tests.helpers import PRESETS, finished, played, positions, random_rules

TABLE = Rules(players=2, rows=3, hand_size=3, row_limit=2, start_points=1)
DECK = "4 1 3 1/5 2 2 5 L L"


def test_every_action_has_one_text():
    assert [action_number(action_text(number)) for number in range(79)] == list(range(79))
    assert [action_number(text) for text in ("up 3 b", "DOWN \u22122  a", "take c", "fives 1")] == [18, 57, 74, 77]


@pytest.mark.parametrize(
    ("before", "action", "rule"),
    [
        ([], "up 5 a", "no 5 in their hand"),
        ([], "up 2 d", "no row d"),
        ([], "take a", "at least 2 cards"),
        ([], "fives 0", "only after taking a row with wild acorns"),
        (["up 2 b"], "up 5 b", "row b is full"),
        (["up 2 b", "take b"], "up 2 b", "row b has been taken"),
        (["down 2 b", "up 5 c"], "down 2 a", "they have none"),
        (["up 1/5 b", "take b"], "up 5 a", "must first choose"),
        (["up 1/5 b", "take b"], "fives 2", "only 1 wild acorn"),
        *[([], action, "out of range") for action in (-1, -2, 79, 10**30, np.int8(-2))],
        *[([], action, "not an action") for action in (8.5, 8.0, True, [8], np.array([8, 9]), "", "8", b"8")],
        ([], "upp 2 a", "did you mean 'up 2 a'"),
        ([], None, "missing"),
    ],
)
def test_an_illegal_action_names_the_rule_and_the_legal_moves_and_changes_nothing(before, action, rule):
    game = played(TABLE, DECK, *before)
    saved = pickle.dumps(game)
    with pytest.raises(IllegalActionError, match=rule) as error:
        game.step(action)
    assert all(action_text(legal) in str(error.value) for legal in game.legal_actions())
    assert pickle.dumps(game) == saved


def test_nothing_moves_after_the_end():
    game = finished("micro", 0)
    assert game.legal_actions() == []
    for move in (lambda: game.step(72), game.forfeit):
        with pytest.raises(IllegalActionError, match="over"):
            move()


@pytest.mark.parametrize(
    "duplicate", [Game.clone, copy.copy, copy.deepcopy, lambda game: pickle.loads(pickle.dumps(game))]
)
def test_a_copy_goes_on_identically_and_independently(duplicate):
    game, moves = Game("standard", 3), finished("standard", 3).actions
    for move in moves[:5]:
        game.step(move)
    twin, state = duplicate(game), game.state()
    for move in moves[5:]:
        twin.step(move)
    assert np.array_equal(game.state(), state)
    assert game.actions == moves[:5]
    assert twin.history(1) == finished("standard", 3).history(1)


def test_given_decks_come_first_and_the_seed_shuffles_the_rest():
    seeded = finished("duel", 4).decks
    *_, game = positions("duel", 4, decks=[Rules.preset("duel").deck])
    assert game.decks[:2] == [list(Rules.preset("duel").deck), seeded[1]]


def test_history_tells_a_seat_what_it_saw_when_it_saw_it():
    game = played(Rules(players=2, rows=2, hand_size=1, rounds=1), "1 3 1/5 2", "down 1/5 a", "take a", "fives 1")
    assert game.history(1) == [
        Deal(1, 0, ("1", "3"), ("2",), (4, 4), 42),
        Play(0, "a", True, None, -1),
        Take(1, "a", ("1", "1/5"), 1),
        Showdown(1, "a", 1, 6, 6),
        End((3, 11), 36, (1,)),
    ]
    assert game.history(0)[1] == Play(0, "a", True, "1/5", -1)


@pytest.mark.parametrize("seed", range(12))
def test_history_only_grows_and_accounts_for_every_point(seed):
    rules, earlier = random_rules(seed), []
    for game in positions(rules, seed):
        events = game.history(1)
        assert events[: len(earlier)] == earlier
        earlier = events
    for player, points in enumerate(game.points):
        own = [event for event in events if getattr(event, "player", None) == player]
        assert rules.start_points + sum(getattr(e, "change", 0) + getattr(e, "stakes", 0) for e in own) == points


@pytest.mark.parametrize("rules", [*PRESETS, *map(random_rules, range(25))])
def test_a_sampled_world_fits_the_observation_in_every_phase(rules):
    for step, game in enumerate(positions(rules, 1)):
        for seat in range(rules.players):
            world = Game.sample(rules, game.observation(seat), seed=step)
            assert np.array_equal(world.observation(seat), game.observation(seat))
            assert (world.points, world.current_player, world.winners) == (
                game.points,
                game.current_player,
                game.winners,
            )
            assert world.history(seat) == game.history(seat)[-len(world.history(seat)) :]


def test_sampled_worlds_are_uniform():
    observation = played(Rules.preset("mini"), "1 2 3 4 5 L", "down 3 a").observation(1)
    states = (fields(Game.sample("mini", observation, seed).state()) for seed in range(1800))
    worlds = Counter((state["true_cards"][0, 1], state["hands"][0].argmax()) for state in states)
    assert len(worlds) == 6
    assert all(240 < count < 360 for count in worlds.values())


def test_a_forfeited_game_can_be_sampled():
    game = played(TABLE, DECK, "up 1/5 b", "take b")
    game.forfeit()
    assert Game.sample(TABLE, game.observation(0)).winners == game.winners == [0]


def test_a_changed_observation_is_refused_or_is_another_real_one():
    draw, refused = np.random.default_rng(0), 0
    real = [game.observation(1) for seed in range(8) for game in positions("standard", seed)]
    for _ in range(6000):
        observation = real[draw.integers(len(real))].copy()
        observation[draw.integers(75, size=2)] = draw.choice([-128, -1, 0, 1, 2, 3, 5, 9, 11, 127], 2)
        try:
            world = Game.sample("standard", observation)
        except ValueError as error:
            refused += "can't arise under these rules" in str(error)
        else:
            assert np.array_equal(world.observation(observation[0]), observation)
    assert refused > 5000


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (np.zeros(74), "shape"),
        (np.full(75, 0.5), "whole numbers"),
        (np.full(75, 300), "whole"),
        (np.zeros(75), "range"),
    ],
)
def test_bad_observations(observation, cause):
    for read in (decode, lambda observation: Game.sample("duel", observation)):
        with pytest.raises(ValueError, match=cause):
            read(observation)


@pytest.mark.parametrize("seat", [-1, 2, 0.0, None, "player_0"])
def test_bad_seats(seat):
    for look in (Game("duel").observation, Game("duel").history, Game("duel").state):
        with pytest.raises(ValueError, match="player must be a whole number from 0 to 1"):
            look(seat)


def test_seeds():
    assert len({tuple(Game(seed=seed).decks[0]) for seed in (0, 1, 2**63, 2**64, 2**127, None)}) == 6
    with pytest.raises(ValueError, match="seed"):
        Game(seed=-1)


def test_text_shows_one_seats_view_or_the_public_one():
    game = played(Rules.preset("mini"), "1 2 3 4 5 L", "down 3 a")
    assert game.render(0).splitlines() == [
        "Round 1, bank 42: player_1 to move",
        "  a: 1 [3 by 0]  (1 point on it)",
        "  b: 2",
        "  player_0: 3 points, hand: 4",
        "  player_1: 4 points",
    ]
    assert str(game) == str(played(Rules.preset("mini"), "1 2 5 L 3 4", "down L a"))
