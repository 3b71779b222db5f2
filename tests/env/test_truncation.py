"""Games that are cut short from outside, the parallel API, and code that ignores masks."""

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import parallel_api_test
from pettingzoo.utils import BaseWrapper

from donburiko_env import IllegalActionError, donburiko_v0
from tests.helpers import TABLES


def ends(env):
    """The number of moves made, and each agent's last `terminated` and `truncated`."""
    moves, flags = 0, {}
    env.reset(seed=0)
    for agent in env.agent_iter(1000):
        observation, _, *flags[agent], _ = env.last()
        moves += not any(flags[agent])
        env.step(None if any(flags[agent]) else observation["action_mask"].argmax())
    assert not env.agents
    return moves, list(flags.values())


@pytest.mark.parametrize(("name", "flags"), [("terminations", [True, False]), ("truncations", [False, True])])
def test_a_wrapper_can_end_a_game(name, flags):
    class OneMove(BaseWrapper):
        def step(self, action):
            super().step(action)
            getattr(self, name).update(dict.fromkeys(self.agents, True))

    assert ends(OneMove(donburiko_v0.env(3))) == (1, [flags] * 3)


def test_max_cycles_counts_a_move_for_each_player():
    assert ends(donburiko_v0.env(3, max_cycles=2)) == (6, [[False, True]] * 3)
    with pytest.raises(ValueError, match="max_cycles"):
        donburiko_v0.env(max_cycles=0)


@pytest.mark.parametrize("cycles", [5, 1000])
@pytest.mark.parametrize("rules", TABLES)
def test_pettingzoos_parallel_api_test(rules, cycles):
    parallel_api_test(donburiko_v0.parallel_env(rules=rules), cycles)


def test_max_cycles_counts_the_steps_of_the_parallel_env():
    env = pettingzoo.make("parallel", "donburiko-v0", max_cycles=3)
    (observations, infos), cut = env.reset(seed=0), []
    while env.agents:
        mover = infos["player_0"]["active_agent"]
        observations, _, _, truncations, infos = env.step({mover: observations[mover]["action_mask"].argmax()})
        cut.append(all(truncations.values()))
    assert cut == [False, False, True]


def test_an_illegal_move_says_what_to_pass_for_a_random_warm_up():
    strict, lenient = donburiko_v0.env(), donburiko_v0.env(on_illegal="forfeit")
    strict.reset(seed=0)
    lenient.reset(seed=0)
    illegal = np.argmin(strict.last()[0]["action_mask"])
    with pytest.raises(IllegalActionError, match=r"Tianshou.*on_illegal='forfeit'"):
        strict.step(illegal)
    lenient.step(illegal)
    assert all(lenient.terminations.values())
