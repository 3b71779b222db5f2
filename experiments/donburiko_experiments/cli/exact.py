"""`donburiko solve` and `donburiko exploit`."""

from typing import Annotated, Any

import typer

import donburiko_agents
from donburiko_agents.base.tensor_files import WEIGHTS_NAME
from donburiko_env.settings import named_rules
from donburiko_env.utils import check_new, json_text, new_folder, write_whole
from donburiko_experiments.cli import shared
from donburiko_experiments.cli.shared import Json, Out, Players, Seed, next_run, say, show, working
from donburiko_experiments.output import exact
from donburiko_experiments.studies import exploiter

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
    players: Players = None,
    seed: Annotated[int, typer.Option(help="Has no effect: solving draws no random numbers.")] = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Find an equilibrium of a small game. The agent, a checkpoint and a plot go to DIR, by default under runs/."""
    folder = out if resume else out or next_run("solve")
    with working("Solving (%)") as update:
        how: dict[str, Any] = {"out": folder, "resume": resume, "threads": threads, "progress": update}
        solution = donburiko_agents.solve(named_rules(rules, players), reward, target, honest=honest or (), **how)
    assert folder is not None
    folder = folder.expanduser()
    write_whole(folder / "result.json", json_text(solution.to_dict()))
    write_whole(folder / "convergence.png", exact.convergence_png(solution))
    show(solution, as_json)
    say(f"The agent is {folder / WEIGHTS_NAME}")


def exploit(
    agent: Annotated[str, typer.Argument(help="A name, a file or module:factory.")],
    rules: Annotated[
        str | None,
        typer.Option("--rules", metavar="NAME|FILE", help="By default micro, or with --learn standard for 2 players."),
    ] = None,
    reward: Annotated[
        str | None, typer.Option(help="margin or win. By default margin, or win to --learn a game of many rounds.")
    ] = None,
    mistakes: Annotated[int, typer.Option(help="How many of its costliest decisions to list.")] = 3,
    learn: Annotated[
        bool, typer.Option("--learn", help="Train a response, for a lower bound in a game too large to solve.")
    ] = False,
    steps: Annotated[int | None, typer.Option(help=f"To --learn for. By default {exploiter.STEPS:,}.")] = None,
    games: Annotated[int | None, typer.Option(help=f"To score it on. By default {exploiter.GAMES:,}.")] = None,
    workers: shared.Workers = None,
    ray: shared.Ray = None,
    device: shared.Device = "cpu",
    resume: shared.Resume = False,
    threads: shared.Threads = None,
    players: Players = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Measure how much a best response wins from an agent: exactly, or with --learn at least. --out saves it."""
    learning = {"steps": steps, "games": games, "workers": workers, "ray": ray, "resume": resume or None}
    given: dict[str, Any] = {name: value for name, value in learning.items() if value is not None}
    if learn:
        chosen = named_rules(rules or "standard", players if rules or players is not None else 2)
        reward = reward or ("margin" if chosen.rounds == 1 else "win")
        with working("Learning a response") as update:
            learnt = exploiter.learn_exploiter(
                agent, chosen, reward, seed=seed, out=out, device=device, progress=update, **given
            )
        show(learnt, as_json)
        if out is not None:
            say(f"The response is {out / WEIGHTS_NAME}")
        return
    if given:
        raise ValueError(f"--{next(iter(given))} goes with --learn")
    if out is not None:
        check_new(out)
    with working("Exploiting") as update:
        how: dict[str, Any] = {"seed": seed, "mistakes": mistakes, "threads": threads, "progress": update}
        chosen = named_rules(rules or "micro", players)
        result = donburiko_agents.exploitability(agent, chosen, reward or "margin", best_response=bool(out), **how)
    show(result, as_json)
    if out is not None and result.best_response is not None:
        folder = new_folder(out)
        result.best_response.save(folder / WEIGHTS_NAME)
        write_whole(folder / "result.json", json_text(result.to_dict()))
        say(f"The best response is {folder / WEIGHTS_NAME}")
