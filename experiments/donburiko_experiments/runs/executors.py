"""Where work runs: here, on processes, on Ray, or on any `concurrent.futures.Executor`."""

import contextlib
import functools
import hashlib
import io
import os
import pickle
import random
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, ThreadPoolExecutor, wait
from typing import Any

import cloudpickle
import numpy as np
import psutil

from donburiko_env.utils import whole_number

_AHEAD = 256  # tasks handed out past the oldest unfinished one, which bounds the results held in memory
_GENERATORS: dict[type, Callable[[bytes], Any]] = {
    random.Random: random.Random,
    np.random.Generator: lambda seed: np.random.default_rng(list(seed)),
    np.random.RandomState: lambda seed: np.random.RandomState(list(seed)),
}
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@contextlib.contextmanager
def open_executor(
    workers: int | None, ray: str | None, executor: Executor | None, device: str = "cpu"
) -> Iterator[Executor | None]:
    """The executor that these settings ask for, or None for this process. One made here is shut down after."""
    workers = None if workers is None else whole_number("workers", workers, 1, 1024)
    if executor is not None and (workers is not None or ray is not None):
        raise ValueError("give an executor, or workers or ray, not both")
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise ValueError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    if ray is not None:
        from donburiko_experiments.runs.ray_executor import RayExecutor

        with RayExecutor(ray, cores=workers, gpus=str(device).startswith(("cuda", "auto"))) as cluster:
            yield cluster
    elif workers is not None and workers > 1:
        # Unlike the standard pool, loky needs no `if __name__ == "__main__"` in the user's script, and never forks.
        import loky

        pool = loky.ProcessPoolExecutor(workers, initializer=_end_with, initargs=(os.getpid(),), env=_ONE_THREAD)
        pool.drops_its_tasks = True  # and trips over any that were cancelled
        try:
            yield pool
        finally:
            pool.shutdown(kill_workers=True)
    else:
        yield executor


def _end_with(parent: int) -> None:
    """In a worker: leave Ctrl-C and standard output to the parent, and don't outlive one that is killed."""

    def watch() -> None:
        with contextlib.suppress(psutil.Error):  # Windows goes on naming a dead parent in os.getppid
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def in_order(
    executor: Executor | None,
    function: Callable[[Any], Any],
    items: Sequence[Any],
    keep: Callable[[Any, Any], None] = lambda item, result: None,
) -> Generator[Any, None, None]:
    """`function(item)` for each item, in order. `keep(item, result)` is called as soon as each is done."""
    if executor is None:
        for item in items:
            result = function(item)
            keep(item, result)
            yield result
        return
    task = _portable(function, executor)
    running: dict[Future, int] = {}
    done: dict[int, Future] = {}
    handed_out = 0
    try:
        for wanted in range(len(items)):
            while handed_out < min(len(items), wanted + _AHEAD):
                running[executor.submit(task, items[handed_out])] = handed_out
                handed_out += 1
            while wanted not in done:
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    done[running[future]] = future
                    if future.exception() is None:
                        keep(items[running[future]], future.result())
                    del running[future]
            yield done.pop(wanted).result()
    except BrokenExecutor as error:
        raise ValueError("a worker died, perhaps for want of memory; a run with a folder can be resumed") from error
    finally:
        for future in () if hasattr(executor, "drops_its_tasks") else running:
            future.cancel()


def _portable(task: Callable[[Any], Any], executor: Executor) -> Callable[[Any], Any]:
    """Pickled once, and by value, so that agents defined in a script or a notebook can travel."""
    file = io.BytesIO()
    try:
        _Packer(file).dump(task)
    except Exception as error:
        if isinstance(executor, ThreadPoolExecutor):
            return task
        raise ValueError(f"an agent can't be sent to another process ({error}): enter it as module:factory") from error
    return functools.partial(_run_pickled, file.getvalue())


class _Packer(cloudpickle.Pickler):
    """Leaves random generators out. Copies of one would repeat its draws in every task, and make intervals false."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._numbers: dict[int, int] = {}

    def persistent_id(self, value: Any) -> tuple[type, int, bytes] | None:
        if type(value) not in _GENERATORS:
            return None
        return (
            type(value),
            self._numbers.setdefault(id(value), len(self._numbers)),
            hashlib.sha256(pickle.dumps(value)).digest(),
        )


def _run_pickled(task: bytes, item: Any) -> Any:
    @functools.cache
    def generator(kind: type, number: int, state: bytes) -> Any:
        seed = hashlib.sha256(state + repr((number, item)).encode()).digest()
        return _GENERATORS[kind](seed)

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, pid: Any) -> Any:
            return generator(*pid)

    return Unpacker(io.BytesIO(task)).load()(item)
