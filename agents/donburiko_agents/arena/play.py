"""Whole games between agents."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.shared_noise import SharedNoiseTable
from donburiko_agents.arena.table import Memories, Table
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_env import BatchEnv
from donburiko_env.actions import WAIT
from donburiko_env.agent import AnyAgent, has_policy, remembers
from donburiko_env.core.random_keys import AGENTS, CHOICES, as_seed, streams
from donburiko_env.core.rewards import win_shares
from donburiko_env.rules import Rules
from donburiko_env.utils.checks import whole_number, whole_numbers


@dataclass(frozen=True)
class Played:
    """Finished games, by seat."""

    points: np.ndarray  # (games, players)
    shares: np.ndarray  # (games, players): each seat's share of the win
    moves: int
    probabilities: np.ndarray | None = None  # (games, steps), if asked for; NaN where no policy drew a move
    unasked: int = 0  # moves of the first agent that were random, since it had been asked for its `most_moves`


def play_games(
    agents: Sequence[AnyAgent],
    rules: Rules,
    games: int,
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
    most_moves: int | None = None,
) -> Played:
    """The work of the public `play_games`, for live agents."""
    table = lay_table(agents, rules, games, seed, seating, names, noise=noise, threads=threads)
    table.moves_left = most_moves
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
    by_game = np.transpose(drawn) if probabilities else None
    return Played(batch.points, win_shares(batch.final_winners), moves, by_game, max(-(table.moves_left or 0), 0))


def lay_table(
    agents: Sequence[AnyAgent],
    rules: Rules,
    games: int,
    seed: int | None,
    seating: Any = None,
    names: Sequence[str] = (),
    histories: bool = False,
    noise: Any = None,
    **settings: Any,
) -> Table:
    """A dealt batch with an agent in every seat. `settings` go to `BatchEnv`."""
    games = whole_number("games", games, 1)
    seed = as_seed(seed)
    if seating is None and len(agents) != rules.players:
        raise ValueError(f"agents must be a list with one for each of the {rules.players} seats, or go with a seating")
    if seating is None:
        seating = np.tile(np.arange(rules.players), (games, 1))
    if np.shape(seating) != (games, rules.players):
        raise ValueError(f"seating must have shape {(games, rules.players)}, not {np.shape(seating)}")
    reseed(agents, seed)
    batch = BatchEnv(
        rules, games, seed, autoreset=False, histories=histories or any(map(remembers, agents)), **settings
    )
    names = names or [type(agent).__name__ for agent in agents]
    if noise is None:
        table = Table(batch, agents, streams(seed, CHOICES, np.arange(games)), names)
    else:
        seeds = whole_numbers("noise", noise, 0, 2**63 - 1, games)
        table = SharedNoiseTable(batch, agents, streams(seeds, CHOICES, 0), names)
    table.seating[:] = whole_numbers("seating", np.ravel(seating), 0, len(agents) - 1).reshape(games, -1)
    return table


def own_seeds(seed: int, agents: int) -> list[int]:
    """One for each agent, of 31 bits, which any library takes."""
    return (streams(seed, AGENTS, np.arange(agents)) >> np.uint64(33)).tolist()


def reseed(agents: Sequence[AnyAgent], seed: int) -> None:
    """Start afresh the agents that draw their own moves. A policy's are drawn by the table."""
    for agent, own in zip(map(unwrapped, agents), own_seeds(seed, len(agents)), strict=True):
        if not has_policy(agent) and hasattr(agent, "reseed"):
            agent.reseed(own)
