import hashlib

import numpy as np
import pytest

from donburiko_agents import VOCABULARY, tokens
from donburiko_env import BatchEnv, Game, Rules, fields
from donburiko_env.cards import LABELS
from tests.helpers import random_rules


def all_observations(rules, games=12):
    """Of every seat at every step, the ends too. A few games are forfeited."""
    batch = BatchEnv(rules, games, autoreset=False, on_illegal="forfeit")
    seen = []
    for step in range(60):
        seen += [batch.observe(seat) for seat in range(rules.players)]
        actions = batch.random_actions()
        if step % 10 == 3 and not batch.is_over[game := step // 10]:
            actions[game] = batch.masks[game].argmin()
        batch.step(actions)
    return np.unique(np.concatenate(seen), axis=0)


def read_back(sequence):
    """The observation, from the words of its tokens alone."""
    observation = np.full(75, -1, np.int8)
    seen = fields(observation[None])
    seen["hand"] = seen["stakes"] = 0
    counts = {}
    row = None
    for token in sequence[sequence > 0]:
        name, value = VOCABULARY[token].split(maxsplit=1)
        place = counts[name] = counts.get(name, -1) + 1
        if name == "player":
            player, move, letter = value.split()
            row = "abcd".index(letter)
            seen["turns"][0, place] = 4 * ["up", "down", "take"].index(move) + row
            if move == "take":
                seen["took"][0, int(player)] = row
        elif name == "card":
            cards = seen["cards"][0, place if row is None else row]
            cards[(cards >= 0).sum()] = [*LABELS, "hidden"].index(value)
        elif name == "fives":
            seen["fives"][0, row] = -1 if value == "none" else int(value)
        elif name == "hand":
            seen["hand"][0, LABELS.index(value)] += 1
        elif name in ("opening", "points", "stakes"):
            seen[name.replace("opening", "opening_points")][0, place] = int(value.split()[-1])
        elif name == "last":
            seen["last_round"] = value == "round yes"
        elif name == "phase":
            seen["phase"] = ["turn", "choosing fives", "over", "forfeited"].index(value)
        else:
            seen[name] = int(value)
    return observation


@pytest.mark.parametrize("rules", [Rules(), Rules(players=2), Rules.preset("micro"), *map(random_rules, range(8))])
def test_the_observation_can_be_read_back_from_its_tokens(rules):
    observations = all_observations(rules)
    assert np.array_equal([read_back(sequence) for sequence in tokens(rules, observations)], observations)


def test_turns_come_in_the_order_of_play_and_a_hidden_card_shows_only_to_its_player():
    game = Game("mini", decks=[["1", "2", "3", "4", "5", "-2", "L"]])
    game.step("down 3 b")
    game.step("up 5 a")
    own, other = ([VOCABULARY[token] for token in tokens("mini", game.observation(seat))] for seat in (0, 1))
    assert own[4:11] == ["card 1", "card 2", "player 0 down b", "card 3", "player 1 up a", "card 5", "hand 4"]
    assert other[6:11] == ["player 1 down b", "card hidden", "player 0 up a", "card 5", "hand -2"]
    assert own[-1] == "padding"


def test_any_shape_is_kept_and_an_impossible_observation_is_refused():
    observations = BatchEnv("duel", 6).observations
    whole = tokens("duel", observations)
    assert np.array_equal(tokens("duel", observations.reshape(2, 3, 75).astype(float)), whole.reshape(2, 3, -1))
    assert tokens("duel", observations[:0]).shape == (0, whole.shape[1])
    with pytest.raises(ValueError, match="can't arise under these rules"):
        tokens("micro", observations)


def test_the_numbers_of_the_tokens_never_change():
    assert hashlib.sha256("|".join(VOCABULARY[:505]).encode()).hexdigest()[:12] == "0996f60fe5e5"
