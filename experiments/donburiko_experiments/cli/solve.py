"""`donburiko solve`."""

from typing import Annotated

import typer

import donburiko_agents
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_env.utils import json_text, write_whole
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import Json, Out, Players, next_run, say, show, working
from donburiko_experiments.output import exact

SmallRules = Annotated[
    str, typer.Option("--rules", metavar="NAME|FILE", help="micro, mini, small, or a file: 2 players, 1 round.")
]


def solve(
    rules: SmallRules = "micro",
    reward: Annotated[str, typer.Option(help="margin or win.")] = "margin",
    target: Annotated[float, typer.Option(help="Stop at this NashConv.")] = 0.001,
    honest: Annotated[
        list[int] | None, typer.Option(metavar="SEAT", help="Bar this seat from hiding; repeat for both.")
    ] = None,
    resume: shared.Resume = False,
    threads: shared.Threads = None,
    rule: shared.RuleOption = None,
    players: Players = None,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find an equilibrium of a small game. The agent, a checkpoint and a plot go to DIR, by default under runs/."""
    chosen = shared.chosen_rules(rules, players, rule, "micro")
    folder = out if resume else out or next_run("solve")
    with working("Solving (%)") as update:
        solution = donburiko_agents.solve(
            chosen, reward, target, honest=honest or (), out=folder, resume=resume, threads=threads, progress=update
        )
    assert folder is not None
    folder = folder.expanduser()
    write_whole(folder / "result.json", json_text(solution.to_dict()))
    write_whole(folder / "convergence.png", exact.convergence_png(solution))
    show(solution, as_json)
    say(f"The agent is {folder / WEIGHTS_NAME}")
