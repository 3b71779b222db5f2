"""Runs a GIL-free kernel over slices of a batch. Numba's own threads abort or hang beside `fork` and torch."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, cast

from donburiko_env.jit.compiler import Function
from donburiko_env.utils import whole_number

_jobs: SimpleQueue = SimpleQueue()
_workers: list[threading.Thread] = []


def available_cores() -> int:
    """Those that this process may use, by its affinity and its container's quota."""
    import loky  # slow to import

    return loky.cpu_count()


def thread_count(threads: int | None) -> int:
    """A user's number of threads, where None means one for each core."""
    return available_cores() if threads is None else whole_number("threads", threads, 1, 1024)


@contextlib.contextmanager
def mapping(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` for long GIL-free tasks. An error or Ctrl-C drops those not yet started."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def run_in_slices(function: Callable[..., None], count: int, slices: int, *arguments: Any) -> None:
    """Call `function(start, stop, *arguments)` over `range(count)` in `slices` parts at once, one on this thread."""
    if slices <= 1:
        function(0, count, *arguments)
        return
    while len(_workers) < slices - 1:
        _workers.append(threading.Thread(target=_work, args=(_jobs,), name="donburiko", daemon=True))
        _workers[-1].start()
    results: SimpleQueue = SimpleQueue()
    for part in range(1, slices):
        _jobs.put((function, count * part // slices, count * (part + 1) // slices, arguments, results))
    try:
        function(0, count // slices, *arguments)
    finally:
        errors = [results.get() for _ in range(1, slices)]
    for error in filter(None, errors):
        raise error


def _work(jobs: SimpleQueue) -> None:
    while True:
        function, start, stop, arguments, results = jobs.get()
        try:
            function(start, stop, *arguments)
            results.put(None)
        except BaseException as error:
            results.put(error)
        del arguments  # an idle worker must not keep a batch alive


def _forget_workers() -> None:
    global _jobs
    _jobs = SimpleQueue()
    _workers.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)


class Lock:
    """A re-entrant lock for an object that can be copied and pickled: each copy gets one of its own."""

    def __init__(self) -> None:
        self.inner = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()


def synchronized(method: Function) -> Function:
    """Calls from several threads take turns, by the object's `_lock`. Kernels run free of the GIL and check nothing."""

    @functools.wraps(method)
    def in_turn(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._lock.inner:
            return method(self, *arguments, **keywords)

    return cast(Function, in_turn)
