"""Where the games come from, and who played them: some records, a file of them, or a tournament."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from typing import Any

import numpy as np

from donburiko_agents.base.oracle import check_named_as_oracle
from donburiko_agents.entrants import enter_all, name_of, runs_code, weights_hash
from donburiko_env.agent import AnyAgent
from donburiko_env.records import MAX_LINE, GameRecord, iter_records
from donburiko_env.rules import Rules
from donburiko_env.utils.textfiles import read_lines
from donburiko_experiments.bluffs.games import names_in
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.tournaments.chunks import Chunk, play_chunk, record_of
from donburiko_experiments.tournaments.entrants import numbered
from donburiko_experiments.tournaments.folder import TOURNAMENT, chunk_parts
from donburiko_experiments.tournaments.plan import Plan
from donburiko_experiments.tournaments.result import TournamentResult

_BUILT_IN = re.compile(r"(random|greedy|honest|bluffer|champion|nash|style)(:[\w.]+)?(\+honest)?")
_COPY = re.compile(r"#\d+$")


@dataclasses.dataclass(frozen=True)
class Source:
    """A tournament's records come match by match, with its `plan`. `games` is None where their number is not known."""

    records: Iterator[GameRecord]
    lineup: Lineup
    games: int | None
    plan: Plan | None = None


def open_source(records: Any, agents: Any, seed: int) -> Source:
    given = _by_name(agents)
    if isinstance(records, TournamentResult):
        plan = records.plan
        lineup = _entrants(plan, records.to_dict()["agents"], given)
        return Source(records.records(as_played=True), lineup, plan.games, plan)
    if isinstance(records, str | os.PathLike) and Path(records).expanduser().is_dir():
        return _from_folder(Path(records).expanduser(), given)
    if isinstance(records, str | os.PathLike):
        games = sum(line.lstrip().startswith("{") for line in read_lines(records, MAX_LINE))
        return _from_records(iter_records(records), given, games, seed)
    if not isinstance(records, Iterable):
        raise ValueError(f"records must be a list of records, a file of them or a tournament, not {records!r:.60}")
    return _from_records(iter(records), given, len(records) if isinstance(records, Sized) else None, seed)


def built_in_names(path: os.PathLike[str]) -> dict[str, str]:
    """The names in a file of records that are those of built-in agents. None is taken for a file or a module."""
    names = dict.fromkeys(name for record in iter_records(path) for name in names_in(record))
    return {name: bare for name in names if _BUILT_IN.fullmatch(bare := _COPY.sub("", name))}


def _by_name(agents: Any) -> dict[str, Any]:
    if agents is None or isinstance(agents, Mapping):
        return dict(agents or {})
    if isinstance(agents, list | tuple):
        return dict(zip(numbered([name_of(agent) for agent in agents]), agents, strict=True))
    raise ValueError(f"agents must be a mapping of the records' names to agents, or a list of agents, not {agents!r}")


def _from_records(records: Iterator[GameRecord], given: dict[str, Any], games: int | None, seed: int) -> Source:
    first = next(records, None)
    if first is None:
        raise ValueError("there are no records to measure")
    checked = _checked(itertools.chain([first], records), list(given))
    rules = next(checked).rules
    return Source(itertools.chain([first], checked), _lineup(rules, given, seed), games)


def _checked(records: Iterator[GameRecord], names: list[str]) -> Iterator[GameRecord]:
    rules = None
    absent = dict.fromkeys(names)
    for number, record in enumerate(records):
        if not isinstance(record, GameRecord):
            raise ValueError(f"records must hold GameRecords, not {record!r:.60}")
        rules = rules or record.rules
        if record.rules != rules:
            raise ValueError(f"game {number} has other rules than game 0: {record.rules.differences(rules)}")
        for name in names_in(record):
            if name not in names:
                raise ValueError(
                    f"game {number} was played by {name!r}, which is not among the agents given {names}. "
                    "Give the agent that played under that name (--agent NAME=AGENT), or None for a person"
                )
            absent.pop(name, None)
        yield record
    for name in absent:
        raise ValueError(f"agents names {name!r}, which played in none of these records")


def _lineup(rules: Rules, given: Mapping[str, Any], seed: int) -> Lineup:
    # Each keeps its place, and with it the seed that a tournament gave it.
    loaded = [
        one.agent for one in enter_all(["random" if agent is None else agent for agent in given.values()], rules, seed)
    ]
    agents: list[AnyAgent | None] = []
    for (name, agent), live in zip(given.items(), loaded, strict=True):
        agents.append(None if agent is None else live)
        check_named_as_oracle(name, live)
    return Lineup(rules, list(given), agents)


def _entrants(plan: Plan, entrants: Mapping[str, Any], given: Mapping[str, Any]) -> Lineup:
    """Those that are not `given` are loaded as the tournament cites them, unless that would run code."""
    for name in given.keys() - set(plan.names):
        raise ValueError(f"agents names {name!r}, but the tournament's entrants are {list(plan.names)}")
    agents = {name: given[name] if name in given else entrants[name]["source"] for name in plan.names}
    for name in plan.names:
        if name not in given and runs_code(agents[name]):
            raise ValueError(f"a saved run never runs code or asks a model, so {_give_again(name, agents[name])}")
    try:
        lineup = _lineup(plan.rules, agents, plan.seed)
    except ValueError as error:
        raise ValueError(f"{error}. If an entrant was a live agent or has moved, give it again by name") from error
    for name, agent in zip(plan.names, lineup.agents, strict=True):
        if agent is not None and entrants[name]["sha256"] not in (None, weights_hash(agent)):
            raise ValueError(f"the agent given for {name!r} has other weights than the one that played")
    return lineup


def _give_again(name: str, source: str) -> str:
    return f"give {name!r} again, as in --agent '{name}={source}' or agents={{{name!r}: {source!r}}}"


def _from_folder(folder: Path, given: Mapping[str, Any]) -> Source:
    run = TOURNAMENT.read(folder)
    try:
        plan = Plan.from_dict(run["plan"])
        entrants = run["about"]["entrants"]
    except (KeyError, TypeError):
        raise ValueError(f"the run in {folder} is unfinished or damaged: resume it") from None
    lineup = _entrants(plan, entrants, given)
    if not plan.records and len(lineup.with_probabilities()) < len(plan.names):
        raise ValueError(f"the run in {folder} kept no records, and can't be played again: run it with --records")
    chunks = (_chunk(folder, plan, lineup, index) for index in range(plan.chunks))
    records = (record for index, chunk in enumerate(chunks) for record in _records_of(plan, index, chunk))
    return Source(records, lineup, plan.games, plan)


def _chunk(folder: Path, plan: Plan, lineup: Lineup, index: int) -> Chunk:
    """With its moves. If the run kept none, its seed plays them again."""
    if (arrays := chunk_parts(plan)[index].read(folder)) is None:
        raise ValueError(f"chunk {index} of the run in {folder} is missing or damaged: resume it")
    saved = Chunk(**arrays)
    if plan.records:
        return saved
    agents = enter_all(lineup.agents, plan.rules)
    again = Chunk(**play_chunk(dataclasses.replace(plan, records=True), agents, None, index))
    if not np.array_equal(again.points, saved.points):
        raise ValueError(f"the agents given for {list(plan.names)} don't repeat the games of {folder}")
    return again


def _records_of(plan: Plan, index: int, chunk: Chunk) -> Iterator[GameRecord]:
    ends = chunk.lengths.cumsum(dtype=np.int64)
    for number, length, end in zip(plan.numbers(plan.games_of(index)).tolist(), chunk.lengths, ends, strict=True):
        moves = slice(end - length, end)
        record = record_of(plan, [{}] * len(plan.names), number, chunk.actions[moves].tolist())
        yield dataclasses.replace(record, probabilities=tuple(chunk.probabilities[moves].tolist()))
