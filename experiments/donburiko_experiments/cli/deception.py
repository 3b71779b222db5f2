"""`donburiko deception`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from donburiko_env import records_to_arrays
from donburiko_experiments.bluffs import privileged, run
from donburiko_experiments.bluffs.sources import built_in_names
from donburiko_experiments.cli.shared import Json, Out, Seed, Workers, say, show, working

_NOBODY = "none"


def deception(
    source: Annotated[Path, typer.Argument(metavar="RUN", help="A tournament's folder, or a file of game records.")],
    agent: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=AGENT",
            help="Who played under a name, unless the run cites it or it is built in. NAME=none is for a person.",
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
    if arrays and out is None:
        raise ValueError("--arrays needs --out, the folder to write them to")
    agents = _named(agent or [])
    if not source.expanduser().is_dir():
        agents = built_in_names(source) | agents
    with working("Measuring") as update:
        result = run.deception(
            source,
            agents,
            belief=belief,
            rollouts=rollouts,
            reward=reward,
            ask=ask,
            seed=seed,
            decisions=arrays,
            out=out,
            workers=workers,
            progress=update,
        )
    if arrays and out is not None:
        seen: dict[str, Any] = records_to_arrays(result.records)
        truth: dict[str, Any] = result.privileged_arrays()
        np.savez_compressed(out.expanduser() / "arrays.npz", version=1, **seen)
        np.savez_compressed(out.expanduser() / "privileged.npz", version=privileged.VERSION, **truth)
    show(result, as_json)
    if out is not None:
        say(f"The figures, the pictures and decisions.csv are in {out}")


def _named(typed: list[str]) -> dict[str, Any]:
    """An agent alone stands for itself, as it does in a tournament."""
    agents = {}
    for one in typed:
        name, _, agent = map(str.strip, one.partition("="))
        agents[name] = None if agent.lower() == _NOBODY else agent or name
    return agents
