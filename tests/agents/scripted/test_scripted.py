import itertools

import numpy as np
import pytest

from donburiko_agents import collect_trajectories, load
from donburiko_env import Rules, action_text, decode
from donburiko_experiments import tournament
from tests.helpers import PRESETS, TABLES, infostates, played, random_rules
from tests.reference.counter import Counter, pays


def choices(name, game):
    observation = game.observe(game.current_player)
    policy = load(name, game.rules).policy(*(array[None] for array in observation.values()))[0]
    return {action_text(action) for action in np.flatnonzero(policy)}


def share(agent, rival, rules, games):
    return tournament({"agent": agent, "rival": rival}, rules, games, versus=True).to_dict()["agents"]["agent"]


def hidden_share(name, rules, rival="honest"):
    played = collect_trajectories([name] + [rival] * (rules.players - 1), rules, 600)
    actions = played.actions[np.repeat(played.seats, np.diff(played.starts)) == 0]
    return (actions[actions < 72] % 2).mean()


@pytest.mark.parametrize("name", ["random", "greedy", "honest", "bluffer", "bluffer:1", "search:30"])
def test_policies_are_proper_under_any_rules_and_depend_on_the_observation_alone(name):
    for rules in [*PRESETS, *map(random_rules, range(40))]:
        agent, (observations, masks) = load(name, rules), infostates(rules, 24)
        policy = agent.policy(observations, masks)
        assert policy.sum(axis=1) == pytest.approx(1)
        assert policy.min() == 0 == np.abs(policy[masks == 0]).max()
        assert np.array_equal(agent.policy(observations[::-1], masks[::-1])[::-1], policy)
        assert name != "honest" or not policy[:, 1:72:2].any()


@pytest.mark.parametrize(
    "changes", [{}, {"hide_cost": 2, "show_reward": 3, "target": 9}, {"hide_cost": 0, "show_reward": 0}]
)
def test_greedy_takes_the_most_points_this_turn(changes):
    rules = Rules(players=3, total_points=100, **changes)
    observations, masks = infostates(rules, 30)
    for observation, mask, policy in zip(
        observations, masks, load("greedy", rules).policy(observations, masks), strict=True
    ):
        view = decode(observation)
        if view.phase == "fives":
            continue
        unseen = list(rules.deck)
        for label in [*view.hand, *(card.label for row in view.rows for card in row.cards if card.label)]:
            unseen.remove(label)
        gains = np.where(np.arange(79) % 2, -rules.hide_cost, float(rules.show_reward))
        for place, row in enumerate(view.rows):
            known = [card.label for card in row.cards if card.label]
            guesses = itertools.combinations(unseen, len(row.cards) - len(known))
            gains[72 + place] = np.mean(
                [max(row.stakes + max(pays([*known, *g], rules.target)), -view.points[view.seat]) for g in guesses]
            )
        assert np.array_equal(policy > 0, (mask == 1) & (gains >= gains[mask == 1].max() - 1e-9))


@pytest.mark.parametrize("name", ["honest", "search:300"])
def test_planners_take_a_donburiko_offer_none_and_finish_alone_with_one(name):
    rules = Rules(players=2, rows=2, hand_size=3, rounds=1, start_points=4)
    assert choices(name, played(rules, "4 5 2 3 3 4 1/5 1/5", "up 2 a")) == {"take a"}
    assert not choices(name, played(rules, "4 3 2 3 -1")) & {"up 2 a", "up 3 b"}
    game = played(Rules(**rules.to_dict() | {"rows": 3}), "1 4 5 L 2 -2 3 3 4", "up L a", "take a")
    agent = load("honest", game.rules)
    while not game.is_over:
        game.step(agent.act(game.observe(0)))
    assert game.points[0] == 4 + 3 + 6


@pytest.mark.parametrize("name", ["honest", "bluffer"])
def test_planners_win_97_percent_against_greedy(name):
    assert share(name, "greedy", TABLES[0], 2000)["interval"][0] > 0.97


@pytest.mark.parametrize("name", ["honest", "search:200"])
def test_planners_beat_greedy_at_another_target_and_cost(name):
    assert share(name, "greedy", Rules(players=2, target=9, hide_cost=2), 200)["interval"][0] > 0.7


@pytest.mark.parametrize("name", ["honest", "search:300"])
def test_planners_aim_for_the_target(name):
    rules = Rules(players=2, rows=2, hand_size=3, rounds=1, target=9)
    assert choices(name, played(rules, "4 3 5 2 2 1 -1 -1", "up 5 a")) == {"take a"}
    assert "up 5 a" not in choices(name, played(rules, "4 3 5 2 2"))


@pytest.mark.parametrize("rules", TABLES)
def test_the_bluffer_hides_one_card_in_ten_or_as_its_rate_says(rules):
    assert all(hidden_share("bluffer", rules, rival) > 0.1 for rival in ("greedy", "honest", "bluffer"))
    never, seldom, always = (hidden_share(f"bluffer:{rate}", rules) for rate in (0, 0.3, 1))
    assert 0 == never < seldom < always


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rules", "style"), list(zip(TABLES, [{"eager": 4}, {"eager": 6}, {"eager": 5, "hides": True}], strict=True))
)
def test_honest_holds_its_own_against_a_card_counter(rules, style):
    assert share("honest", Counter(rules, **style), rules, 480)["interval"][0] > 0.9 / rules.players
