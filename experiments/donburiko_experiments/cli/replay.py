"""`donburiko replay`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from donburiko_agents.results.display import text
from donburiko_agents.results.formats import as_csv
from donburiko_env import GameRecord, write_records
from donburiko_env.render import ALL, Viewpoint
from donburiko_env.render.frames import story
from donburiko_env.utils import json_text, new_folder, one_of, whole_number, write_whole
from donburiko_experiments import bluffing as measure_bluffing
from donburiko_experiments.bluffs import privileged
from donburiko_experiments.bluffs.tables import NO_BASELINE, bluffing_figures
from donburiko_experiments.cli.shared import Force, Json, check_target, export, say, show
from donburiko_experiments.human.game import as_saved
from donburiko_experiments.human.web.page import replay_page
from donburiko_experiments.replays.export import replay_gif
from donburiko_experiments.replays.review import review
from donburiko_experiments.runs.recorded import named_agents, read_games


def replay(
    file: Annotated[Path, typer.Argument(help="Game records: JSON Lines, one game a line.")],
    game: Annotated[int | None, typer.Option(help="Only this game, counted from 0.")] = None,
    seat: Annotated[int | None, typer.Option(help="Show only what this seat saw.")] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one game as a page that steps through it.")
    ] = None,
    gif: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one game as an animation.")] = None,
    agent: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=AGENT", help="For --html: who played under a label, or none for a person."),
    ] = None,
    force: Force = False,
    bluffing: Annotated[
        bool, typer.Option("--bluffing", help="Measure the bluffing, in place of telling the games.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the games as arrays and tables.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Check recorded games against the rules, and show them."""
    targets = [path for path in (html, gif) if path is not None]
    if len({path.expanduser().resolve() for path in (file, *targets)}) <= len(targets):
        raise ValueError("the records, --html and --gif must be different files")
    for path in targets:
        check_target(path, force)
    if agent and not html:
        raise ValueError("--agent names who played for the page, so it needs --html")
    records = list(read_games(file))
    numbered = list(enumerate(privileged.with_probabilities(records, file.expanduser().parent) if out else records))
    if game is not None:
        numbered = [numbered[whole_number("--game", game, 0, len(numbered) - 1)]]
    records = [record for _, record in numbered]
    view = ALL if seat is None else whole_number("--seat", seat, 0, min(r.rules.players for r in records) - 1)
    if targets and len(records) > 1:
        say(f"This is game 0 of {len(records):,}; --game chooses another.")
    made: dict[Path, bytes | str] = {}
    if html:
        made[html] = _page(as_saved(records[0], file.expanduser().parent), view, agent or [])
    if gif:
        made[gif] = replay_gif(records[0], view)
    analysis = measure_bluffing(records) if bluffing or out else None
    if analysis is not None and analysis.baseline is None and (as_json or not bluffing):  # the table says so itself
        say(NO_BASELINE)
    if out is not None and analysis is not None:
        folder = new_folder(out)
        write_records(folder / "games.jsonl", records)
        privileged.save_arrays(folder, records, privileged.privileged_arrays(records))
        write_whole(folder / "decisions.csv", analysis.to_csv())
        write_whole(folder / "bluffing.csv", as_csv(bluffing_figures(analysis.to_dict())))
        say(f"The arrays and tables are in {folder}")
    for path, content in made.items():
        export(path, content)
    if as_json:
        games = [record.outcome() for record in records]
        sys.stdout.write(
            json_text({"games": games} | ({"bluffing": analysis.to_dict()} if bluffing and analysis else {}))
        )
    elif bluffing:
        show(analysis, as_json)
    elif not targets:
        for number, record in numbered:
            print(text(f"Game {number}\n{story(record, seat)}\n").plain)


def _page(record: GameRecord, view: Viewpoint, typed: list[str]) -> str:
    agents = named_agents(typed, record.labels)
    for label in agents:
        one_of("label", label, record.labels)
    reviewed = review(record, None, None if view == ALL else int(view), view, agents)
    for reason in dict.fromkeys(reviewed["unknown"].values()):
        say(f"The page lacks some probabilities: {reason}.")
    return replay_page(reviewed)
