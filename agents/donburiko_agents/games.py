"""Whole games between agents that are given by name, or live."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from donburiko_agents.arena import play
from donburiko_agents.arena.table import Memories
from donburiko_agents.arena.trajectories import Trajectories, trajectories_at
from donburiko_agents.entrants import AgentLike, enter_all
from donburiko_env import BatchEnv
from donburiko_env.agent import AnyAgent
from donburiko_env.core.random_keys import as_seed
from donburiko_env.rules import Rules, RulesLike


def play_games(
    agents: Sequence[AgentLike],
    rules: RulesLike | None = None,
    games: int = 1000,
    seed: int | None = 0,
    *,
    seating: Any = None,
    deals: Any = None,
    names: Sequence[str] = (),
    watch: Callable[[BatchEnv, np.ndarray], None] | None = None,
    threads: int | None = None,
    memories: dict[int, Memories] | None = None,
    probabilities: bool = False,
    noise: Any = None,
) -> play.Played:
    """Play `games` games to their ends, in one batch.

    Args:
        agents: names or live agents, one for each seat unless there is a `seating`.
        seating: (games, players) indices into `agents`.
        deals: a seed for each game, which is then dealt like `Game(rules, that seed)`. `seed` still draws the actions.
        names: what errors call the agents.
        watch: called with the batch and the coming actions before each step.
        memories: a dict, empty at first, in which agents' memories are kept. Give it again with the same seating, and
            each game is the next of a match.
        probabilities: keep the probability with which each move was drawn.
        noise: a seed for each game, which then draws its actions by round and turn. Other agents that are given the
            same `deals` and `noise` play the same games, until their policies differ.

    >>> played = play_games(["honest", "random"], "duel", games=200)
    >>> bool(played.shares[:, 0].mean() > 0.9)
    True
    """
    seed = as_seed(seed)
    live, own_names, rules = _entered(agents, rules, seed)
    return play.play_games(
        live,
        rules,
        games,
        seed,
        seating=seating,
        deals=deals,
        names=names or own_names,
        watch=watch,
        threads=threads,
        memories=memories,
        probabilities=probabilities,
        noise=noise,
    )


def collect_trajectories(
    agents: Sequence[AgentLike],
    rules: RulesLike | None = None,
    games: int = 1000,
    seed: int | None = 0,
    reward: str = "win",
    *,
    seating: Any = None,
    states: bool = False,
    histories: bool = False,
) -> Trajectories:
    """Play whole games, and return every seat's trajectory. `agents` and `seating` are as for `play_games`.

    >>> trajectories = collect_trajectories(["bluffer", "honest"], "duel", games=10)
    >>> len(trajectories), trajectories[0].observations.shape[1], abs(trajectories[0].rewards.sum()).item()
    (20, 75, 1.0)
    """
    seed = as_seed(seed)
    live, names, rules = _entered(agents, rules, seed)
    table = play.lay_table(live, rules, games, seed, seating, names, histories=histories, reward=reward)
    return trajectories_at(table, states)


def _entered(
    agents: Sequence[AgentLike], rules: RulesLike | None, seed: int
) -> tuple[list[AnyAgent], list[str], Rules]:
    if not isinstance(agents, list | tuple) or not agents:
        raise ValueError(f"agents must be a list with one for each seat, or go with a seating, not {agents!r}")
    entrants = enter_all(agents, rules, seed)
    return [one.agent for one in entrants], [one.name for one in entrants], entrants[0].rules
