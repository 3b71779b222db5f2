"""The workers of one run, and what they send each other. Worker 0 owns the run."""

import contextlib
import pickle
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import cloudpickle
import torch
from torch import distributed

_POLL = timedelta(seconds=1)  # between looks for Ctrl-C and for a dead worker
_FOR_EVER = timedelta(days=7)  # an update or a measurement may take any time


class WorkerLostError(ConnectionError):
    """A worker of the run has ended, or can't be reached."""


class Group:
    """A gloo process group of its own, which leaves torch's default one to the user.

    Args:
        check: called while this worker waits. It raises `WorkerLostError` if another is gone.
        address: where to listen. None leaves that to torch, and so to `GLOO_SOCKET_IFNAME`.
    """

    def __init__(self, store: Any, rank: int, size: int, check: Callable[[], None], address: str | None) -> None:
        self.rank = rank
        self.size = size
        self._check = check
        store.set(f"ready {rank}", "")
        while not store.check([f"ready {other}" for other in range(size)]):  # gloo's own wait ignores Ctrl-C
            check()
            time.sleep(0.05)
        gloo: Any = distributed.ProcessGroupGloo
        if address is None:
            self._backends = [gloo(store, rank, size)]
        else:
            options = gloo._Options()
            options._devices = [gloo.create_device(hostname=address)]
            self._backends = [gloo(store, rank, size, options)]
        self._backends[0].set_timeout(_FOR_EVER)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """In place. Every worker gets the same bits."""
        self._wait(self._backends[0].allreduce(tensor))
        return tensor

    def rows(self, own: list[float]) -> torch.Tensor:
        """Every worker's numbers, for every worker."""
        rows = torch.zeros(self.size, len(own), dtype=torch.float64)
        rows[self.rank] = rows.new_tensor(own)
        return self.sum(rows)

    def scatter(self, values: list[Any] | None = None) -> Any:
        """Worker 0 gives a value for each worker, and each gets its own."""
        packed = [cloudpickle.dumps(value) for value in values or ()]
        own = self._padded(b"", self._longest(packed))
        self._wait(self._backends[0].scatter(own, [self._padded(one, len(own)) for one in packed], 0))
        return pickle.loads(own.numpy().data)

    def gather(self, value: Any) -> list[Any]:
        """Each worker gives a value, and worker 0 gets them all."""
        packed = cloudpickle.dumps(value)
        own = self._padded(packed, self._longest([packed]))
        gathered = [] if self.rank else [torch.empty_like(own) for _ in range(self.size)]
        self._wait(self._backends[0].gather(gathered, own, 0))
        return [pickle.loads(one.numpy().data) for one in gathered]

    def close(self) -> None:
        """On a thread, since gloo would wait for any exchange that a lost machine has left unfinished."""
        closing = threading.Thread(target=self._backends.clear, daemon=True)
        closing.start()
        closing.join(5)

    def _longest(self, packed: list[bytes]) -> int:
        return int(self.rows([max(map(len, packed), default=0)]).max())

    @staticmethod
    def _padded(packed: bytes, length: int) -> torch.Tensor:
        return torch.frombuffer(bytearray(packed.ljust(length)), dtype=torch.uint8)

    def _wait(self, work: Any) -> None:
        while not work.is_completed():
            with contextlib.suppress(RuntimeError):  # a timeout, or a fault that the last wait raises again
                work.wait(_POLL)
                return
            self._check()
        try:
            work.wait()
        except RuntimeError as error:
            time.sleep(_POLL.seconds)  # a process closes its sockets just before it ends
            self._check()
            raise WorkerLostError(f"worker {self.rank} lost its connection to another, which has ended") from error
