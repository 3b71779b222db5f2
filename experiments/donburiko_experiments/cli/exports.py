"""Single files that commands write."""

from pathlib import Path
from typing import Annotated

import typer

from donburiko_env.utils.files import write_whole
from donburiko_experiments.cli.shared import say

Force = Annotated[bool, typer.Option("--force", help="Replace a GIF or a page that is already there.")]


def check_target(path: Path, force: bool) -> None:
    if path.expanduser().is_dir():
        raise ValueError(f"{path} is a folder: name a file to write")
    if path.expanduser().exists() and not force:
        raise ValueError(f"{path} already exists: choose another name, or replace it with --force")


def export(path: Path, content: bytes | str) -> None:
    path.expanduser().parent.mkdir(parents=True, exist_ok=True)
    write_whole(path.expanduser(), content)
    say(f"Wrote {path}")
