"""`sweep`: train each variant of a recipe from several seeds, then let them all play one tournament."""

import re
import statistics
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from rich.console import Group

from donburiko_agents import recipe
from donburiko_agents.base.display import Displayed, table
from donburiko_agents.base.run_folder import Progress, open_run
from donburiko_agents.pretrained.generations import keeps_champions
from donburiko_env.utils import ConfigFile, PathLike, known_keys, whole_number
from donburiko_experiments.parallel.executors import open_executor
from donburiko_experiments.studies.runs import check_all, train_all
from donburiko_experiments.tournaments.config import written_agents
from donburiko_experiments.tournaments.plan import MAX_GAMES
from donburiko_experiments.tournaments.result import TournamentResult
from donburiko_experiments.tournaments.run import tournament

MAX_RUNS = 150
_OWN_KEYS = ("seeds", "variants", "against", "games", "seed")
_NAME = re.compile(r"\w[\w +.-]{0,60}")  # it names a folder
_ASKED = "sweep.json"


@dataclass(frozen=True)
class SweepResult(Displayed):
    runs: dict[str, dict[str, Any]]  # each one's result, as JSON
    variants: dict[str, list[str]]  # the names of each one's runs
    tournament: TournamentResult

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": "sweep_result",
            "version": 1,
            "variants": {name: self._figures(members) for name, members in self.variants.items()},
            "runs": self.runs,
            "tournament": self.tournament.to_dict(),
        }

    def _figures(self, members: list[str]) -> dict[str, Any]:
        exact = [self.runs[name]["curves"][-1].get("nash_conv") for name in members if self.runs[name]["curves"]]
        is_known = bool(exact) and None not in exact
        return {
            "runs": members,
            "seconds": statistics.mean(self.runs[name]["seconds"] for name in members),
            "nash_conv": exact if is_known else None,
            "median_nash_conv": statistics.median(exact) if is_known else None,
        }

    def __rich__(self) -> Group:
        rows = [
            [name, f"{figures['seconds']:.0f}", " ".join(f"{gap:.3f}" for gap in figures["nash_conv"] or ()) or "-"]
            for name, figures in self.to_dict()["variants"].items()
        ]
        return Group(table("Training", ["Variant", "Seconds a run", "Exact NashConv"], rows), self.tournament)


@keeps_champions
def sweep(
    path: PathLike,
    out: PathLike | None = None,
    *,
    resume: bool = False,
    device: str = "cpu",
    workers: int | None = None,
    ray: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> SweepResult:
    """Run the sweep in a TOML file. Each run has one thread, so results don't depend on the executor.

    Args:
        path: it holds what a training config does, and `seeds`, tables of `variants`, and for the tournament
            `against` (more entrants), `games` and `seed`.
        out: a new folder, for a folder for each run and one for the tournament.
        resume: go on with the same sweep in `out`.
        workers: train on this many processes. `ray` and `executor` are as for `tournament`, too.
    """
    runs, variants, contest = read_sweep(path)
    check_all({first: runs[first] for first, *_ in variants.values()})
    with open_executor(workers, ray, executor, device) as pool, open_run(out, resume, "sweep", _ASKED) as folder:
        if folder is not None and folder.resumed:  # each run checks its own settings
            folder.check_same(ConfigFile(folder.path / _ASKED, ["runs"]).values, {"runs": list(runs)})
        elif folder is not None:
            folder.write_json(_ASKED, {"version": 1, "runs": list(runs)})
        trained = train_all({name: run | {"device": device} for name, run in runs.items()}, folder, pool, progress)
        place = folder.path / "tournament" if folder else None
        played = tournament(
            **contest | {"agents": {name: agent for name, (agent, _) in trained.items()} | contest["agents"]},
            groups={name: members for name, members in variants.items() if len(members) > 1},
            out=place,
            resume=bool(place and place.exists()),
            executor=pool,
        )
        result = SweepResult({name: summary for name, (_, summary) in trained.items()}, variants, played)
        if folder is not None:
            folder.write_json("result.json", result.to_dict())
    return result


def read_sweep(path: PathLike) -> tuple[dict[str, dict[str, Any]], dict[str, list[str]], dict[str, Any]]:
    """Each run's arguments, each variant's runs, and the tournament's arguments; all checked before any training."""
    settings = ConfigFile(path)
    values = settings.values
    shared = {key: value for key, value in values.items() if key not in _OWN_KEYS}
    rules = recipe.arguments(settings, {key: shared[key] for key in shared.keys() & {"rules", "players"}})["rules"]
    with settings.blame("seeds"):
        seeds = values.get("seeds", [0, 1, 2])
        if not isinstance(seeds, list) or not seeds or len({whole_number("seeds", n, 0) for n in seeds}) < len(seeds):
            raise ValueError(f"seeds must be a list of different whole numbers, not {seeds!r}")
    with settings.blame("variants"):
        tables = values.get("variants", {"recipe": {}})
        if not isinstance(tables, dict) or not 1 <= len(tables) * len(seeds) <= MAX_RUNS:
            raise ValueError(f"variants must be tables, such as [variants.wide], that make 1 to {MAX_RUNS} runs")
    runs: dict[str, dict[str, Any]] = {}
    variants: dict[str, list[str]] = {}
    for name, changes in tables.items():
        here = settings.from_table(name)
        with here.blame(name):
            if not _NAME.fullmatch(name) or name.lower() in map(str.lower, variants):
                raise ValueError(f"a variant needs a name of its own, in letters, digits, spaces and + . - _: {name!r}")
            keys = recipe.keys_of((shared | known_keys(changes, None, f"the variant {name}")).get("method", "ppo"))
            here.check_placed(f"variants.{name}", changes, {"rules", "players", *_OWN_KEYS})
            own = known_keys(changes, keys, f"the variant {name}")
        with settings.blame():
            known_keys(values, ("rules", "players", *_OWN_KEYS, *keys), "the file")
        arguments = {"steps": recipe.Recipe.steps} | recipe.arguments(here, shared | own)
        variants[name] = [f"{name}-{seed}" for seed in seeds]
        runs |= {run: arguments | {"seed": seed} for run, seed in zip(variants[name], seeds, strict=True)}
    against = (
        written_agents(settings, "against", rules, {*_OWN_KEYS, *recipe.KEYS, "rules", "players"})
        if values.get("against")
        else {}
    )
    with settings.blame("against"):
        if against.keys() & runs.keys():
            raise ValueError(f"against names {min(against.keys() & runs.keys())}, which is a run of this sweep")
        games = whole_number("games", values["games"], 1, MAX_GAMES) if "games" in values else None
        seed = whole_number("seed", values.get("seed", 0), 0)
    return runs, variants, {"agents": against, "rules": rules, "games": games, "seed": seed}
