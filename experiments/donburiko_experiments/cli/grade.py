"""`donburiko grade`."""

from typing import Annotated

import typer

import donburiko_experiments
from donburiko_agents import AgentError
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import next_run, say, show, working
from donburiko_experiments.grades.questions import CALLS


def grade(
    agent: Annotated[str, typer.Argument(help="A name, a file, llm:MODEL or module:factory.")],
    calls: Annotated[int, typer.Option(help="The most moves that the agent is asked for.")] = CALLS,
    rules: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="duel, standard, small, mini or micro. By default its own, or duel."),
    ] = None,
    rule: shared.RuleOption = None,
    players: shared.Players = None,
    seed: Annotated[int, typer.Option(help="The positions of 0 are shipped. Others take minutes to solve.")] = 0,
    workers: shared.Workers = None,
    ray: shared.Ray = None,
    out: shared.Out = None,
    resume: shared.Resume = False,
    as_json: shared.Json = False,
) -> None:
    """Measure what an agent's moves lose against the solver, for two players."""
    if rules == "standard" and players is None:
        players = 2
    chosen = shared.rules_for([agent], rules, players, rule, "duel")
    folder = out if resume else out or next_run("grade")
    try:
        with working("Grading") as update:
            update(0, calls, "finding the positions, which takes minutes if they have to be solved")
            result = donburiko_experiments.grade(
                agent, chosen, calls, seed, out=folder, resume=resume, workers=workers, ray=ray, progress=update
            )
    except (AgentError, KeyboardInterrupt):
        say(f"The answers so far are kept, and --out {folder} --resume goes on from them.")
        raise
    show(result, as_json)
    say(f"The report is {folder}/report.html")
