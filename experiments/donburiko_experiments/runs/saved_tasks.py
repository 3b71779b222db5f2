"""Tasks whose results are arrays, each kept in a file as soon as it is done, so that a killed run loses little."""

import contextlib
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from donburiko_agents.results.tensor_files import read_tensors, write_tensors
from donburiko_experiments.runs.executors import in_order

Task = TypeVar("Task", bound=tuple[Any, ...])
Arrays = dict[str, np.ndarray]


def run_saved(
    function: Callable[[Task], Arrays],
    tasks: Mapping[Task, str],
    folder: Path | None,
    header: dict[str, Any],
    pool: Executor | None,
    progress: Callable[[list[Task]], None],
) -> dict[Task, Arrays]:
    """Each task's result. `tasks` maps each to its file's stem in `folder`, and `progress` is told those done."""
    done: dict[Task, Arrays] = {}

    def keep(task: Task, arrays: Arrays) -> None:
        done[task] = arrays
        if folder is not None:
            folder.mkdir(exist_ok=True)
            write_tensors(folder / f"{tasks[task]}.safetensors", header | {"task": task}, arrays)
        progress(list(done))

    if folder is not None:
        for task, stem in tasks.items():
            with contextlib.suppress(ValueError):  # a missing or damaged file is made again
                saved, arrays = read_tensors(folder / f"{stem}.safetensors")
                if saved.get("task") == list(task):
                    done[task] = arrays
    if missing := [task for task in tasks if task not in done]:
        list(in_order(pool, function, (), missing, keep))
    return done


def joined(results: list[Arrays]) -> Arrays:
    return {name: np.concatenate([arrays[name] for arrays in results]) for name in results[0]}
