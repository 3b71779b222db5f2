"""Where the games come from, and who played them: some records, a file of them, or a tournament."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any, NamedTuple

from donburiko_agents.arena.play import own_seeds
from donburiko_agents.entrants import name_of
from donburiko_env.records import MAX_LINE, GameRecord
from donburiko_env.utils.textfiles import read_lines
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.runs.recorded import RECORDS, UNSAID, Players, citations, read_games
from donburiko_experiments.tournaments.entrants import numbered
from donburiko_experiments.tournaments.folder import TOURNAMENT
from donburiko_experiments.tournaments.result import TournamentResult


class Source(NamedTuple):
    records: Iterator[GameRecord]
    players: Players  # it has the entrants of every record that has been read
    games: int | None  # if their number is known


def open_source(records: Any, agents: Any, seed: int) -> Source:
    if isinstance(agents, list | tuple):
        agents = dict(zip(numbered([name_of(agent) for agent in agents]), agents, strict=True))
    if not isinstance(agents, Mapping | None):
        raise ValueError(f"agents must be a mapping of the records' names to agents, or a list of them, not {agents!r}")
    if isinstance(records, TournamentResult):
        return _from_tournament(records, dict(agents or {}))
    if isinstance(records, str | os.PathLike):
        path = Path(records).expanduser()
        if TOURNAMENT.has_begun(path):
            return _from_tournament(TournamentResult.load(path), dict(agents or {}))
        lines = read_lines(path / RECORDS if path.is_dir() else path, MAX_LINE)
        return _from_records(read_games(path), agents, sum(line.lstrip().startswith("{") for line in lines), seed)
    if not isinstance(records, Iterable):
        raise ValueError(f"records must be a list of records, a file of them or a tournament, not {records!r:.60}")
    return _from_records(iter(records), agents, len(records) if isinstance(records, Sized) else None, seed)


def labels_in(path: Path) -> set[str]:
    """Of the seats in a tournament's folder, or in a file of records."""
    if TOURNAMENT.has_begun(path):
        return {label.strip() for label in TOURNAMENT.read(path)["entrants"]}
    return {label for record in read_games(path) for label in record.labels}


def _from_tournament(result: TournamentResult, given: dict[str, Any]) -> Source:
    plan = result.plan
    players = Players(plan.rules, result.entrants | given)
    cited = {label.strip(): figures for label, figures in result.to_dict()["agents"].items()}
    for label in players.given.keys() - cited.keys():
        raise ValueError(f"agents names {label!r}, but the tournament's entrants are {list(cited)}")
    seeds = own_seeds(plan.seed, len(cited))
    entrants: Any = [players.entrant(label, cited[label], seed) for label, seed in zip(cited, seeds, strict=True)]
    if not plan.records:
        if len(Lineup.of(players).with_probabilities()) < len(entrants):
            raise ValueError("this tournament kept no records, and can't be played again: run it with --records")
        result = result.played_again(entrants)
    return Source(result.records(), players, plan.games)


def _from_records(
    records: Iterator[GameRecord], given: Mapping[str, Any] | None, games: int | None, seed: int
) -> Source:
    first = next(records, None)
    if first is None:
        raise ValueError("there are no records to measure")
    players = Players(_as_record(first).rules, given)
    for label, own in zip(players.given, own_seeds(seed, len(players.given)), strict=True):
        players.entrant(label, UNSAID, own)
    return Source(_checked(itertools.chain([first], records), players), players, games)


def _checked(records: Iterator[GameRecord], players: Players) -> Iterator[GameRecord]:
    absent = set(players.given)
    for number, record in enumerate(map(_as_record, records)):
        if record.rules != players.rules:
            raise ValueError(f"game {number} has other rules than game 0: {record.rules.differences(players.rules)}")
        for label, cited in citations(record):
            players.entrant(label, cited)
            absent.discard(label)
        yield record
    for label in absent:
        raise ValueError(f"agents names {label!r}, which played in none of these records")


def _as_record(record: Any) -> GameRecord:
    if not isinstance(record, GameRecord):
        raise ValueError(f"records must hold GameRecords, not {record!r:.60}")
    return record
