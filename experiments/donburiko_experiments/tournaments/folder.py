"""What a tournament keeps in its folder: its plan, and each finished chunk."""

from pathlib import Path
from typing import Any

from donburiko_agents.entrants import Entrant
from donburiko_agents.results.run_folder import RunKind
from donburiko_env.utils import PathLike
from donburiko_experiments.runs.runner import Part
from donburiko_experiments.tournaments.plan import Plan


def _from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {"match": None, "shared_noise": None, "moves": None, **run["asked"]}
    entrants = dict(settings.pop("entrants"))
    for name, fingerprint in run.get("policies", {}).items():
        entrants[name] = entrants[name] | {"probabilities": fingerprint}
    kept = {key: run[key] for key in ("plan", "about", "failed") if key in run}
    return kept | {"settings": settings | {"entrants": list(entrants)}, "entrants": entrants}


TOURNAMENT = RunKind("tournament", upgrade=_from_version_1)


def labelled_as_before(entrants: dict[str, Entrant], out: PathLike) -> dict[str, Entrant]:
    """A champion under its full name takes the label that its run has: a release labelled a live one by its class."""
    path = Path(out).expanduser()
    saved = TOURNAMENT.read(path)["settings"]["entrants"] if TOURNAMENT.has_begun(path) else ()
    if len(saved) != len(entrants):
        return entrants
    relabelled = {
        was if entrant.generation and label.partition("#")[0] == entrant.name else label: entrant
        for was, (label, entrant) in zip(saved, entrants.items(), strict=True)
    }
    return relabelled if list(relabelled) == saved else entrants


def chunk_parts(plan: Plan) -> list[Part]:
    prefix = "pilot-" if plan.pilot else ""
    header = {"format": "chunk", "version": 1, "seed": plan.seed}
    return [
        Part(index, f"chunks/{prefix}{index:06}.safetensors", header | {"games": [games.start, games.stop]})
        for index, games in enumerate(map(plan.games_of, range(plan.chunks)))
    ]


def changes_since(earlier: dict[str, Any] | None, about: dict[str, Any], mended: list[str], folder: Path) -> list[str]:
    """What has changed since saved games were played. An agent may be mended midway, but the result must say so."""
    if earlier is None or not any(folder.glob("chunks/*.safetensors")):
        return []
    was = earlier["versions"]
    return [
        *earlier["changes"],
        *(f"the code of {name}" for name, digest in about["code"].items() if digest != earlier["code"][name]),
        *(f"the identity of {name}" for name in mended),
        *(f"{name}, from {was.get(name)}" for name, now in about["versions"].items() if now != was.get(name)),
    ]
