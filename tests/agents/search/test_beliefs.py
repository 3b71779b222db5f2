import copy
import itertools
import random
import zlib
from collections import Counter

import numpy as np
import pytest

from donburiko_agents import beliefs
from donburiko_env import Game, Rules, action_masks, decode, fields
from donburiko_env.cards import LABELS
from tests.helpers import PRESETS, infostates, played, positions, random_rules
from tests.reference.engine import Reference

SMALL = [
    Rules(players=2, deck="1 2 2 3 3 4 1/5 1/5 -2 L", rows=2, hand_size=3, rounds=2),
    Rules(players=3, deck="1 2 2 3 3 4 1/5 1/5 -2 L", rows=3, hand_size=2, rounds=2),
    Rules(players=4, deck="2 2 3 3 4 4 1/5 1/5 -2 L L", rows=2, hand_size=2, rounds=2),
]


def tastes(hand, table, legal):
    """Probabilities that depend on the hand, and on the player's own hidden cards."""
    weights = np.array([1 + zlib.crc32(repr((hand, table, int(action))).encode()) % 9 for action in legal])
    return weights / weights.sum()


class Fussy:
    def policy(self, observations, masks):
        probs = np.zeros(masks.shape)
        for row, view, mask in zip(probs, map(decode, observations), masks, strict=True):
            table = [[card.label for card in row.cards] for row in view.rows]
            row[mask == 1] = tastes(view.hand, table, np.flatnonzero(mask))
        return probs


def deals(cards, hands, size):
    """Every way to deal physical cards, so that copies count twice by themselves."""
    for chosen in itertools.combinations(range(len(cards)), size) if hands else ():
        rest = [card for place, card in enumerate(cards) if place not in chosen]
        for others in deals(rest, hands - 1, size) if hands > 1 else [()]:
            yield (tuple(cards[place] for place in chosen), *others)


def worlds(game, actions, seat, weight):
    """Every way to go on that looks like `actions` to an onlooker, with its probability."""
    if not actions:
        yield game, weight
        return
    made, legal, mover = actions[0], game.moves(game.player), game.player
    hand, rows = game.knowledge(mover)[6:8]
    for action, prob in zip(legal, tastes(hand, [[card[0] for card in row[0]] for row in rows], legal), strict=True):
        if action == made or (mover != seat and action < 72 and made < 72 and made % 2 and action % 8 == made % 8):
            after = copy.deepcopy(game, {id(game.rules): game.rules, id(game.decks): game.decks})
            after.step(action)
            yield from worlds(after, actions[1:], seat, weight * (1 if mover == seat else prob))


def brute_force(opening, actions, seat):
    rules, truth = opening.rules, copy.deepcopy(opening)
    for action in actions:
        truth.step(action)
    known = Counter([row.cards[0].label for row in opening.rows] + opening.hands[seat])
    unseen = list((Counter(rules.deck) - known).elements())
    cards, hands, total = np.zeros((4, 6, 9)), np.zeros((4, 9)), 0
    for dealt, ways in Counter(deals(unseen, rules.players - 1, rules.hand_size)).items():
        start = copy.deepcopy(opening)
        start.hands = [*map(list, dealt[:seat]), start.hands[seat], *map(list, dealt[seat:])]
        for world, weight in worlds(start, actions, seat, ways):
            if world.knowledge(seat) == truth.knowledge(seat):
                total += weight
                for row, laid in enumerate(world.rows):
                    for place, card in enumerate(laid.cards):
                        cards[row, place, LABELS.index(card.label)] += weight
                for player, hand in enumerate(world.hands):
                    for label in hand:
                        hands[(player - seat) % rules.players, LABELS.index(label)] += weight
    return cards / total, hands / total


@pytest.mark.parametrize("rules", SMALL, ids=lambda rules: rules.players)
def test_the_posterior_is_that_of_brute_force_on_the_reference_engine(rules):
    draw, seen = random.Random(rules.players), Counter()
    for _ in range(5):
        decks = [draw.sample(rules.deck, len(rules.deck)) for _ in range(2)]
        game, reference = Game(rules, decks=decks), Reference(rules, decks)
        opening, actions = copy.deepcopy(reference), []
        while not game.is_over:
            actions.append(draw.choice(game.legal_actions()))
            game.step(actions[-1]), reference.step(actions[-1])
            if reference.round != opening.round:
                opening, actions = copy.deepcopy(reference), []
            elif draw.random() < 0.4:
                seat = draw.randrange(rules.players)
                known, counted = (beliefs(rules, [game.observation(seat)], model) for model in (Fussy(), None))
                cards, hands = brute_force(opening, actions, seat)
                assert known.cards[0] == pytest.approx(cards, abs=1e-9)
                assert known.hands[0] == pytest.approx(hands, abs=1e-9)
                seen.update(later=game.round > 1, hidden=int(9 in fields(game.observation(seat))["cards"]))
                seen.update(informed=not np.allclose(known.hands, counted.hands))
    assert min(seen.values()) > 2


@pytest.mark.parametrize("rules", [*PRESETS, *map(random_rules, range(15))])
def test_any_rules_give_distributions_and_worlds_that_fit(rules):
    seen = np.array([game.observation(game.round % rules.players) for game in positions(rules, 3)][:25])
    for model in (None, "random"):
        known = beliefs(rules, seen, model)
        assert known.explained.all()
        assert known.cards.sum(axis=3) == pytest.approx(1.0 * (fields(seen)["cards"] >= 0))
        for world, observation, hands in zip(known.sample(), seen, known.hands, strict=True):
            assert np.array_equal(world.observation(observation[0]), observation)
            assert fields(world.state(observation[0]))["hands"].sum(axis=1) == pytest.approx(hands.sum(axis=1))


@pytest.mark.parametrize("model", [None, Fussy()])
def test_worlds_are_drawn_from_the_posterior(model):
    game = played(SMALL[1], "1 2 3 4 L 2 3 1/5 -2", "down 4 a", "down 2 b", "up -2 c", "down L b")
    known = beliefs(game.rules, [game.observation(1)] * 3000, model)
    states = fields(np.array([world.state(1) for world in known.sample(seed=1)]))
    assert states["hands"].mean(axis=0) == pytest.approx(known.hands[0], abs=0.035)
    assert (states["true_cards"][..., None] == np.arange(9)).mean(axis=0) == pytest.approx(known.cards[0], abs=0.035)


def test_a_world_from_a_later_round_plays_on_to_the_end():
    game = next(game for game in positions(Rules(players=3), 0) if game.round == 3)
    (world,) = beliefs(game.rules, [game.observation(0)], "champion").sample()
    while not world.is_over:
        world.step(world.legal_actions()[0])
    assert world.winners
    assert world.history(0)[0].round == 3


def test_a_move_that_the_model_never_makes_falls_back_on_counting():
    seen = [played(Rules.preset("mini"), "4 1 2 L 3 5", move).observation(1) for move in ("down 2 a", "up L b")]
    known = beliefs("mini", seen, "random+honest")
    assert known.explained.tolist() == [False, True]
    assert known.cards[0] == pytest.approx(beliefs("mini", seen).cards[0])
    assert len(known.sample()) == 2


def test_a_batch_gives_what_each_observation_does_alone():
    seen = infostates(Rules(), 6, 10)[0]
    alone = [beliefs(Rules(), [observation], "champion").hands[0] for observation in seen]
    assert np.array_equal(beliefs(Rules(), seen, "champion").hands, alone)
    assert beliefs(Rules(), seen[:0], "champion").sample() == []


def test_bad_input_is_refused_with_its_reason():
    class Actor:
        def act(self, observation):
            return 0

    seen = Game("duel").observation(0)[None]
    with pytest.raises(ValueError, match="Actor has only act"):
        beliefs("duel", seen, Actor())
    for refuser in (beliefs, action_masks):
        with pytest.raises(ValueError, match="observation 0 can't arise under these rules"):
            refuser("mini", seen)


@pytest.mark.parametrize("rules", PRESETS)
def test_masks_follow_from_observations(rules):
    for game in positions(rules, 1):
        seen = [game.observe(seat) for seat in range(rules.players)]
        assert np.array_equal(
            action_masks(rules, [one["observation"] for one in seen]), [one["action_mask"] for one in seen]
        )
