"""`subgame`: from an observation to all the worlds that share its public state."""

from typing import Any

import numpy as np

from donburiko_agents.base.policy import PolicyAgent, policy_of
from donburiko_agents.base.repeats import distinct
from donburiko_agents.entrants import AgentLike, load, name_of
from donburiko_agents.solver.size import TooLargeError
from donburiko_agents.solver.subgames.ranges import Ranges
from donburiko_agents.solver.subgames.subgame import Subgame
from donburiko_agents.solver.subgames.worlds import PublicStates
from donburiko_env.core.observation import as_observations
from donburiko_env.core.random_keys import WORLDS, as_seed, streams
from donburiko_env.public import public_observations
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils import whole_number


def subgame(
    rules: RulesLike,
    observation: Any,
    model: AgentLike | None = None,
    *,
    max_worlds: int = 1_000_000,
    sample: bool = False,
    seed: int | None = 0,
    max_histories: int = 50_000_000,
) -> Subgame:
    """All the worlds that share an observation's public state, with their chance and each seat's reach.

    Args:
        observation: any seat's, or the public one. Only its public part is used.
        model: the policy that every seat has played: anything that `load` takes. None is `random`.
        max_worlds: with more worlds than this, it raises a ValueError that says how many there are.
        sample: draw `max_worlds` of them instead of raising. Those that are drawn twice are listed once.
        seed: for that sample, and for the decks of the worlds' later rounds.
        max_histories: `solve` and `exploitability` refuse the subgame if its round can end in more ways than this.

    >>> from donburiko_env import Game
    >>> game = Game("micro", decks=["1 2 5 4 3 -2 L"])
    >>> game.step("down 5 a")
    >>> part = subgame("micro", game.observation(1))
    >>> len(part), part.reach[0].tolist()
    (20, [0.25, 1.0])
    """
    rules = as_rules(rules)
    max_worlds = whole_number("max_worlds", max_worlds, 1)
    max_histories = whole_number("max_histories", max_histories, 1)
    seed = as_seed(seed)
    array = as_observations(observation["observation"] if isinstance(observation, dict) else observation, ndim=1)
    public = PublicStates(rules, public_observations(rules, array)[None])
    count = int(public.world_counts[0])
    if count > max_worlds and not sample:
        raise TooLargeError(
            f"this public state has {count:,} worlds, and max_worlds is {max_worlds:,}: "
            "raise max_worlds, or pass sample=True to draw that many"
        )
    model = "random" if model is None else model
    live = load(model, rules) if isinstance(model, str) or not isinstance(model, PolicyAgent) else model
    if isinstance(live, PolicyAgent) and live.rules != rules:
        raise ValueError(f"the model {name_of(model)} was made for other rules: it has {live.rules.differences(rules)}")
    policy = policy_of(live, rules, name_of(model), "a subgame's model")
    ranges = _sample(public, max_worlds, seed) if count > max_worlds else Ranges.of_all_worlds(public)
    reach = np.column_stack([ranges.reach(policy, seat) for seat in range(rules.players)])
    return Subgame(ranges, reach, count > max_worlds, seed, max_histories)


def _sample(public: PublicStates, count: int, seed: int) -> Ranges:
    drawn = public.sampled_worlds(streams(seed, WORLDS, np.arange(count)))
    first, which = distinct(drawn.view(np.int8).reshape(count, -1))
    worlds = drawn[first]
    worlds["chance"] *= np.bincount(which)
    return Ranges(public, worlds, np.zeros(len(worlds), np.int64))
