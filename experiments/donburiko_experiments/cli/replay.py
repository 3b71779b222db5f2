"""`donburiko replay`."""

import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from donburiko_env import read_records, records_to_arrays, write_records
from donburiko_env.checks import whole_number
from donburiko_env.files import new_folder, write_whole
from donburiko_env.render.story import story
from donburiko_experiments import bluffing as measure_bluffing
from donburiko_experiments.cli.shared import Json, json_text, say, show
from donburiko_experiments.output import spreadsheets, terminal


def replay(
    file: Annotated[Path, typer.Argument(help="Game records: JSON Lines, one game a line.")],
    game: Annotated[int | None, typer.Option(help="Only this game, counted from 0.")] = None,
    seat: Annotated[int | None, typer.Option(help="Tell only what this seat saw.")] = None,
    bluffing: Annotated[
        bool, typer.Option("--bluffing", help="Measure the bluffing, in place of telling the games.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the games as arrays and tables.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check recorded games against the rules, and show them."""
    numbered = list(enumerate(read_records(file)))
    if game is not None:
        numbered = [numbered[whole_number("--game", game, 0, len(numbered) - 1)]]
    records = [record for _, record in numbered]
    analysis = measure_bluffing(records) if bluffing or out else None
    if out is not None and analysis is not None:
        folder = new_folder(out)
        write_records(folder / "games.jsonl", records)
        np.savez_compressed(folder / "arrays.npz", version=1, **records_to_arrays(records))  # type: ignore[arg-type]
        write_whole(folder / "decisions.csv", analysis.to_csv())
        write_whole(folder / "bluffing.csv", spreadsheets.bluffing_csv(analysis.to_dict()))
        say(f"The arrays and tables are in {folder}")
    if as_json:
        games = [record.outcome() for record in records]
        sys.stdout.write(
            json_text({"games": games} | ({"bluffing": analysis.to_dict()} if bluffing and analysis else {}))
        )
    elif bluffing:
        show(analysis, as_json)
    else:
        for number, record in numbered:
            print(terminal.text(f"Game {number}\n{story(record, seat)}\n").plain)
