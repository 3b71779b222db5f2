"""`donburiko speed`."""

from typing import Annotated

import typer

from donburiko_env.utils import json_text, new_folder, write_whole
from donburiko_experiments.cli.shared import Json, Out, Seed, show, working
from donburiko_experiments.speed import SECTIONS, measure_speed


def speed(
    only: Annotated[
        list[str] | None, typer.Option(metavar="SECTION", help=f"Any of {', '.join(SECTIONS)}; repeat it.")
    ] = None,
    seconds: Annotated[float, typer.Option(help="For each contender in each turn.")] = 0.4,
    turns: Annotated[int, typer.Option(help="How many times the contenders take turns.")] = 7,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Measure speed and memory beside other libraries, which the [bench] extra installs."""
    folder = None if out is None else new_folder(out)
    with working("Measuring") as update:
        result = measure_speed(only or (), seconds, turns, seed, update)
    if folder is not None:
        write_whole(folder / "speed.json", json_text(result.to_dict()))
    show(result, as_json)
