"""`deception`: put each hidden card of some games to its victim again, face up, a batch of games at a time."""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.base.oracle import sees_all_cards
from donburiko_agents.entrants import AgentLike
from donburiko_agents.results.run_folder import versions
from donburiko_env.core.random_keys import as_seed
from donburiko_env.records import GameRecord
from donburiko_env.utils import PathLike, one_of, whole_number
from donburiko_experiments.bluffs import totals
from donburiko_experiments.bluffs.asking import ask_again
from donburiko_experiments.bluffs.belief import measure_belief
from donburiko_experiments.bluffs.cards import hidden_cards
from donburiko_experiments.bluffs.checks import check_moves, warn_of_misfits
from donburiko_experiments.bluffs.figures import ACTION, BELIEF, BUCKETS, ERRORS, WORTH, bucket_of
from donburiko_experiments.bluffs.folder import open_folder
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.bluffs.result import FORMAT, VERSION, Deception
from donburiko_experiments.bluffs.sources import Source, open_source
from donburiko_experiments.bluffs.tables import also_differs
from donburiko_experiments.bluffs.worth import measure_worth
from donburiko_experiments.runs.executors import in_order, open_executor
from donburiko_experiments.runs.recorded import Players, citations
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


class _Measured(NamedTuple):
    games: Games
    cards: np.ndarray  # each followed by the blind hider's
    fits: dict[str, np.ndarray]  # from `check_moves`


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
    arrays: bool = False,
    workers: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Deception:
    """Measure what each hidden card made the next opponent do and believe, and what hiding it was worth.

    Each figure comes with `blind_FIGURE`, that of a random card of the same hand hidden on the same row, and
    `excess_FIGURE`, their difference.

    Args:
        records: games under one set of rules: some records, a file of them, a tournament's result or its folder.
        agents: the records' names mapped to the agents that played, as `tournament` takes them, or to None for a
            person. Only those that can't be loaded from what the records cite are needed: live agents, and those
            that run code or ask a model. A tournament's result still has these too.
        belief: also measure beliefs, which takes most of the time.
        rollouts: pairs of them for each card's worth; 0 for none.
        reward: `margin` counts worth in points at the end of the round, and `win` in win share at the end of the game.
        ask: also ask the victims that only act, have a memory, search or see all cards.
        seed: for the rollouts, and for the agents that are asked again.
        decisions: keep the games and a row for each decision in the result. Memory then grows with the games.
        out: a new folder for the figures, the pictures and `decisions.csv`.
        arrays: also write the labelled data to `out`.
        workers: measure on this many processes. The result is the same.
        progress: called with the games finished and the games in all, if that number is known.

    >>> from donburiko_experiments import tournament
    >>> records = tournament(["bluffer", "random"], "duel", games=40, records=True).records()
    >>> deception(records).to_dict()["victims"]["random"]["all"]["effect"]
    0.0
    """
    rollouts = whole_number("rollouts", rollouts, 0, MAX_ROLLOUTS)
    settings = _Settings(bool(belief), rollouts, one_of("reward", reward, WORTH), bool(ask), as_seed(seed))
    figures = ACTION | (ERRORS | BELIEF if belief else {}) | (WORTH[reward] if rollouts else {})
    if arrays and out is None:
        raise ValueError("arrays needs out, the folder to write them to")
    sums: dict[totals.Group, Any] = defaultdict(float)
    fits: dict[str, Any] = defaultdict(float)
    deals: dict[Any, int] = {}
    kept_records: list[GameRecord] = []
    kept_cards = []
    done = 0
    with open_folder(out) as folder, open_executor(workers, None, None) as pool:
        source = open_source(records, agents, settings.seed)
        earlier = _fallbacks(source.players)
        for batch, lineup, found in _measured(source, settings, pool, _BATCHES_A_WORKER * (workers or 1)):
            if ask:
                ask_again(found.cards, found.games, batch, lineup, settings.seed)
            added = totals.no_totals(BUCKETS, len(lineup.names), lineup.rules.players, figures)
            buckets = np.array([bucket_of(record, deals) for record in batch])
            totals.add_cards(added, found.cards, found.games.seating, buckets, figures)
            for group, part in totals.by_group(added, lineup.names).items():
                sums[group] += part
            for label, fit in found.fits.items():
                fits[label] += fit
            played = found.cards[~found.cards["blind"]]
            if folder is not None:
                folder.add(batch, done, played)
            if decisions or arrays:
                played["game"] += done
                kept_records += batch
                kept_cards.append(played)
            done += len(batch)
            if progress is not None and source.games is not None:
                progress(done, max(source.games, done))
        warn_of_misfits(fits)
        summary = {
            "format": FORMAT,
            "version": VERSION,
            "rules": lineup.rules.to_dict(),
            "games": done,
            **dataclasses.asdict(settings),
            "versions": versions(),
            "entrants": {label: entrant and entrant.cited() for label, entrant in source.players.entrants.items()},
            "also_differs": also_differs(lineup.rules),
            "sees_all_cards": list(itertools.compress(lineup.names, map(sees_all_cards, lineup.agents))),
            "fallbacks": {label: now - earlier.get(label, 0) for label, now in _fallbacks(source.players).items()},
            **totals.summarise(sums, figures),
        }
        result = Deception(summary, (kept_records, np.concatenate(kept_cards)) if kept_cards else None)
        if folder is not None:
            folder.finish(result, source.players, arrays)
    return result


def _measured(
    source: Source, settings: _Settings, pool: Executor | None, ahead: int
) -> Iterator[tuple[list[GameRecord], Lineup, _Measured]]:
    batches = _batches(source.records)
    first = 0
    while some := list(itertools.islice(batches, ahead)):
        lineup = Lineup.of(source.players)
        tasks = []
        for batch in some:
            seats = itertools.chain.from_iterable(map(citations, batch))
            unidentified = {label for label, cited in seats if not (cited and cited.get("identity"))}
            tasks.append((Games.from_records(batch, lineup.names, first), unidentified))
            first += len(batch)
        # The others are asked in this process, and need not be fit to travel.
        known = lineup.with_probabilities()
        portable = [agent if place in known else None for place, agent in enumerate(lineup.agents)]
        measure = functools.partial(_measure, dataclasses.replace(lineup, agents=portable), settings)
        yield from zip(some, itertools.repeat(lineup), in_order(pool, measure, tasks), strict=False)


def _batches(records: Iterator[GameRecord]) -> Iterator[list[GameRecord]]:
    """Each holds whole matches."""
    batch: list[GameRecord] = []
    for record in records:
        match = record.match
        goes_on = batch and match and match.games > 1 and batch[-1].match and batch[-1].match.number == match.number
        if len(batch) >= _BATCH_GAMES and not goes_on:
            yield batch
            batch = []
        batch.append(record)
    yield batch


def _measure(lineup: Lineup, settings: _Settings, task: tuple[Games, set[str]]) -> _Measured:
    games, unidentified = task
    fits = check_moves(games, lineup, unidentified)
    cards = hidden_cards(games, control=True)
    for victim in lineup.with_probabilities() if settings.ask else lineup.quick():
        lineup.measure_action(cards, victim)
    if settings.belief:
        measure_belief(cards, lineup)
    if settings.rollouts:
        measure_worth(cards, lineup, settings.rollouts, settings.reward, settings.seed)
    return _Measured(games, cards.table, fits)


def _fallbacks(players: Players) -> dict[str, int]:
    counts = {label: getattr(one and one.agent, "fallbacks", None) for label, one in players.entrants.items()}
    return {label: count for label, count in counts.items() if isinstance(count, int)}
