"""A tournament's folder: what the run is, and each finished chunk, so that a killed run can go on."""

import dataclasses
import json
import warnings
from pathlib import Path
from typing import Any

from donburiko_agents.tensor_files import check_version, read_tensors, write_tensors
from donburiko_env.files import PathLike, check_same, new_folder, remove_partials, write_whole
from donburiko_experiments.tournaments.chunks import Chunk
from donburiko_experiments.tournaments.plan import Plan

VERSION = 1
_RUN = "run.json"


class RunFolder:
    """`run.json` says what was asked, and once the size is known, the plan. `chunks/` holds the games played."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def begin(self, asked: dict[str, Any], resume: bool) -> None:
        """Claim a new folder; or with `resume`, check that the run in it is this one."""
        if (self.path / _RUN).exists():
            if not resume:
                raise ValueError(f"{self.path} holds another run: resume it, or choose another folder")
            check_same(self.read()["asked"], asked, self.path)
            return
        if resume:
            remove_partials(self.path)
        new_folder(self.path)
        if resume:
            warnings.warn(f"{self.path} holds no run to resume, so this one starts afresh", stacklevel=3)
        try:
            write_whole(self.path / _RUN, _text({"asked": asked}), replace=False)
        except FileExistsError:
            raise ValueError(f"another run has just started in {self.path}: choose another folder") from None

    def changes(self, about: dict[str, Any]) -> list[str]:
        """What has changed since saved games were played. An agent may be mended midway, but the result must say so."""
        earlier = self.read().get("about")
        if earlier is None or not any(self.path.glob("chunks/*.safetensors")):
            return []
        code = [f"the code of {name}" for name, digest in about["code"].items() if digest != earlier["code"][name]]
        was = earlier["versions"]
        return (
            earlier["changes"]
            + code
            + [f"{name}, from {was.get(name)}" for name, now in about["versions"].items() if now != was.get(name)]
        )

    def settle(self, plan: Plan, about: dict[str, Any]) -> None:
        write_whole(self.path / _RUN, _text({"asked": self.read()["asked"], "plan": plan.to_dict(), "about": about}))

    def read(self) -> dict[str, Any]:
        path = self.path / _RUN
        try:
            run = json.loads(path.read_bytes())
        except FileNotFoundError:
            raise ValueError(f"{self.path} holds no tournament: it has no {_RUN}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
        if not isinstance(run, dict) or run.get("format") != "tournament":
            raise ValueError(f"{path} is not a tournament's")
        check_version(path, run, "version", VERSION)
        if not isinstance(run.get("asked"), dict):
            raise ValueError(f"{path} is damaged: it doesn't say what was asked")
        return run

    def save(self, plan: Plan, index: int, chunk: Chunk) -> None:
        path = self._chunk_path(plan, index)
        path.parent.mkdir(exist_ok=True)
        write_tensors(path, _chunk_header(plan, index), dataclasses.asdict(chunk))

    def load(self, plan: Plan, index: int) -> Chunk | None:
        """A saved chunk, or None if it is missing or damaged, and so has to be played."""
        try:
            header, tensors = read_tensors(self._chunk_path(plan, index))
        except ValueError:
            return None
        return Chunk(**tensors) if _chunk_header(plan, index).items() <= header.items() else None

    def _chunk_path(self, plan: Plan, index: int) -> Path:
        return self.path / "chunks" / f"{'pilot-' * plan.pilot}{index:06}.safetensors"


def _text(run: dict[str, Any]) -> str:
    return json.dumps({"format": "tournament", "version": VERSION} | run, indent=2) + "\n"


def _chunk_header(plan: Plan, index: int) -> dict[str, Any]:
    games = plan.games_of(index)
    return {"format": "chunk", "version": VERSION, "seed": plan.seed, "games": [games.start, games.stop]}
