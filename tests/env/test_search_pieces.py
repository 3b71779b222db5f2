"""What a user's own search builds on: public observations, games from chosen scores, and branching a batch."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pytest

from donburiko_env import (
    BatchEnv,
    Game,
    GameRecord,
    action_masks,
    decode,
    fields,
    public_observations,
    read_records,
    records_to_arrays,
)
from donburiko_env.history import Deal
from donburiko_env.render.frames import frames, story
from tests.helpers import random_rules


def positions(game, seed=0):
    draw = random.Random(seed)
    yield game
    while not game.is_over:
        game.step(draw.choice(game.legal_actions()))
        yield game


@pytest.mark.parametrize("seed", range(12))
def test_every_seat_and_every_world_gives_the_public_observation_that_an_onlooker_would_write(seed):
    rules = random_rules(seed)
    for _, game in zip(range(40), positions(Game(rules, seed)), strict=False):
        seen = [game.observation(seat) for seat in range(rules.players)]
        expected = seen[0].copy()
        fields(expected)["hand"][:] = 0
        fields(expected)["cards"][(fields(np.array(seen))["cards"] == 9).any(axis=0)] = 9
        other_world = Game.sample(rules, seen[-1], seed)
        assert (public_observations(rules, [*seen, other_world.observation(0), expected]) == expected).all()
        assert decode(public_observations(rules, seen[-1])).points == tuple(game.points)


def test_an_observation_that_no_game_reaches_has_no_public_state():
    game = Game("duel")
    game.step(game.legal_actions()[1])
    for observation in (game.observation(1), public_observations("duel", game.observation(1))):
        with pytest.raises(ValueError, match="the observation can't arise"):
            public_observations("standard", observation)
        fields(observation)["bank"][...] += 1
        with pytest.raises(ValueError, match="observation 1 can't arise"):
            public_observations("duel", [game.observation(0), observation])
    with pytest.raises(ValueError, match="not a dict"):
        public_observations("duel", game.observe(0))


@pytest.mark.parametrize("first_round", [1, 4])
def test_a_game_from_chosen_scores_is_played_recorded_and_replayed(first_round):
    game = Game("duel", 3, points=[7, 12], round=first_round)
    assert (game.points, game.bank, game.round) == ([7, 12], 31, first_round)
    assert game.current_player == (first_round - 1) % 2
    for position in positions(game):
        view = position.observe(position.current_player)
        assert (action_masks("duel", view["observation"]) == view["action_mask"]).all()
    record = GameRecord.from_dict(json.loads(json.dumps(GameRecord.from_game(game).to_dict())))
    assert record == GameRecord.from_game(game)
    assert record.replay().history(1) == game.history(1)
    deals = [event for event in game.history(0) if isinstance(event, Deal)]
    assert deals[0].points == (7, 12)
    assert sum(isinstance(frame.event, Deal) for frame in frames(record)) == len(deals)
    assert story(record).count("Player 0 is dealt") == len(deals)
    assert records_to_arrays([record])["dones"][-1]


def test_a_later_round_has_the_seeds_own_deck_unless_it_is_given_one():
    *_, whole = positions(Game("duel", 5))
    assert Game("duel", 5, round=3).decks == [whole.decks[2]]
    assert Game("duel", 5, whole.decks[:1], round=3).decks == whole.decks[:1]


def test_a_world_sampled_in_a_later_round_can_be_recorded():
    game = Game("duel", points=[7, 12], round=4)
    game.step(game.legal_actions()[1])
    world = Game.sample("duel", game.observation(0))
    assert (GameRecord.from_game(world).replay().state() == world.state()).all()


def test_a_stored_record_from_chosen_scores_replays():
    (record,) = read_records(Path(__file__).parents[1] / "stored" / "records-from-scores-1.jsonl")
    assert record.outcome() == {"points": [6, 20], "winners": [1], "is_over": True}


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        ({"points": [20, 3]}, r"points \(20\) must be below goal"),
        ({"points": [-1, 3]}, "points must be a whole number of 0 or more, not -1"),
        ({"points": [1.5, 3]}, "points must be a whole number"),
        ({"points": [1, 2, 3]}, "points must list 2 scores"),
        ({"points": 7}, "points must list 2 scores"),
        ({"points": [19, 11]}, r"sum of points \(30\) must be below total_points"),
        ({"round": 0}, "round must be a whole number from 1 to 100"),
        ({"round": 101}, "round must be a whole number from 1 to 100"),
    ],
)
def test_scores_that_the_rules_do_not_allow_are_refused(start, cause):
    rules = {"players": 2, "total_points": 30}
    with pytest.raises(ValueError, match=cause):
        Game(rules, **start)
    with pytest.raises(ValueError, match=cause):
        GameRecord.from_dict({"rules": rules, "decks": Game(rules).decks, "actions": [], **start})


@pytest.mark.parametrize("autoreset", [False, True])
def test_selected_games_go_on_as_their_originals_do_and_apart_from_them(autoreset):
    batch = BatchEnv("duel", 6, reward="margin", autoreset=autoreset, histories=True)
    for _ in range(9):
        batch.step(batch.random_actions())
    indices = [4, 1, 4, 0]
    chosen = pickle.loads(pickle.dumps(batch.select(indices)))
    for _ in range(80):
        before = chosen.state()
        actions = batch.random_actions()
        rewards, done = batch.step(actions)
        assert (chosen.state() == before).all()
        own_rewards, own_done = chosen.step(actions[indices])
        assert (own_rewards == rewards[indices]).all()
        assert (own_done == done[indices]).all()
        assert (chosen.observations == batch.observations[indices]).all()
        assert (chosen.masks == batch.masks[indices]).all()
    assert chosen.history(2, 1) == batch.history(4, 1)
    assert (chosen.final_points == batch.final_points[indices]).all()


def test_repeats_of_a_game_draw_their_own_random_actions():
    batch = BatchEnv("duel", 2)
    actions = batch.select(np.ones(3000, int)).random_actions()
    assert set(actions) == set(batch.masks[1].nonzero()[0])
    assert actions[0] == batch.random_actions()[1]


@pytest.mark.parametrize("is_restored", [False, True])
def test_repeats_of_repeats_all_play_out_differently(is_restored):
    batch = BatchEnv("duel", 1).select([0] * 10)
    if is_restored:
        saved, batch = batch.save(), BatchEnv("duel", 10)
        batch.restore(saved)
    batch = batch.select(np.arange(10).repeat(10)).select(np.arange(100).repeat(2))
    playouts = []
    for _ in range(30):
        playouts.append(batch.random_actions())
        batch.step(playouts[-1])
    assert np.unique(playouts, axis=1).shape[1] == 200


def test_a_batch_that_a_release_pickled_plays_on():
    batch = BatchEnv("duel", 3)
    arrays = batch._games._asdict() | batch._outputs._asdict()
    state = {name: value for name, value in vars(batch).items() if name not in ("_games", "_outputs", "_splits")}
    opened = object.__new__(BatchEnv)
    opened.__setstate__(pickle.loads(pickle.dumps(state | {f"_{name}": array for name, array in arrays.items()})))
    for games in (batch, opened):
        games.step(games.select([0, 0, 1, 2]).random_actions()[1:])
    assert (opened.observations == batch.observations).all()
    assert (opened.state() == batch.state()).all()


def test_select_takes_a_mask_or_nothing_and_refuses_other_games():
    batch = BatchEnv("duel", 3)
    assert (batch.select([True, False, True]).observations == batch.observations[[0, 2]]).all()
    empty = batch.select([])
    assert empty.step(empty.random_actions())[0].shape == (0, 2)
    for indices in ([3], [-1], [0.5], [[0]]):
        with pytest.raises(ValueError, match="must"):
            batch.select(indices)


def test_a_batch_starts_at_chosen_scores_as_a_game_does_for_one_episode():
    deck = Game("duel", 9).decks
    batch = BatchEnv("duel", 3, histories=True)
    batch.reset([2, 0], [5, 6], [deck, None], points=[[7, 12], [0, 19]], rounds=[4, 2])
    batch.restore(batch.save())
    batch = batch.select([2, 0, 1])
    games = [Game("duel", 5, deck, points=[7, 12], round=4), Game("duel", 6, points=[0, 19], round=2)]
    for place, game in enumerate(games):
        while not game.is_over:
            assert batch.history(place, 1) == game.history(1)
            assert (batch.state(0)[place] == game.state()).all()
            actions = np.where(np.arange(3) == place, batch.random_actions(), -1)
            batch.step(actions)
            game.step(actions[place])
    assert [batch.history(place, 0)[0].points for place in range(3)] == [(4, 4)] * 3
    before = batch.state()
    for start in ({"points": [[1, 2], [3, 4], [20, 0]]}, {"points": [[1, 2]]}, {"rounds": 0}, {"points": [1.5, 2]}):
        with pytest.raises(ValueError, match=r"(points|rounds).* must"):
            batch.reset(**start)
    batch.restore(batch.save())
    assert (batch.state() == before).all()
