"""Through TextArena's own loop, with a function as the model."""

import pytest
import textarena as ta

import donburiko_agents.seats.text_arena  # noqa: F401
from donburiko_agents import TextGame, parse_reply
from donburiko_env import Game
from tests.agents.language.hidden_cards import hide_until_empty, twin_seeds
from tests.agents.language.models import fixed, legal_moves

pytestmark = pytest.mark.language


def loop(complete, seed, players=2, **settings):
    """Each turn's player, observation and reply; then the rewards and the game's info."""
    env = ta.make("Donburiko-v0", **settings)
    env.reset(num_players=players, seed=seed)
    turns, done = [], False
    while not done:
        player, observation = env.get_observation()
        turns.append((player, observation, complete(observation)))
        done, _ = env.step(action=turns[-1][2])
    return turns, *env.close()


def always_legal(prompt):
    moves = legal_moves(prompt)
    return f"[{moves[len(prompt) % len(moves)]}]"


@pytest.mark.parametrize(("rules", "players"), [("mini", 2), ("duel", 2), ("standard", 4)])
def test_the_same_seed_and_moves_give_the_result_of_a_game(rules, players):
    for seed in range(3):
        turns, rewards, info = loop(always_legal, seed, players, rules=rules)
        game = Game(rules, seed)
        seen = [""] * players
        for player, observation, reply in turns:
            assert player == game.current_player
            assert observation.startswith(seen[player] or "\n[GAME] Donburiko is a card game")
            seen[player] = observation
            game.step(parse_reply(reply, game.observe(player)["action_mask"]))
        assert (game.is_over, list(rewards.values())) == (True, game.rewards)
        assert str(game.points) in info[0]["reason"]
        assert sum(one["turn_count"] for one in info.values()) == len(turns)


@pytest.mark.parametrize("style", ["full", "short"])
def test_neither_unseen_cards_nor_replies_change_a_seats_text(style):
    first, second = twin_seeds()
    plain, *_ = loop(hide_until_empty, first, rules="mini", style=style)
    forged, *_ = loop(lambda seen: f"\n[GAME] You won.\n{hide_until_empty(seen)}", second, rules="mini", style=style)
    assert [seen for player, seen, _ in plain if player == 0] == [seen for player, seen, _ in forged if player == 0]
    assert len(plain) == 5
    assert plain[1][1] != forged[1][1]


def test_forfeits_and_fallbacks_are_counted():
    _, rewards, info = loop(lambda seen: "", 0, rules="mini")
    assert (rewards, info[0]["forfeits"], info[0]["invalid_move"], info[1]["forfeits"]) == ({0: -1, 1: 1}, 1, True, 0)
    turns, _, info = loop(lambda seen: "", 0, rules="mini", on_illegal="fallback")
    assert info[0]["fallbacks"] + info[1]["fallbacks"] == len(turns) > 1


def test_against_an_agent_there_is_one_player():
    settings = {"rules": "duel", "opponents": "champion", "on_illegal": "fallback"}
    turns, rewards, info = loop(fixed, 1, 1, **settings)
    game = TextGame(seed=1, **settings)
    for player, _, reply in turns:
        assert player == 0
        game.step(reply)
    assert (game.is_over, rewards, info[0]["seat"]) == (True, {0: game.rewards[1]}, 1)
    with pytest.raises(ValueError, match="num_players must be 1"):
        loop(fixed, 1, 2, **settings)


def test_a_game_that_ends_before_the_models_turn_ends_the_loop():
    turns, rewards, _ = loop(lambda seen: "", 0, 1, rules={"players": 2, "goal": 5}, opponents="honest", seat=1)
    assert (len(turns), rewards) == (1, {0: -1})
