"""`donburiko highlight`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from donburiko_agents.results.display import text
from donburiko_env.utils import json_text
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import Force, Json, Players, RulesOption, Seed, check_target, export, working
from donburiko_experiments.replays import highlight as finder


def highlight(
    agent: Annotated[str, typer.Argument(help="It plays in every seat.")] = "champion",
    out: Annotated[Path, typer.Option(metavar="FILE", help="The GIF to write.")] = Path("bluff.gif"),
    games: Annotated[int, typer.Option(help="How many to look through.")] = 500,
    force: Force = False,
    rules: RulesOption = None,
    rule: shared.RuleOption = None,
    players: Players = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find a good bluff in an agent's games, and make a short GIF of it."""
    check_target(out, force)
    with working("Looking"):
        found = finder.highlight(agent, shared.rules_for([agent], rules, players, rule), games, seed)
    export(out, found.gif())
    sys.stdout.write(json_text(found.to_dict()) if as_json else text(f"{found}\n").plain)
