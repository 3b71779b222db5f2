import numpy as np
import pytest

pytest.importorskip("sb3_contrib", reason="needs the [train] extra")

import torch

from donburiko_agents.training.common import Experience, neurd_loss, sampled_advantages
from donburiko_agents.training.learners.rnad import (
    RNaDSettings,
    opponent_ratios,
    v_trace,
)
from donburiko_env import Rules, fields
from tests.agents.training.making import make_learner


@pytest.mark.parametrize(("trace", "first"), [(1.0, 0.5 + 0.2 + (1 - 0.3)), (0.5, 0.5 + 0.2 + (0.4 + 1 - 0.3) / 2)])
def test_returns_in_the_regularised_game_are_those_worked_out_by_hand(trace, first):
    paid, values = np.array([0.1, 0.2, 0.3], "f4"), np.array([9, 9, 0.4], "f4")
    assert v_trace(three_moves([1.0, 1, 1]), paid, values, trace) == pytest.approx([first, -1 + 0.3, 1])


def three_moves(ratios):
    nothing = Experience(*[None] * len(Experience._fields))
    moves = {"games": [0, 0, 0], "seats": [0, 1, 0], "rewards": [0.5, -1, 1], "ratios": ratios, "returns": [[0.0, 0]]}
    return nothing._replace(**{name: np.array(values) for name, values in moves.items()})


def test_a_return_follows_later_moves_by_their_ratios():
    returns = v_trace(three_moves([7.0, 0.5, 0.25]), np.zeros(3, "f4"), np.array([2, 3, 0.4], "f4"), 1.0)
    assert returns == pytest.approx([2 + 0.5 * (0.5 + 0.4 + 0.25 * (1 - 0.4) - 2), 3 + 0.25 * (-1 - 3), 1])


def test_a_decision_weighs_as_the_opponents_ratios_in_its_own_round():
    observations = np.zeros((3, 75), np.int8)
    played = three_moves([0.5, 0.25, 9])._replace(observations=observations)
    assert opponent_ratios(played).tolist() == [1, 0.5, 0.25]
    fields(observations)["round"][2] = 1
    assert opponent_ratios(played).tolist() == [1, 0.5, 1]


def test_the_mean_advantage_vanishes_at_the_regularised_equilibrium_and_is_exact_elsewhere():
    values, anchor, weight = torch.tensor([0.3, 0.0, -0.1]), torch.tensor([0.2, 0.7, 0.1]).log(), 0.2

    def mean_advantages(log_probs):
        probs, penalties = log_probs.exp(), weight * (log_probs - anchor)
        return probs @ sampled_advantages(probs.expand(3, 3), penalties.expand(3, 3), torch.arange(3), values - 5)

    assert mean_advantages((anchor + values / weight).log_softmax(0)).abs().max() < 1e-5
    assert mean_advantages(anchor).tolist() == pytest.approx([0.25, -0.05, -0.15], abs=1e-5)


def test_neurd_moves_logits_by_their_advantages_but_not_past_the_threshold():
    logits = torch.tensor([[4.0, -2, 1, 1, 99]] * 2, requires_grad=True)
    advantages = torch.tensor([[1.0, -1, 2, 6, 7], [-1, 1, 2, 6, 7]])
    neurd_loss(logits, logits < 99, advantages, threshold=2).backward()
    assert (-2 * logits.grad).tolist() == [[-2, -2, 0, 4, 0], [-3, -1, 0, 4, 0]]


def test_the_target_network_becomes_the_next_regularisation_policy():
    rnad = make_learner(Rules.preset("micro"), method="rnad", steps=1000, iterations=2, rollout=128, width=16)
    start = rnad.target["row"].weight.clone()
    while rnad.done < 0.5:
        rnad.update()
    reached = rnad.target["row"].weight.clone()
    assert torch.equal(rnad.newer["row"].weight, start)
    rnad.update()
    assert torch.equal(rnad.older["row"].weight, start)
    assert torch.equal(rnad.newer["row"].weight, reached)
    assert not torch.equal(reached, start)


@pytest.mark.parametrize(("steps", "asked", "iterations"), [(1000, None, 2), (25_000_000, None, 10), (1000, 7, 7)])
def test_the_iterations_fit_the_run_unless_they_are_given(steps, asked, iterations):
    rnad = make_learner(Rules.preset("micro"), method="rnad", steps=steps, iterations=asked, width=8)
    assert rnad.iterations == iterations


def test_the_default_clip_leaves_a_rare_actions_advantage_whole():
    probs = torch.tensor([[0.001, 0.999]])
    advantages = sampled_advantages(probs, torch.zeros(1, 2), torch.tensor([0]), torch.tensor([1.0]))
    assert 990 < advantages[0, 0] < RNaDSettings().advantage_clip
