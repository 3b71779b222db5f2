"""The `donburiko` command. Each subcommand is a thin call of a public function."""

import io
import itertools
import os
import sys
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from donburiko_env.utils import MissingExtraError
from donburiko_experiments.cli import (
    benchmark,
    compare,
    deception,
    exploit,
    grade,
    highlight,
    play,
    positions,
    replay,
    serve,
    solve,
    speed,
    tournament,
    training,
)
from donburiko_experiments.cli.shared import say

_COMMANDS: dict[str, list[Any]] = {
    "Play": [play.play, serve.serve],
    "Train": [training.demo, training.train, solve.solve, positions.positions],
    "Score": [
        tournament.tournament,
        compare.compare,
        grade.grade,
        exploit.exploit,
        benchmark.benchmark,
        benchmark.regrade,
    ],
    "Study games": [deception.deception, replay.replay, highlight.highlight],
    "Check this machine": [speed.speed],
}


class _ByPurpose(TyperGroup):
    """Typer groups commands only in its boxed help, which is not plain text."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for purpose, functions in _COMMANDS.items():
            names = [function.__name__ for function in functions]
            with formatter.section(purpose):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(limit=120)) for name in names])


app = typer.Typer(
    cls=_ByPurpose,
    help="Train, benchmark and study bluffing agents at the card game Donburiko.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in itertools.chain(*_COMMANDS.values()):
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
