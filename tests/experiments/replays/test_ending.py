import pytest

from donburiko_env import GameRecord, Rules
from donburiko_env.render.frames import frames
from donburiko_experiments.replays.review import review
from tests.helpers import finished, played


@pytest.mark.parametrize(
    ("changes", "moves", "reason"),
    [
        ({"total_points": 9}, ["up 5 a"], "The bank ran out of points."),
        ({"total_points": 9}, ["down 5 a", "up 3 b"], "The bank ran out of points (1 went back to it later)."),
        ({"total_points": 9, "finish_round": True}, ["up 5 a", "take a", "up 2 b", "take b"], "The bank ran out"),
        ({"goal": 5}, ["down 5 a", "up 3 b"], "You reached the goal of 5 points."),
        ({"goal": 5}, ["down 5 a", "take a", "up 2 b", "take b"], "Player 0 reached the goal of 5 points."),
        ({}, ["up 2 a", "take a"], "That was the last round."),
    ],
)
def test_the_last_caption_says_why_the_game_ended(changes, moves, reason):
    rules = Rules(**Rules.preset("mini").to_dict() | changes)
    views = review(GameRecord.from_game(played(rules, "4 1 5 2 3 L", *moves)), {}, you=1)["views"]
    assert [view[-1]["caption"][: len(reason)] for view in views.values()] == [reason] * 4


@pytest.mark.parametrize("seed", range(12))
def test_the_reason_agrees_with_the_last_table(seed):
    game = finished(Rules(players=2 + seed % 3, total_points=30, goal=15), seed)
    *_, last = frames(GameRecord.from_game(game))
    assert ("reached the goal" if max(game.points) >= 15 else "The bank ran out") in last.caption
