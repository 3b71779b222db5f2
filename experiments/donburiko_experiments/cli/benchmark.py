"""`donburiko benchmark`."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

import typer

import donburiko_experiments
from donburiko_env.utils import plain
from donburiko_experiments.benchmarks.suite import TRACKS
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import say, show, working


def benchmark(
    agents: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT|TRACK=AGENT...",
            help="A name, a file or module:factory: one for all tracks, or one for each.",
        ),
    ],
    track: Annotated[
        list[str] | None, typer.Option(help=f"{', '.join(TRACKS)}. Repeat it. By default, all that the agent can play.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="What the report and a leaderboard call the entry.")] = None,
    cost: Annotated[str | None, typer.Option(help="What its training cost, such as '3 hours on one GPU'.")] = None,
    workers: shared.Workers = None,
    ray: shared.Ray = None,
    resume: shared.Resume = False,
    out: shared.Out = None,
    as_json: shared.Json = False,
    group: Annotated[
        bool, typer.Option("--group", help="Score the agents as one group, such as a method's seeds.")
    ] = False,
    quick: Annotated[bool, typer.Option("--quick", help="A first look: few games, and a weaker responder.")] = False,
    calls: Annotated[
        int | None, typer.Option(help="The most times that the agent is called in all, for a slow or costly one.")
    ] = None,
) -> None:
    """Score an agent on the frozen tracks, whose figures compare across papers."""
    entry = _members(agents) if group else _entry(agents)
    tracks = list(map(plain, track)) if track else None
    how: dict[str, Any] = {"out": out, "resume": resume, "workers": workers, "ray": ray, "quick": quick, "calls": calls}
    notes = itertools.count()
    with working("Benchmarking") as update:

        def report(done: int, total: int, note: str) -> None:
            if next(notes) == 0:
                say(note)
            else:
                update(done, total, note)

        result = donburiko_experiments.benchmark(entry, tracks, name=name, cost=cost, progress=report, **how)
    show(result, as_json)
    if out is not None:
        say(f"The report is {out / 'report.html'}")


def regrade(
    result: Annotated[Path, typer.Argument(help="A benchmark's folder, or its result.json.")],
    agent: Annotated[str | None, typer.Argument(help="The entry's agent, if it has moved or runs code.")] = None,
    seed: Annotated[int | None, typer.Option(help="By default a random one.")] = None,
    workers: shared.Workers = None,
    as_json: shared.Json = False,
) -> None:
    """Check an entry of the benchmark on solved positions that it can't have seen."""
    with working("Grading") as update:
        checked = donburiko_experiments.regrade(result, agent, seed, workers=workers, progress=update)
    show(checked, as_json)


def _entry(typed: list[str]) -> str | dict[str, str]:
    members = _members(typed)
    if len(members) > 1:
        raise ValueError(
            "give one agent for all tracks, or one for each, as in: mini=runs/mini duel=runs/duel. "
            "To score several as a group, add --group"
        )
    return members[0]


def _members(typed: list[str]) -> list[str | dict[str, str]]:
    """Each bare agent is a member. Of those given by track, the nth for each track make up a member."""
    bare: list[str | dict[str, str]] = []
    by_track = defaultdict(list)
    for one in typed:
        if not os.path.exists(one) and (pair := re.fullmatch(r"\s*([\w-]+)\s*=(.*)", one)):
            by_track[plain(pair[1])].append(pair[2].strip())
        else:
            bare.append(one)
    if len(set(map(len, by_track.values()))) > 1:
        raise ValueError("give each track the same number of agents: one for each, or one for each member of a --group")
    return bare + [dict(zip(by_track, agents, strict=True)) for agents in zip(*by_track.values(), strict=True)]
