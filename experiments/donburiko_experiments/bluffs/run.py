"""`deception`: put each hidden card of some games to its victim again, face up, a batch of games at a time."""

import contextlib
import dataclasses
import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from donburiko_agents.base.oracle import sees_all_cards
from donburiko_agents.entrants import AgentLike
from donburiko_agents.results.run_folder import versions
from donburiko_env.core.random_keys import as_seed
from donburiko_env.records import GameRecord
from donburiko_env.utils import PathLike, check_new, one_of, whole_number
from donburiko_experiments.bluffs import totals
from donburiko_experiments.bluffs.action import measure_action
from donburiko_experiments.bluffs.asking import ask_again
from donburiko_experiments.bluffs.belief import measure_belief
from donburiko_experiments.bluffs.cards import hidden_cards
from donburiko_experiments.bluffs.checks import check_moves, warn_of_misfits
from donburiko_experiments.bluffs.counts import BUCKETS
from donburiko_experiments.bluffs.folder import DeceptionFolder
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.bluffs.result import FORMAT, VERSION, Deception
from donburiko_experiments.bluffs.sources import Source, open_source
from donburiko_experiments.bluffs.tables import also_differs
from donburiko_experiments.bluffs.worth import measure_worth
from donburiko_experiments.runs.executors import in_order, open_executor
from donburiko_experiments.tournaments.result import TournamentResult

ROLLOUTS = 2
MAX_ROLLOUTS = 100_000
_BATCH_GAMES = 200
_BATCHES_A_WORKER = 4  # that are read ahead


@dataclasses.dataclass(frozen=True)
class _Settings:
    belief: bool
    rollouts: int
    reward: str
    ask: bool
    seed: int


def deception(
    records: Iterable[GameRecord] | PathLike | TournamentResult,
    agents: Mapping[str, AgentLike | None] | Sequence[AgentLike] | None = None,
    *,
    belief: bool = True,
    rollouts: int = ROLLOUTS,
    reward: str = "margin",
    ask: bool = False,
    seed: int | None = 0,
    decisions: bool = False,
    out: PathLike | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Deception:
    """Measure what each hidden card made the next opponent do and believe, and what hiding it was worth.

    Args:
        records: games under one set of rules: some records, a file of them, a tournament's result or its folder.
        agents: the records' names mapped to the agents that played, as `tournament` takes them, or to None for a
            person. A tournament knows its own, except live agents and those that run code or ask a model.
        belief: also measure beliefs, which takes most of the time.
        rollouts: pairs of them for each card's worth; 0 for none.
        reward: `margin` counts worth in points at the end of the round, and `win` in win share at the end of the game.
        ask: also ask the victims that only act, have a memory, search or see all cards.
        seed: for the rollouts, and for the agents that are asked again.
        decisions: keep the games and a row for each decision in the result. Memory then grows with the games.
        out: a new folder for the figures, the pictures and `decisions.csv`.
        workers: measure on this many processes. The result is the same.
        progress: called with the games finished and the games in all, if that number is known.

    >>> from donburiko_experiments import tournament
    >>> records = tournament(["bluffer", "random"], "duel", games=40, records=True).records()
    >>> deception(records, ["bluffer", "random"]).to_dict()["victims"]["random"]["all"]["effect"]
    0.0
    """
    rollouts = whole_number("rollouts", rollouts, 0, MAX_ROLLOUTS)
    settings = _Settings(bool(belief), rollouts, one_of("reward", reward, totals.WORTH), bool(ask), as_seed(seed))
    figures = totals.ACTION | (totals.BELIEF if belief else {}) | (totals.WORTH[reward] if rollouts else {})
    if out is not None:
        check_new(out)
    source = open_source(records, agents, settings.seed)
    lineup = source.lineup
    sums = totals.no_totals(BUCKETS, len(lineup.names), lineup.rules.players, figures)
    fits = np.zeros((len(lineup.names), 3))
    fallbacks = _fallbacks(lineup)
    kept = []
    done = 0
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(open_executor(workers, None, None))
        folder = None if out is None else stack.enter_context(DeceptionFolder(out))
        for batch, games, table, fit in _measured(source, settings, pool, _BATCHES_A_WORKER * (workers or 1)):
            if ask:
                ask_again(table, games, batch, lineup, _match(source), settings.seed)
            totals.add_cards(sums, table, games.seating, _buckets(source, batch, games), figures)
            fits += fit
            if folder is not None:
                folder.add(batch, games, table)
            if decisions:
                kept.append((batch, games.numbers, table))
            done += len(batch)
            if progress is not None and source.games is not None:
                progress(done, max(source.games, done))
        warn_of_misfits(fits, lineup.names)
        summary = {
            "format": FORMAT,
            "version": VERSION,
            "rules": lineup.rules.to_dict(),
            "games": done,
            **dataclasses.asdict(settings),
            "versions": versions(),
            "also_differs": also_differs(lineup.rules),
            "sees_all_cards": list(itertools.compress(lineup.names, map(sees_all_cards, lineup.agents))),
            "fallbacks": {name: count - fallbacks[name] for name, count in _fallbacks(lineup).items()},
            **totals.summarise(sums, lineup.names, figures),
        }
        result = Deception(summary, _in_order_of_games(kept) if decisions else None)
        if folder is not None:
            folder.finish(result, lineup)
    return result


def _match(source: Source) -> int:
    return source.plan.match if source.plan else 1


def _measured(
    source: Source, settings: _Settings, pool: Executor | None, ahead: int
) -> Iterator[tuple[list[GameRecord], Games, np.ndarray, np.ndarray]]:
    """Each batch as records and as arrays, with its hidden cards and what `check_moves` found."""
    lineup = source.lineup
    known = lineup.with_probabilities()
    # The others are asked in this process, and need not be fit to travel.
    portable = dataclasses.replace(
        lineup, agents=[agent if place in known else None for place, agent in enumerate(lineup.agents)]
    )
    batches = _batches(source)
    while some := list(itertools.islice(batches, ahead)):
        tasks = [(games, _drawn(batch, games)) for batch, games in some]
        found = in_order(pool, _measure, (portable, settings), tasks)
        for (batch, games), (table, fits) in zip(some, found, strict=True):
            yield batch, games, table, fits


def _batches(source: Source) -> Iterator[tuple[list[GameRecord], Games]]:
    """Each holds whole matches."""
    size = max(_BATCH_GAMES // _match(source), 1) * _match(source)
    places = {name: place for place, name in enumerate(source.lineup.names)}
    start = 0
    while batch := list(itertools.islice(source.records, size)):
        played = range(start, start + len(batch))
        numbers = source.plan.numbers(played) if source.plan else np.array(played)
        yield batch, Games.from_records(batch, numbers, places)
        start = played.stop


def _drawn(batch: Sequence[GameRecord], games: Games) -> np.ndarray:
    """The probability with which each of `games.actions` was drawn, or NaN."""
    drawn = np.full(games.actions.shape, np.nan)
    for row, record in zip(drawn, batch, strict=True):
        if record.probabilities and len(record.probabilities) == len(record.actions):
            row[: len(record.actions)] = record.probabilities
    return drawn


def _measure(lineup: Lineup, settings: _Settings, task: tuple[Games, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    games, drawn = task
    fits = check_moves(games, lineup, drawn)
    cards = hidden_cards(games)
    for victim in lineup.with_probabilities() if settings.ask else lineup.quick():
        measure_action(cards, lineup, victim)
    if settings.belief:
        measure_belief(cards, lineup)
    if settings.rollouts:
        measure_worth(cards, lineup, settings.rollouts, settings.reward, settings.seed)
    return cards.table, fits


def _buckets(source: Source, batch: Sequence[GameRecord], games: Games) -> np.ndarray:
    """A tournament knows its deals and matches. Elsewhere, games on the same first deck are one deal."""
    if source.plan:
        return games.numbers // (len(source.plan.seatings) * source.plan.match) % BUCKETS
    return np.array([zlib.crc32(repr(record.decks[:1]).encode()) % BUCKETS for record in batch])


def _fallbacks(lineup: Lineup) -> dict[str, int]:
    counts = (getattr(agent, "fallbacks", None) for agent in lineup.agents)
    return {name: count for name, count in zip(lineup.names, counts, strict=True) if isinstance(count, int)}


def _in_order_of_games(kept: list[tuple[list[GameRecord], np.ndarray, np.ndarray]]) -> tuple[list[Any], np.ndarray]:
    """All the records, and one table whose `game` is a place among them."""
    records: dict[int, GameRecord] = {}
    for batch, numbers, table in kept:
        records.update(zip(numbers.tolist(), batch, strict=True))
        table["game"] = numbers[table["game"]]
    return [records[number] for number in sorted(records)], np.concatenate([table for _, _, table in kept])
