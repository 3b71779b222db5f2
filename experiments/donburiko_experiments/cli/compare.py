"""`donburiko compare`."""

from typing import Annotated

import typer

import donburiko_experiments
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import say, show, working
from donburiko_experiments.tournaments.comparison import GAMES


def compare(
    a: Annotated[str, typer.Argument(help="A name, a file or module:factory.")],
    b: Annotated[str, typer.Argument(help="The agent to compare it with.")],
    against: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="An opponent of both; by default honest. Repeat it.")
    ] = None,
    games: Annotated[int, typer.Option(help="For each of the two, rounded up to whole deals.")] = GAMES,
    workers: shared.Workers = None,
    ray: shared.Ray = None,
    resume: shared.Resume = False,
    rules: shared.RulesOption = None,
    rule: shared.RuleOption = None,
    players: shared.Players = None,
    seed: shared.Seed = 0,
    out: shared.Out = None,
    as_json: shared.Json = False,
) -> None:
    """Measure how much more A wins than B, when both get the same deals, seats, opponents and random draws."""
    chosen = shared.rules_for([a, b, *(against or ())], rules, players, rule)
    with working("Playing") as update:
        result = donburiko_experiments.compare(
            a,
            b,
            against or "honest",
            chosen,
            games,
            seed,
            out=out,
            resume=resume,
            workers=workers,
            ray=ray,
            progress=update,
        )
    show(result, as_json)
    if out is not None:
        say(f"The result is {out / 'result.json'}")
