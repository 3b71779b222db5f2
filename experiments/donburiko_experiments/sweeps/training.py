"""Several training runs, wherever they are to run."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import donburiko_agents
from donburiko_agents.entrants import Entrant, Loader
from donburiko_agents.networks.network import TrainedAgent
from donburiko_agents.recipe import RUN_KEYS
from donburiko_agents.results.run_folder import Progress
from donburiko_agents.results.tensor_files import WEIGHTS_NAME
from donburiko_env.rules import Rules
from donburiko_env.utils import require
from donburiko_experiments.exploits.run import round_exploitability
from donburiko_experiments.runs.executors import in_order
from donburiko_experiments.runs.runner import Runner

Trained = tuple[Any, dict[str, Any]]  # the agent, and its result as JSON

CURVE_ROLLOUTS = 300  # the responder's effort for each move, which a sweep pays for at every point
_TORCH = threading.Lock()  # its seed and threads belong to the whole process


def per_round_measure(rules: Rules, rounds: int, seed: int) -> Callable[[Any], dict[str, Any]]:
    """For `train`'s `extra_measure`. Every run and point that it measures is attacked from the same openings."""
    return functools.partial(_per_round, rules=rules, rounds=rounds, seed=seed)


def _per_round(agent: Any, rules: Rules, rounds: int, seed: int) -> dict[str, Any]:
    found = round_exploitability(agent, rules, rounds, seed, rollouts=CURVE_ROLLOUTS).to_dict()
    return {"round_exploitability": found["exploitability"], "round_exploitability_interval": found["interval"]}


def enter_runs(runs: dict[str, dict[str, Any]], loader: Loader) -> tuple[dict[str, dict[str, Any]], dict[str, Entrant]]:
    """The runs with their agents entered, and those entrants by role. A learner that can't be made is refused."""
    require("sb3_contrib", "train")
    from donburiko_agents.training.runs.run_settings import RunSettings

    first_seed = next(iter(runs.values()))["seed"]
    entered = {}
    entrants: dict[str, Entrant] = {}
    for name, run in runs.items():
        values = {key: value for key, value in run.items() if key not in RUN_KEYS}
        with _TORCH, _blamed(name):
            settings = RunSettings.of(run["rules"], run["seed"], None, loader, **values)
            if run["seed"] == first_seed:
                settings.learner("cpu")  # its own device may be on another machine
        entered[name] = run | settings.arguments()
        entrants |= {f"{role} of {name}": entrant for role, entrant in settings.recipe.roles().items()}
    return entered, entrants


@contextlib.contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the run {name}: {error}") from error


def train_all(runs: dict[str, dict[str, Any]], runner: Runner, progress: Progress | None) -> dict[str, Trained]:
    """Each run is `train`'s arguments, with `steps`. One that has begun in its folder under the runner's goes on."""
    require("sb3_contrib", "train")
    total = sum(run["steps"] for run in runs.values())
    finished = 0
    places = {name: runner.path and runner.path / name for name in runs}
    pool = runner.pool

    def report(done: int, _total: int, note: str) -> None:
        if progress is not None:
            progress(finished + done, total, note)

    if hasattr(pool, "for_device"):  # the runs of a sweep or an exploiter share one device
        pool = cast(Any, pool).for_device(str(next(iter(runs.values())).get("device")))
    trained = {}
    results = in_order(pool, functools.partial(_train_one, places, None if pool else report), list(runs.items()))
    for name, (agent, result) in zip(runs, results, strict=True):
        trained[name] = (
            agent,
            result | {"weights": result["weights"] and f"{name}/{WEIGHTS_NAME}"},
        )  # the folder may move
        finished += runs[name]["steps"]
        place = places[name]
        if place is not None and isinstance(agent, TrainedAgent) and not (place / WEIGHTS_NAME).exists():
            place.mkdir(exist_ok=True)  # the run's own folder is on another machine
            agent.save(place / WEIGHTS_NAME)
        report(0, 0, f"steps, {name} is done")
    return trained


def _train_one(places: dict[str, Path | None], progress: Progress | None, run: tuple[str, dict[str, Any]]) -> Trained:
    name, arguments = run
    place = places[name]
    resume = place is not None and any(path.name != WEIGHTS_NAME for path in place.glob("[!.]*"))
    with _TORCH, _blamed(name):
        result = donburiko_agents.train(
            **{"threads": 1, "workers": 1} | arguments, out=place, resume=resume, progress=progress
        )
    return result.agent, result.to_dict()
