"""Where jobs run, and the default for that: processes on this machine."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from concurrent.futures import Future
from typing import TYPE_CHECKING

import loky

from trajmu.machine import resolve_device, spare_full_collections

# A new worker imports this module before it can ignore Ctrl-C, so it imports little itself.
if TYPE_CHECKING:
    from trajmu.study.execution import Order
    from trajmu.study.store import Outcome

# Each worker holds a copy of the data, so many cores don't by default mean as many copies.
_MOST_BY_DEFAULT = 8
ENVIRONMENT = {
    # Two processes of one thread outrun one of two, and the numbers don't depend on the cores.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each batch's tensors back to the kernel and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    # loky would take a worker's cached features for a leak, and replace the worker.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
}


class Workers(ABC):
    #: Where their models run: ``cpu``, ``cuda`` or ``mps``.
    device: str
    #: How often to submit a job whose worker dies.
    attempts: int

    @abstractmethod
    def capacity(self) -> int:
        """How many jobs to have under way at present. At least 1."""

    @abstractmethod
    def submit(self, order: "Order") -> "Future[Outcome]": ...

    @abstractmethod
    def outcome(self, future: "Future[Outcome]") -> "Outcome | None":
        """Of a future that is done. ``None`` if its worker died."""

    @abstractmethod
    def close(self) -> None:
        """Give up all that is under way."""


class LocalWorkers(Workers):
    """Each process is a pool of its own, since a pool breaks as a whole when one of them dies."""

    attempts = 3

    def __init__(self, count: int | None, device: str) -> None:
        self.device = resolve_device(device)
        # Jobs that share an accelerator would slow each other, and spoil the times.
        default = min(loky.cpu_count(), _MOST_BY_DEFAULT) if self.device == "cpu" else 1
        self._count = count or default
        self._last_job: dict[loky.ProcessPoolExecutor, Future[Outcome] | None] = {}

    def capacity(self) -> int:
        return self._count

    def submit(self, order: "Order") -> "Future[Outcome]":
        from trajmu.study.execution import execute

        idle = (pool for pool, last in self._last_job.items() if last is None or last.done())
        pool = next(idle, None) or self._new_pool()
        try:
            future: Future[Outcome] = pool.submit(execute, order)
        except loky.BrokenProcessPool:
            pool.shutdown(kill_workers=True)
            del self._last_job[pool]
            return self.submit(order)
        self._last_job[pool] = future
        return future

    def outcome(self, future: "Future[Outcome]") -> "Outcome | None":
        return None if isinstance(future.exception(), loky.BrokenProcessPool) else future.result()

    def close(self) -> None:
        for pool in self._last_job:
            pool.shutdown(kill_workers=True)

    def _new_pool(self) -> loky.ProcessPoolExecutor:
        pool = loky.ProcessPoolExecutor(
            1, initializer=_start_worker, initargs=(os.getpid(),), env=ENVIRONMENT
        )
        self._last_job[pool] = None
        return pool


def _start_worker(parent: int) -> None:
    # Ctrl-C reaches every process of the terminal; the main one stops the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()
    spare_full_collections()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)
