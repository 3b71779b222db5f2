"""A subgame's worlds, against every deal played out by hand, and against `beliefs`."""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest

from donburiko_agents import beliefs, load, subgame
from donburiko_agents.base.policy import OtherRulesWarning
from donburiko_env import BatchEnv, Game, Rules, action_masks, decode, fields, public_observations
from tests.agents.solver.subgames.positions import position
from tests.helpers import random_rules

SMALL = [
    Rules.preset("mini", deck="1 2 2 1/5 1/5 L L -2"),
    Rules(players=3, deck="2 2 3 1/5 L L -1", rows=2, hand_size=1, hide_cost=(0, 1, 2)),
    Rules(players=4, deck="1 2 2 3 3 L", rows=1, hand_size=1),
]


def every_world(game, model):
    """From each order of the deck: a world's full state, with its chance and each seat's reach."""
    rules = game.rules
    public = public_observations(rules, game.observation(0))
    view = decode(public)
    starters = [row.cards[0].label for row in view.rows]
    rest = list((Counter(rules.deck) - Counter(starters)).elements())
    ways = math.prod(map(math.factorial, Counter(rules.deck).values())) / math.factorial(len(rules.deck))
    size = rules.hand_size
    deals = Counter(
        tuple(card for start in range(0, len(rest), size) for card in sorted(order[start : start + size]))
        for order in set(itertools.permutations(rest))
    )
    made = Game.sample(rules, game.observation(0)).actions
    worlds = {}
    for deal, count in deals.items():
        start = Game(rules, decks=[[*starters, *deal]], points=view.opening_points, round=view.round)
        paths = [(start, np.ones(rules.players))]
        for action in made:
            alike = range(action % 8, 72, 8) if action < 72 and action % 2 else [action]
            paths = [after(*path, one, model) for path in paths for one in alike if one in path[0].legal_actions()]
        for world, reach in paths:
            if (public_observations(rules, world.observation(0)) == public).all():
                chance, _ = worlds.get(world.state().tobytes(), (0, None))
                worlds[world.state().tobytes()] = chance + count * ways, reach
    return worlds


def after(game, reach, action, model):
    seen = game.observe(game.current_player)
    reach = reach.copy()
    reach[game.current_player] *= model.policy([seen["observation"]], [seen["action_mask"]])[0, action]
    game = game.clone()
    game.step(action)
    return game, reach


@pytest.mark.parametrize("rules", SMALL, ids=lambda rules: str(rules.players))
@pytest.mark.parametrize("name", ["random", "bluffer:0.5"])
def test_worlds_chance_and_reach_are_those_of_every_deal_played_out(rules, name):
    model = load(name, rules)
    for seed in range(8):
        game = position(rules, seed, cards=seed % (rules.players * rules.hand_size + 1))
        expected = every_world(game, model)
        part = subgame(rules, game.observation(seed % rules.players), model)
        found = [state.tobytes() for state in part.games.state(0)]
        assert sorted(found) == sorted(expected)
        assert part.chance == pytest.approx([expected[state][0] for state in found])
        assert part.reach == pytest.approx(np.array([expected[state][1] for state in found]))
        assert (part.games.masks == action_masks(rules, part.games.observations)).all()
        for seat in range(rules.players):
            assert (public_observations(rules, part.games.observe(seat)) == part.observation).all()


@pytest.mark.parametrize("rules", [*map(random_rules, range(10)), Rules(players=2), Rules(players=4), "duel"], ids=str)
def test_worlds_weighed_for_one_seat_give_its_beliefs(rules):
    game = Game(rules, 1)
    players = game.rules.players
    model = load("champion:1" if rules == "duel" else "bluffer:0.5", rules)
    draw = np.random.default_rng(0)
    for move in range(12):
        seat = move % players
        observation = game.observation(seat)
        part = subgame(rules, observation, model, max_worlds=50_000, sample=True)
        if not part.is_sample:
            states = part.games.state(seat)
            weights = part.chance * np.delete(part.reach, seat, axis=1).prod(axis=1)
            weights *= (states[:, :75] == observation).all(axis=1)
            assert part.posterior(observation) == pytest.approx(weights / weights.sum())
            states = fields(states[weights > 0])
            weights = weights[weights > 0] / weights.sum()
            expected = beliefs(rules, [observation], model)
            assert np.tensordot(weights, states["hands"], 1) == pytest.approx(expected.hands[0])
            cards = states["true_cards"][..., None] == np.arange(9)
            assert np.tensordot(weights, cards, 1) == pytest.approx(expected.cards[0])
        if not game.is_over:
            seen = game.observe(game.current_player)
            game.step(draw.choice(79, p=model.policy([seen["observation"]], [seen["action_mask"]])[0]))


def test_every_observation_of_a_public_state_gives_the_same_subgame():
    game = position("duel", 0, cards=4, hidden=2)
    public = public_observations("duel", game.observation(0))
    other_world = Game.sample("duel", game.observation(0), 1)
    first, *rest = (subgame("duel", seen, "honest") for seen in (game.observe(0), other_world.observation(1), public))
    for part in rest:
        assert part.games.save().states.tobytes() == first.games.save().states.tobytes()
        assert (part.chance == first.chance).all()
        assert (part.reach == first.reach).all()


def test_worlds_play_on_to_the_end_with_decks_of_their_own():
    games = subgame("duel", position("duel", 0, cards=2, hidden=1).observation(0)).games
    assert len(set(games.save().states["key"])) == games.num_games
    while not games.is_over.all():
        games.step(games.random_actions())
    assert (games.points.sum(axis=1) + games.bank == 50).all()


@pytest.mark.parametrize("seed", [0, 7])
def test_no_world_is_dealt_the_coming_decks_of_a_real_game_with_the_same_seed(seed):
    def coming_decks(games):
        games = games.select(np.arange(games.num_games))
        while (is_first := (fields(games.observations)["round"] == 1) & ~games.is_over).any():
            games.step(np.where(is_first, games.random_actions(), -1))
        return {deck.tobytes() for deck in games.save().states["deck"][~games.is_over]}

    real = BatchEnv("duel", 50, seed, autoreset=False)
    part = subgame("duel", real.observations[0], max_worlds=50, sample=True, seed=seed)
    assert not coming_decks(part.games) & coming_decks(real)
    part.games.step(part.games.random_actions())
    inner = subgame("duel", part.games.observations[0], max_worlds=50, sample=True, seed=seed)
    assert not coming_decks(inner.games) & coming_decks(part.games)
    seen = real.observations[:1]
    drawn = Game.sample("duel", seen[0], seed), *beliefs("duel", seen).sample(seed)
    assert not {world._state["key"] for world in drawn} & set(real.save().states["key"])


def test_too_many_worlds_are_counted_and_sampled_only_if_asked():
    game = position("duel", 0, cards=5, hidden=2)
    whole = subgame("duel", game.observation(0))
    with pytest.raises(ValueError, match=f"has {len(whole):,} worlds, and max_worlds is 4,000: raise max_worlds"):
        subgame("duel", game.observation(0), max_worlds=4000)
    some = subgame("duel", game.observation(0), max_worlds=4000, sample=True)
    assert some.is_sample
    assert {state.tobytes() for state in some.games.state(0)} < {state.tobytes() for state in whole.games.state(0)}
    for seat in range(2):
        assert some.chance @ some.reach[:, seat] == pytest.approx(whole.chance @ whole.reach[:, seat], rel=0.03)
    with pytest.raises(ValueError, match=r"has [\d,]{9,} worlds, and max_worlds is 1,000,000"):
        subgame("standard", position("standard", 0, cards=6, hidden=5).observation(0))


def test_a_move_that_the_model_never_makes_has_no_reach_and_tells_nothing():
    game = Game("micro", decks=["1 2 5 4 3 -2 L"])
    game.step("down 5 a")
    part = subgame("micro", game.observation(1), "honest")
    assert not part.reach[:, 0].any()
    assert part.posterior() == pytest.approx(np.full(20, 1 / 20))


def test_bad_input_is_refused_by_name():
    observation = position("duel", 0, cards=3).observation(0)
    with pytest.raises(ValueError, match="can't arise under these rules"):
        subgame("mini", observation)
    with pytest.raises(ValueError, match="the model honest was made for other rules"), pytest.warns(OtherRulesWarning):
        subgame("duel", observation, load("honest", "mini"))
    with pytest.raises(ValueError, match="has memory"):
        subgame("duel", observation, "adaptive")
    with pytest.raises(ValueError, match="max_worlds must be"):
        subgame("duel", observation, max_worlds=0)
    with pytest.raises(ValueError, match="another public state"):
        subgame("duel", observation).posterior(Game("duel").observation(0))
    draw = random.Random(0)
    for _ in range(300):
        damaged = public_observations("duel", observation)
        damaged[draw.randrange(5, 27)] += draw.choice([-100, -1, 1, 70])
        with pytest.raises(ValueError, match="can't arise under these rules"):
            subgame("duel", damaged)
