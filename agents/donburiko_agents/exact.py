"""`solve`, `exploitability` and `subgame`. Each checks what a user gave it, and hands that to `solver/`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from donburiko_agents.base.policy import PolicyAgent, policy_of
from donburiko_agents.entrants import AgentLike, enter
from donburiko_agents.results.run_folder import Progress
from donburiko_agents.search.stated_policy import has_stand_in, played_policy
from donburiko_agents.solver.exploit import Exploitability, Exploiter
from donburiko_agents.solver.solve import Convergence, Solution, solve_game
from donburiko_agents.solver.subgames.analysis import policy_where_reached, solve_subgame, trees_of
from donburiko_agents.solver.subgames.subgame import Subgame
from donburiko_agents.solver.subgames.worlds import PublicStates
from donburiko_agents.solver.tabular import TabularPolicy
from donburiko_agents.solver.values import policy_in
from donburiko_env.core.observation import as_observations
from donburiko_env.core.random_keys import as_seed
from donburiko_env.core.rewards import reward_code
from donburiko_env.jit import thread_count
from donburiko_env.public import public_observations
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils import PathLike, as_list, whole_number

LEAST_TARGET = 1e-6  # a stored policy's rounding is not far below it


def solve(
    rules: RulesLike | Subgame = "micro",
    reward: str = "margin",
    target: float = 0.001,
    *,
    honest: Iterable[int] = (),
    out: PathLike | None = None,
    resume: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Solution:
    """Run discounted CFR on one-round, two-player rules until the exact NashConv is at most `target`.

    Args:
        rules: or a two-player `subgame`, which is solved to the end of its round, from the ranges that it holds.
        honest: seats that may not hide a card. NashConv is then that of the game with this bar.
        out: a new folder for checkpoints, and at the end `agent.safetensors`.
        resume: go on from the checkpoint in `out`, to the same target or a smaller one.
        threads: None for all cores. The result doesn't depend on it.
        progress: called with the work done, the work in all, and a note.

    >>> round(solve("micro", target=0.0001).value, 3)
    -1.06
    """
    seats = honest if np.iterable(honest) else as_list(honest)
    barred = tuple(sorted({whole_number("an honest seat", seat, 0, 1) for seat in seats}))
    reward_code(reward)
    is_number = isinstance(target, int | float | np.floating) and not isinstance(target, bool)
    if not is_number or not LEAST_TARGET <= target < np.inf:
        raise ValueError(f"target must be a NashConv of {LEAST_TARGET:g} or more, not {target!r}")
    report = progress or (lambda done, total, note: None)
    if not isinstance(rules, Subgame):
        run = Convergence(as_rules(rules), reward, float(target), barred, report)
        return solve_game(run, thread_count(threads), out, resume)
    if barred or out is not None or resume:
        raise ValueError("honest, out and resume are for whole games, not for a subgame")
    return solve_subgame(Convergence(rules.rules, reward, float(target), (), report), thread_count(threads), rules)


def exploitability(
    agent: AgentLike,
    rules: RulesLike | Subgame | None = None,
    reward: str = "margin",
    *,
    seed: int | None = 0,
    mistakes: int = 5,
    best_response: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Exploitability:
    """How much a best response wins from an agent, exactly, under one-round, two-player rules.

    Args:
        agent: anything that `load` takes, if it has a `policy` and plays it. That is called from one thread at a time.
        rules: by default those that the agent was made for, or else `micro`. A two-player `subgame` is played to the
            end of its round, from the ranges that it holds.
        seed: for loading the agent; it fixes the policy of `search`.
        mistakes: how many of the costliest decisions to list.
        best_response: also keep the best response, as an agent.

    >>> round(exploitability("random", "micro").nash_conv, 6)
    6.298333
    """
    mistakes = whole_number("mistakes", mistakes, 0)
    reward_code(reward)
    entrant = enter(agent, rules.rules if isinstance(rules, Subgame) else rules, seed, default="micro")
    policy = played_policy(entrant.agent, entrant.rules, entrant.name, "exact analysis")
    exploiter = Exploiter(policy, mistakes, best_response)
    if isinstance(rules, Subgame):
        # A mistake's loss depends on how the agent would go on after a move that it never makes. No value does.
        found = exploiter.in_tree(trees_of(rules, reward), policy_in if mistakes else policy_where_reached)
    else:
        found = exploiter.in_game(entrant.rules, reward, thread_count(threads), progress)
    value, *best_values = found.values.tolist()
    about = {"best_response_to": entrant.name, "reward": reward}
    return Exploitability(
        agent=entrant.name,
        rules=entrant.rules,
        reward=reward,
        seed=entrant.seed,
        sha256=entrant.sha256,
        identity=entrant.digest,
        values=[value, -value],
        best_response_values=best_values,
        infosets=found.infosets,
        nodes=found.nodes,
        mistakes=found.mistakes,
        best_response=TabularPolicy.assemble(found.response, entrant.rules, False, about) if best_response else None,
        stand_in=has_stand_in(entrant.agent),
        public_observation=rules.observation.tolist() if isinstance(rules, Subgame) else None,
    )


def subgame(
    rules: RulesLike | None,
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
        rules: None for those that the model was made for.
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
    max_worlds = whole_number("max_worlds", max_worlds, 1)
    max_histories = whole_number("max_histories", max_histories, 1)
    array = as_observations(observation["observation"] if isinstance(observation, dict) else observation, ndim=1)
    entrant = enter("random" if model is None else model, rules)
    if isinstance(entrant.agent, PolicyAgent) and (difference := entrant.agent.rules.differences(entrant.rules)):
        raise ValueError(f"the model {entrant.name} was made for other rules: it has {difference}")
    policy = policy_of(entrant.agent, entrant.rules, entrant.name, "a subgame's model")
    public = PublicStates(entrant.rules, public_observations(entrant.rules, array)[None])
    return Subgame(public, policy, max_worlds, sample, as_seed(seed), max_histories)
