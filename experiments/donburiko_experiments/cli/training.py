"""`donburiko train` and `donburiko demo`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import donburiko_agents
from donburiko_env.settings import named_rules
from donburiko_experiments import demo as the_demo
from donburiko_experiments.cli.shared import Json, Out, Players, RulesOption, Seed, next_run, show, working

Steps = Annotated[int, typer.Option(help="The learner's decisions, rounded up to whole rollouts.")]


def train(
    opponents: Annotated[
        list[str] | None,
        typer.Option("--opponents", "--opponent", help="Repeat it, or use commas. By default honest and bluffer."),
    ] = None,
    steps: Steps = 2_000_000,
    reward: Annotated[str, typer.Option(help="win or margin.")] = "win",
    rules: RulesOption = None,
    players: Players = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train an agent with MaskablePPO. Its weights go to DIR/agent.safetensors, by default under runs/."""
    chosen = named_rules(rules or "standard", players)
    names = [
        name
        for typed in opponents or ["honest,bluffer"]
        for name in ([typed] if Path(typed).exists() else typed.split(","))
    ]
    with working("Training") as update:
        result = donburiko_agents.train(chosen, names, steps, seed, reward, out or next_run("train"), _noting(update))
    if as_json:
        show(result, as_json)
    else:
        print(_trained(result))


def demo(
    steps: Steps = the_demo.STEPS,
    games: Annotated[int, typer.Option(help="Against each scripted agent.")] = the_demo.GAMES,
    rules: RulesOption = None,
    players: Players = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train an agent for about two minutes, by default for 2 players, then play it against the scripted ones."""
    chosen = named_rules(rules or "standard", players) if rules or players is not None else None
    out = out or next_run("demo")
    with working("Training") as update:
        result = the_demo.run_demo(chosen, steps, games, seed, out, _noting(update))
    if as_json:
        show(result, as_json)
    else:
        print(_trained(result.training) + "\n")
        show(result.tournament, as_json)
        print(f"\nThe full report is {out / 'tournament' / 'report.html'}")


def _noting(update: Callable[..., None]) -> Callable[[int, int, float], None]:
    return lambda done, total, mean_return: update(done, total, f"steps, mean return {mean_return:+.2f}")


def _trained(result: Any) -> str:
    return (
        f"Trained for {result.steps:,} steps in {result.seconds:.0f} s, "
        f"{result.game_seconds / result.seconds:.1%} of it in the game and the opponents.\n"
        f"The weights are {result.path}"
    )
