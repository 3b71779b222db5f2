"""`donburiko deception`."""

from pathlib import Path
from typing import Annotated

import typer

from donburiko_experiments.bluffs import run
from donburiko_experiments.bluffs.sources import labels_in
from donburiko_experiments.cli.shared import Json, Out, Seed, Workers, say, show, working
from donburiko_experiments.runs.recorded import named_agents


def deception(
    source: Annotated[Path, typer.Argument(metavar="RUN", help="A tournament's folder, or a file of game records.")],
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=AGENT",
            help="Who played under a name, if the records can't say. NAME=none is for a person.",
        ),
    ] = None,
    belief: Annotated[bool, typer.Option(help="Measure beliefs too, which takes most of the time.")] = True,
    rollouts: Annotated[int, typer.Option(help="Pairs of them for each card's worth; 0 for none.")] = run.ROLLOUTS,
    reward: Annotated[str, typer.Option(help="Count worth in the round's margin, or in the game's win.")] = "margin",
    ask: Annotated[
        bool, typer.Option("--ask", help="Also ask victims that only act or that search, such as language models.")
    ] = False,
    arrays: Annotated[bool, typer.Option("--arrays", help="Also write the labelled data to --out.")] = False,
    workers: Workers = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Measure what each hidden card made the next opponent do and believe, against the same card played face up."""
    agents = named_agents(agent, labels_in(source.expanduser())) if agent else None
    with working("Measuring") as update:
        result = run.deception(
            source,
            agents,
            belief=belief,
            rollouts=rollouts,
            reward=reward,
            ask=ask,
            seed=seed,
            arrays=arrays,
            out=out,
            workers=workers,
            progress=update,
        )
    show(result, as_json)
    if out is not None:
        say(f"The figures, the pictures and decisions.csv are in {out}")
