"""A tournament's folder: what the run is, and each finished chunk, so that a killed run can go on."""

import dataclasses
import json
from pathlib import Path
from typing import Any, cast

from donburiko_agents.base.fingerprints import differ, fingerprint
from donburiko_agents.results.identity import check_identities, identity
from donburiko_agents.results.run_folder import RunFolder
from donburiko_agents.results.tensor_files import check_version, read_tensors, write_tensors
from donburiko_env.agent import Agent, AnyAgent
from donburiko_env.rules import Rules
from donburiko_env.utils import PathLike, json_text, write_whole
from donburiko_experiments.tournaments.chunks import Chunk
from donburiko_experiments.tournaments.plan import Plan

VERSION = 1
RUN = "run.json"


class TournamentFolder:
    """`run.json` says what was asked, and once the size is known, the plan. `chunks/` holds the games played."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser()

    def begin(self, folder: RunFolder, asked: dict[str, Any], agents: dict[str, AnyAgent], rules: Rules) -> list[str]:
        """Note what is asked, or check that it is what was. Returns the agents that were mended after failing."""
        if not folder.resumed:
            self._write({"asked": asked})
        run = self.read()
        folder.check_same(run["asked"], asked)
        identities = {name: identity(agent, rules) for name, agent in agents.items()}
        mended = check_identities(folder, identities, run.get("failed"))
        # Releases before identities kept only these fingerprints.
        for name, was in run.get("policies", {}).items():
            now = fingerprint(cast(Agent, agents[name]), rules)
            if not differ(was, now):
                continue
            if name != run.get("failed"):
                raise ValueError(
                    f"can't resume {self.path}, which differs in entrants: its {name!r} has other probabilities"
                )
            run["policies"][name] = now
            mended.append(name)
        if mended:
            self._write(run | {"failed": None})
        return [f"the policy of {name}" for name in mended]

    def note_failure(self, entrant: str) -> None:
        self._write(self.read() | {"failed": entrant})

    def changes(self, about: dict[str, Any], mended: list[str]) -> list[str]:
        """What has changed since saved games were played. An agent may be mended midway, but the result must say so."""
        earlier = self.read().get("about")
        if earlier is None or not any(self.path.glob("chunks/*.safetensors")):
            return []
        code = [f"the code of {name}" for name, digest in about["code"].items() if digest != earlier["code"][name]]
        was = earlier["versions"]
        return (
            earlier["changes"]
            + code
            + mended
            + [f"{name}, from {was.get(name)}" for name, now in about["versions"].items() if now != was.get(name)]
        )

    def settle(self, plan: Plan, about: dict[str, Any]) -> None:
        self._write(self.read() | {"plan": plan.to_dict(), "about": about})

    def _write(self, run: dict[str, Any]) -> None:
        write_whole(self.path / RUN, json_text({"format": "tournament", "version": VERSION} | run))

    def read(self) -> dict[str, Any]:
        path = self.path / RUN
        try:
            run = json.loads(path.read_bytes())
        except FileNotFoundError:
            raise ValueError(f"{self.path} holds no tournament: it has no {RUN}") from None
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


def _chunk_header(plan: Plan, index: int) -> dict[str, Any]:
    games = plan.games_of(index)
    return {"format": "chunk", "version": VERSION, "seed": plan.seed, "games": [games.start, games.stop]}
