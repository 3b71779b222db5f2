"""Whole games between agents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.shared_noise import SharedNoiseTable
from donburiko_agents.arena.table import Memories, Table
from donburiko_agents.registry import AgentLike, load_all, name_of
from donburiko_env import BatchEnv
from donburiko_env.actions import WAIT
from donburiko_env.agent import remembers
from donburiko_env.core.random_keys import CHOICES, as_seed, streams
from donburiko_env.core.rewards import win_shares
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils.checks import whole_number, whole_numbers


@dataclass(frozen=True)
class Played:
    """Finished games, by seat."""

    points: np.ndarray  # (games, players)
    shares: np.ndarray  # (games, players): each seat's share of the win
    moves: int
    probabilities: np.ndarray | None = None  # (games, steps), if asked for; NaN where no policy drew a move


def play_games(
    agents: Sequence[AgentLike],
    rules: RulesLike = "standard",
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
) -> Played:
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
    table = lay_table(agents, rules, games, seed, seating, names, noise=noise, threads=threads)
    batch = table.batch
    moves = 0
    drawn = []
    if memories is not None:
        table.memories = memories
    if deals is not None:
        batch.reset(seeds=deals)
    for actions in table.turns():
        if watch is not None:
            watch(batch, actions)
        if probabilities:
            drawn.append(np.where(actions == WAIT, np.nan, table.probs))
        batch.step(actions)
        moves += int(np.count_nonzero(actions != WAIT))
    return Played(batch.points, win_shares(batch.final_winners), moves, np.transpose(drawn) if probabilities else None)


def lay_table(
    agents: Sequence[AgentLike],
    rules: RulesLike,
    games: int,
    seed: int | None,
    seating: Any = None,
    names: Sequence[str] = (),
    histories: bool = False,
    noise: Any = None,
    **settings: Any,
) -> Table:
    """A dealt batch with an agent in every seat. `settings` go to `BatchEnv`."""
    rules = as_rules(rules)
    games = whole_number("games", games, 1)
    seed = as_seed(seed)
    if not isinstance(agents, list | tuple) or (seating is None and len(agents) != rules.players):
        raise ValueError(f"agents must be a list with one for each of the {rules.players} seats, or go with a seating")
    if seating is None:
        seating = np.tile(np.arange(rules.players), (games, 1))
    if np.shape(seating) != (games, rules.players):
        raise ValueError(f"seating must have shape {(games, rules.players)}, not {np.shape(seating)}")
    loaded = load_all(agents, rules, seed)
    batch = BatchEnv(
        rules, games, seed, autoreset=False, histories=histories or any(map(remembers, loaded)), **settings
    )
    names = names or list(map(name_of, agents))
    if noise is None:
        table = Table(batch, loaded, streams(seed, CHOICES, np.arange(games)), names)
    else:
        seeds = whole_numbers("noise", noise, 0, 2**63 - 1, games)
        table = SharedNoiseTable(batch, loaded, streams(seeds, CHOICES, 0), names)
    table.seating[:] = whole_numbers("seating", np.ravel(seating), 0, len(agents) - 1).reshape(games, -1)
    return table
