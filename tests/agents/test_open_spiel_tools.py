"""OpenSpiel's own bots, learners and tools on our game."""

from types import SimpleNamespace

import numpy as np
import pyspiel
import pytest
from open_spiel.python import observation
from open_spiel.python.algorithms import generate_playthrough, random_agent, tabular_qlearner
from open_spiel.python.pytorch.policy_gradient import PolicyGradient

from donburiko_agents.open_spiel import from_open_spiel
from donburiko_env import Game, Rules
from donburiko_env.adapters.open_spiel import load_game
from donburiko_experiments import tournament
from tests.helpers import infostates, played

pytestmark = pytest.mark.slow
TWO_ROUNDS = Rules.preset("mini", rounds=2)


def bot(seat):
    return pyspiel.make_uniform_random_bot(seat, 1)


def games_played(player, rules="micro"):
    agents = {"theirs": from_open_spiel(player, load_game(rules)), "random": "random"}
    return tournament(agents, rules, 8).to_dict()["games"]


def test_bots_come_one_for_each_seat_or_from_a_factory():
    assert games_played([bot(0), bot(1)]) == games_played(bot) == 8
    with pytest.raises(ValueError, match="one for each of the 2 seats, not 1"):
        games_played([bot(0)])


def test_a_bot_in_another_seat_than_its_own_is_refused():
    with pytest.raises(ValueError, match="the bot is not one for seat 1"):
        games_played(bot(0))


@pytest.mark.parametrize("rules", ["micro", "duel"])
def test_an_rl_agent_plays_in_any_seat(rules):
    assert games_played(random_agent.RandomAgent(0, 79), rules) == 8


class LikeNFSP(random_agent.RandomAgent):
    """It declares its size as OpenSpiel's NFSP does, which needs packages that the project lacks."""

    def __init__(self, size):
        super().__init__(0, 79)
        self._size, self._rl_agent = size, SimpleNamespace(_kwargs={"state_representation_size": (size,)})

    def step(self, time_step, is_evaluation=False):
        assert len(time_step.observations["info_state"][0]) == self._size
        return super().step(time_step, is_evaluation)


@pytest.mark.parametrize("agent", [LikeNFSP, lambda size: PolicyGradient(0, size, 79, hidden_layers_sizes=[8])])
def test_an_rl_agent_is_given_the_tensor_that_has_the_size_of_its_input(agent):
    assert games_played(agent(75), TWO_ROUNDS) == games_played(agent(150), TWO_ROUNDS) == 8
    with pytest.raises(ValueError, match="takes 30 inputs, but this game's observation has 75"):
        games_played(agent(30), TWO_ROUNDS)


def test_a_q_learner_that_learnt_on_observations_finds_its_values():
    game = load_game(TWO_ROUNDS)
    learner = tabular_qlearner.QLearner(0, 79)
    ours = Game(TWO_ROUNDS, 0)
    state = game.state_of(ours.decks, [])
    best = state.legal_actions()[-1]
    learner._q_values[str(state.observation_tensor())][best] = 1
    agent = from_open_spiel(learner, game)
    assert {agent.decide(agent.new_memory(0), ours.history(0), ours.observe(0)) for _ in range(8)} == {best}


def test_a_policy_that_spends_some_probability_on_illegal_actions_is_scaled_up():
    class LikeDeepCFR:
        def action_probabilities(self, state):
            return dict.fromkeys(state.legal_actions(), np.float32(1 / 79))

    seen, masks = infostates("micro", 8, 3)
    probs = from_open_spiel(LikeDeepCFR(), load_game("micro")).policy(seen, masks)
    assert np.allclose(probs, masks / masks.sum(axis=1, keepdims=True))


def test_the_compiled_ismcts_bot_is_refused_for_the_python_one():
    compiled = pyspiel.ISMCTSBot(
        0,
        pyspiel.RandomRolloutEvaluator(1, 0),
        2.0,
        10,
        -1,
        pyspiel.ISMCTSFinalPolicyType.MAX_VISIT_COUNT,
        False,
        False,
    )
    with pytest.raises(ValueError, match=r"use open_spiel\.python\.algorithms\.ismcts"):
        from_open_spiel(compiled, load_game("micro"))


def test_the_public_observer_shows_no_hand_and_no_hidden_card():
    game = load_game("mini")
    kind = pyspiel.IIGObservationType(perfect_recall=False, private_info=pyspiel.PrivateInfoType.NONE)
    observer = observation.make_observation(game, kind)

    def shown(deck, move, player):
        world = played(game.rules, deck, move)
        observer.set_from(state := game.state_of(world.decks, world.actions), player)
        return observer.tensor.tolist(), observer.string_from(state, player)

    assert shown("1 2 3 -2 5 L 4", "down -2 a", 0) == shown("1 2 3 4 5 L -2", "down 4 a", 1)
    assert shown("1 2 3 -2 5 L 4", "up -2 a", 0) != shown("1 2 3 4 5 L -2", "up 4 a", 0)


def test_an_observer_of_everyones_cards_is_declined():
    kind = pyspiel.IIGObservationType(perfect_recall=False, private_info=pyspiel.PrivateInfoType.ALL_PLAYERS)
    assert observation.make_observation(load_game("micro"), kind) is None


def test_a_playthrough_is_generated():
    text = generate_playthrough.playthrough("donburiko(rules=micro)", None, seed=0)
    assert "PublicObservationString()" in text
    assert "IsTerminal() = True" in text
