import itertools
from collections import Counter

import numpy as np
import pytest

from donburiko_agents import Adaptive, load, play_games
from donburiko_agents.scripted import STYLES
from donburiko_agents.search.adaptive import _TREMBLE
from donburiko_env import Game, GameRecord, Rules, fields
from donburiko_env.actions import FACE_DOWN, TAKE
from donburiko_env.cards import HIDDEN
from donburiko_experiments import tournament
from tests.helpers import infostates, random_rules

NAMES = [f"style:{style}" for style in STYLES]


def played_by(agents, rules, seed):
    game = Game(rules, seed)
    while not game.is_over:
        game.step(agents[game.current_player].act(game.observe(game.current_player)))
    return game


def likelihood(rules, events, style):
    """Of seat 0's history, summed over every deck and every way in which seat 1 could have hidden its cards."""

    def onward(game):
        history = game.history(0)
        if history != events[: len(history)]:
            return 0.0
        if game.is_over:
            return 1.0
        seen, total = game.observe(game.current_player), 0.0
        probs = style.policy([seen["observation"]], [seen["action_mask"]])[0]
        for action in game.legal_actions():
            after = game.clone()
            after.step(action)
            prob = (1 - _TREMBLE) * probs[action] + _TREMBLE / len(game.legal_actions())
            total += onward(after) * (prob if game.current_player else 1)
        return total

    known = [*events[0].rows, *events[0].hand]
    rest = list((Counter(rules.deck) - Counter(known)).elements())
    return sum(onward(Game(rules, decks=[[*known, *order]])) for order in itertools.permutations(rest))


@pytest.mark.parametrize("seed", range(4))
def test_its_posterior_is_that_of_counting_every_deal(seed):
    rules = Rules.preset("mini", deck="1 2 2 3 4 -2 L")
    agent, opponents = Adaptive(rules), [load("random", rules, seed), load(NAMES[seed], rules, seed)]
    memory, events = agent.new_memory(0), played_by(opponents, rules, seed).history(0)
    agent.finish(memory, events)
    expected = np.array([likelihood(rules, events, style) for style in agent.styles.values()])
    assert list(agent.posterior(memory)[1].values()) == pytest.approx(expected / expected.sum())
    assert np.ptp(expected) > 0


def test_it_tells_apart_the_styles_at_one_table():
    rules = Rules(players=4)
    agent = Adaptive(rules)
    memory, table = agent.new_memory(0), [load(name, rules) for name in ("bluffer", *NAMES[1:])]
    for seed in range(3):
        agent.finish(memory, played_by(table, rules, seed).history(0))
    assert all(agent.posterior(memory)[seat][STYLES[seat]] > 0.95 for seat in (1, 2, 3))


def test_it_answers_a_bait_by_the_style_that_it_believes_in():
    rules = Rules.preset("small")
    agent, takes = Adaptive(rules), Counter()
    for seed, style in itertools.product(range(12), (0, 1)):
        game, memory = Game(rules, seed), agent.new_memory(1)
        memory.log_likelihoods[0, style] = 50
        game.step(hidden := game.legal_actions()[1])
        assert FACE_DOWN.start <= hidden < FACE_DOWN.stop
        takes[STYLES[style]] += agent.decide(memory, game.history(1), game.observe(1)) == TAKE
    assert takes["stasher"] > takes["baiter"]


@pytest.mark.parametrize("seed", range(6))
def test_it_and_the_styles_play_under_any_rules(seed):
    rules = random_rules(seed)
    rules = Rules(**rules.to_dict() | {"rounds": min(rules.rounds, 3)})
    agents = ["adaptive:8", *np.roll(NAMES, seed)[: rules.players - 1].tolist()]
    assert play_games(agents, rules, 2, seed).shares.sum() == pytest.approx(2)


def test_a_forfeit_is_weighed_as_far_as_the_game_went():
    record = GameRecord.from_dict({"rules": "small", "decks": Game("small").decks, "actions": ["forfeit"]})
    agent = Adaptive("small")
    agent.finish(memory := agent.new_memory(1), record.replay().history(1))
    assert agent.posterior(memory) == {0: pytest.approx(dict.fromkeys(STYLES, 0.25))}


def test_each_style_shows_its_habit():
    figures = tournament(NAMES, "duel", 600).to_dict()["bluffing"]["agents"]
    baiter, stasher, thief, wary = (figures[name] for name in NAMES)
    assert baiter["baits"] > 5 * baiter["stashes"]
    assert stasher["stashes"] > 5 * stasher["baits"]
    assert thief["hidden"] == wary["hidden"] == 0
    observations, masks = infostates("duel")
    blind = (fields(observations)["cards"] == HIDDEN).any(axis=2) & (masks[:, TAKE : TAKE + 4] == 1)
    choice = blind.any(axis=1) & (masks.sum(axis=1) > blind.sum(axis=1))
    honest, thief, wary = (
        (load(name, "duel").policy(observations, masks)[:, TAKE : TAKE + 4] * blind).sum(axis=1)[choice]
        for name in ("honest", *NAMES[2:])
    )
    assert 0 < honest.mean() < 1
    assert (thief, wary) == (pytest.approx(0.7 + 0.3 * honest), pytest.approx(0.3 * honest))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: load("style"), "baiter, stasher"),
        (lambda: load("style:theif"), "thief"),
        (lambda: load("adaptive:0"), "rollouts"),
        (lambda: Adaptive(styles={}), "one name or more"),
        (lambda: Adaptive(styles={"mine": "honest"}), "'mine' must be a live agent"),
    ],
)
def test_bad_settings_are_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.slow
def test_it_wins_more_late_in_a_match():
    result = tournament(["adaptive", *NAMES], "small", 1600, seed=3, versus=True, match=20).to_dict()
    assert result["agents"]["adaptive"]["gains"][0]["interval"][0] > 0
