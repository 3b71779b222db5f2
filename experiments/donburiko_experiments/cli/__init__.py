"""The `donburiko` command. Each subcommand is a thin call of a public function."""

import io
import os
import sys
import warnings

import typer

from donburiko_env.utils import MissingExtraError
from donburiko_experiments.cli import (
    benchmark,
    compare,
    deception,
    exploit,
    highlight,
    play,
    replay,
    serve,
    solve,
    speed,
    tournament,
    training,
)
from donburiko_experiments.cli.shared import say

app = typer.Typer(
    help="Train, benchmark and study bluffing agents at the card game Donburiko.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_AGENTS = (
    training.demo,
    training.train,
    tournament.tournament,
    compare.compare,
    deception.deception,
    benchmark.benchmark,
)
_GAMES = play.play, serve.serve, replay.replay, highlight.highlight
for command in (*_AGENTS, *_GAMES, solve.solve, exploit.exploit, speed.speed):
    app.command()(command)


def main() -> None:
    """Set DONBURIKO_TRACEBACK=1 to see where an error came from, such as in your own agent."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # As with `python -m`, a factory's module may be in the current folder. It goes last, so as to shadow nothing.
    sys.path.append(os.getcwd())
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_where, **_more: say(f"warning: {message}")
            app(prog_name="donburiko")
    except (ValueError, OSError, MemoryError, MissingExtraError) as error:
        if os.environ.get("DONBURIKO_TRACEBACK"):
            raise
        bare = "there is not enough memory: ask for less at once" if isinstance(error, MemoryError) else repr(error)
        say(f"error: {str(error) or bare}")
        sys.exit(1)
