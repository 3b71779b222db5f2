"""`donburiko positions`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from donburiko_agents import text_positions
from donburiko_experiments.cli import shared


def positions(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    count: Annotated[int, typer.Option(help="How many. A common position may recur.")] = 10_000,
    split: Annotated[str, typer.Option(help="train, or test, which `grade` uses.")] = "train",
    style: Annotated[str, typer.Option(help="Of the prompts: full, or short for small models.")] = "full",
    rules: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="mini, micro, small, duel or standard. By default mini.")
    ] = None,
    rule: shared.RuleOption = None,
    players: shared.Players = None,
    seed: shared.Seed = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace a file that is already there.")] = False,
) -> None:
    """Write solved positions as prompts with exact rewards, to train a language model."""
    if rules == "standard" and players is None:
        players = 2
    chosen = shared.chosen_rules(rules, players, rule, "mini")
    shared.check_target(out, force)
    with shared.working("Positions") as update:
        update(0, 1, "solving them, which takes minutes the first time")
        lines = text_positions(chosen, count, seed, split, style)
    shared.export(out, "".join(json.dumps(line) + "\n" for line in lines))
