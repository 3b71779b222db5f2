import sys
import types

import numpy as np
import pytest

from donburiko_agents import AgentError, PolicyAgent, PolicyError, load, play_games, without_hiding
from donburiko_env import Game, Rules
from tests.helpers import infostates, some_network

DUEL = Rules.preset("duel")


class Fixed(PolicyAgent):
    def __init__(self, weigh):
        super().__init__(DUEL)
        self.weigh = weigh

    def probabilities(self, observations, masks):
        return self.weigh(masks / masks.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("weigh", "cause"),
    [
        (lambda even: even * np.nan, "NaN"),
        (lambda even: np.where(even > 0, np.inf, 0), "infinite"),
        (lambda even: np.full(even.shape, 1 / 79), "on the illegal action"),
        (lambda even: -even, "negative"),
        (lambda even: 2 * even, "sum to 2"),
        (lambda even: 0 * even, "sum to 0"),
        (lambda even: even[0], "shape"),
        (lambda even: "words", "array of numbers"),
    ],
)
def test_a_bad_policy_is_named_with_its_fault(weigh, cause):
    with pytest.raises(PolicyError, match=cause):
        Fixed(weigh).act(Game(DUEL).observe(0))
    with pytest.raises(AgentError, match=f"agent 'Fixed' failed: .*{cause}"):
        play_games([Fixed(weigh), "random"], DUEL, 4)


@pytest.mark.parametrize(
    "name", ["random", "greedy", "honest", "bluffer", "search:5", "honest+honest", some_network(DUEL)]
)
def test_bad_observations_and_masks_never_reach_a_kernel(name):
    agent, (observations, masks) = load(name, DUEL), infostates(DUEL, 4, 1)
    for bad_observations, bad_masks, cause in [
        (observations[0], masks[0], "shape"),
        (observations, masks[:2], "shape"),
        (observations + 0.5, masks, "whole numbers"),
        (np.full_like(observations, 127), masks, "outside its field's range"),
        (*infostates("standard", 4, 1), "number of players"),
        (observations, 0 * masks, "allows no action"),
        (observations, 2 * masks, "only 0 and 1"),
        (observations, np.ones_like(masks), "which is illegal"),
    ]:
        with pytest.raises(ValueError, match=cause):
            agent.policy(bad_observations, bad_masks)
    with pytest.raises(ValueError, match="not that seat's turn"):
        agent.act(Game(DUEL).observe(1))
    with pytest.raises(ValueError, match="act takes a dict"):
        agent.act(observations[0])
    assert np.array_equal(
        agent.policy(observations.astype(np.float32), masks.astype(bool)), agent.policy(observations, masks)
    )
    assert agent.policy(observations[:0], masks[:0]).shape == (0, 79)


def test_act_samples_and_a_seed_repeats():
    observation = Game(DUEL).observe(0)
    first, again, other = (
        [agent.act(observation) for _ in range(300)] for agent in (load("random", DUEL, s) for s in (1, 1, 2))
    )
    assert first == again != other
    assert set(first) == set(Game(DUEL).legal_actions())


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("honset", "did you mean 'honest'"),
        ("", "unknown agent"),
        ("bluffer:2", "from 0 to 1"),
        ("bluffer:nan", "from 0 to 1"),
        ("bluffer:often", "like bluffer:0.3"),
        ("search:0", "simulations"),
        ("search:1.5", "like search:200"),
        ("greedy:3", "takes no setting"),
        ("missing.safetensors", "no agent file"),
        ("no_such_module:make", "No module named"),
        ("math:no_such_factory", "no attribute"),
        ("operator:is_", "is not an agent"),
        (3, "is not an agent"),
        (Fixed, "is a class"),
    ],
)
def test_bad_agents(agent, cause):
    with pytest.raises(ValueError, match=cause):
        load(agent, DUEL)


def test_a_factory_gets_the_rules_and_the_seed(monkeypatch):
    module = types.SimpleNamespace(make=lambda rules, seed: load("bluffer:0.25", rules, seed))
    monkeypatch.setitem(sys.modules, "mine", module)
    agent = load("mine:make", "duel", seed=4)
    assert (agent.rules, agent.seed, agent.rate) == (DUEL, 4, 0.25)


def test_masking_out_hiding_rescales_the_rest_or_turns_the_cards_face_up():
    observation = Game(DUEL).observe(0)
    up, down, other = np.flatnonzero(observation["action_mask"])[:3]

    def open_policy(weights):
        row = np.zeros((1, 79))
        row[0, list(weights)] = list(weights.values())
        result = without_hiding(Fixed(lambda even: row), DUEL).policy(*(array[None] for array in observation.values()))[
            0
        ]
        return {action: result[action] for action in np.flatnonzero(result)}

    assert open_policy({up: 0.125, down: 0.5, other: 0.375}) == {up: 0.25, other: 0.75}
    assert open_policy({down: 0.25, other + 1: 0.75}) == {up: 0.25, other: 0.75}
    assert without_hiding(types.SimpleNamespace(act=lambda observation: down)).act(observation) == up


class Diarist:
    def __init__(self):
        self.memories = []

    def new_memory(self, seat):
        self.memories.append((seat, []))
        return self.memories[-1][1]

    def decide(self, memory, events, observation):
        memory.extend(events)
        return observation["action_mask"].argmax()


def test_an_agent_with_memory_has_its_own_for_each_game_and_seat_and_hears_each_event_once():
    diarist, batches = Diarist(), []
    play_games([diarist, diarist], DUEL, 5, watch=lambda batch, actions: batches.append(batch))
    for seat in (0, 1):
        memories = [events for owner, events in diarist.memories if owner == seat]
        assert len(memories) == 5
        for game, events in enumerate(memories):
            assert len(events) > 8
            assert events == batches[0].history(game, seat)[: len(events)]


def test_an_illegal_move_from_act_is_named():
    with pytest.raises(AgentError, match=r"'take a' \(72\) is illegal. Legal moves: up"):
        play_games([types.SimpleNamespace(act=lambda observation: "take a"), "random"], DUEL, 2)
