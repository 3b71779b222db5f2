"""Ray as a `concurrent.futures.Executor`, and a local Ray that talks to no other host."""

import contextlib
import copy
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from typing import Any
from unittest import mock

from donburiko_env.jit import available_cores
from donburiko_env.utils import require

_RETRIES = 10  # of a task whose worker or node dies; an error in the task itself is not retried
_LOCAL_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name this holds on Linux too. Without it Ray swaps 127.0.0.1 for an address that others can reach.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Finding a TPU would make a node ask its cloud's metadata service about it.
LOCAL_NODE: dict[str, Any] = {"num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}


@contextlib.contextmanager
def loopback_only() -> Iterator[Any]:
    """The `ray` module, set so that nodes started in this block listen on 127.0.0.1 and contact no other host.

    Even with the dashboard and usage statistics off, Ray starts an API server that asks three clouds' metadata
    addresses where it is running. No setting stops that, so the server is not started; tasks don't need it.
    """
    with mock.patch.dict(os.environ, _LOCAL_ENVIRONMENT):
        ray = require("ray", "ray")
        try:
            node, constants = ray._private.node.Node, ray._private.ray_constants
            node.start_api_server, constants.ENABLE_RAY_CLUSTER  # noqa: B018
        except AttributeError:
            raise ValueError(
                f"can't keep Ray {ray.__version__} to this machine: start it yourself, and give its address"
            ) from None
        with mock.patch.object(node, "start_api_server"), mock.patch.object(constants, "ENABLE_RAY_CLUSTER", False):
            yield ray


class RayExecutor(Executor):
    """Runs tasks on the cluster at `address`, or on a `local` one with `cores` that lasts until `shutdown`.

    A cluster's machines need this package, and the modules of any factories. If Ray is already connected, that
    connection is used and left open. With `gpus`, a local one offers this machine's to `with_gpu`.
    """

    def __init__(self, address: str = "local", cores: int | None = None, gpus: bool = False) -> None:
        if cores is not None and address != "local":
            raise ValueError("workers sizes only a local Ray: a cluster brings its own cores")
        self._to_close, self._is_local = contextlib.ExitStack(), address == "local"
        self._tasks: dict[Future, Any] = {}
        with contextlib.ExitStack() as stack:
            on_this_machine = address == "local" or address.startswith(("127.0.0.1:", "localhost:"))
            self._ray = stack.enter_context(loopback_only()) if on_this_machine else require("ray", "ray")
            if not self._ray.is_initialized():
                settings = {**LOCAL_NODE, "num_cpus": cores or available_cores()} if address == "local" else {}
                settings |= {"num_gpus": None} if settings and gpus else {}  # None has Ray count them
                stack.callback(self._ray.shutdown)
                with contextlib.redirect_stdout(sys.stderr):
                    self._ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **settings)
            # With max_calls left to Ray, a task that has a GPU may get a new worker, which imports everything again.
            self._remote = self._ray.remote(max_retries=_RETRIES, max_calls=0, scheduling_strategy="SPREAD")(_call)
            self._to_close = stack.pop_all()

    def for_device(self, device: str) -> "RayExecutor":
        """The executor for tasks on this torch device. For `auto`, they get a GPU each if the cluster has any."""
        if device.startswith("cuda") or (device == "auto" and self._ray.cluster_resources().get("GPU")):
            return self.with_gpu()
        return self

    def with_gpu(self) -> "RayExecutor":
        """The same executor, for tasks that need a GPU each. Ray hides its GPUs from any other task."""
        if not self._ray.cluster_resources().get("GPU"):
            if self._is_local:
                raise ValueError("the device is cuda, but Ray finds no GPU on this machine")
            warnings.warn("the cluster has no GPU, so the runs will wait until one joins it", stacklevel=2)
        twin = copy.copy(self)
        twin._remote = self._remote.options(num_gpus=1)
        return twin

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        self._tasks[future] = task = self._remote.remote(function, args, kwargs)
        future.add_done_callback(
            lambda done: done.cancelled() and self._ray.is_initialized() and self._ray.cancel(task)
        )
        task.future().add_done_callback(lambda finished: self._deliver(finished, future))
        return future

    def _deliver(self, finished: Future, future: Future) -> None:
        self._tasks.pop(future, None)
        error = finished.exception()
        with contextlib.suppress(InvalidStateError):  # it was cancelled
            if error is None:
                future.set_result(finished.result())
            else:
                future.set_exception(getattr(error, "cause", None) or error)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for future in list(self._tasks):
            if not (future.cancelled() or (cancel_futures and future.cancel())) and wait:
                future.exception()
        self._to_close.close()


def _call(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    # Ray cancels a task by interrupting it, but the workers of a background job inherit SIGINT as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return function(*args, **kwargs)
