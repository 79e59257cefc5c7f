"""The workers of a Dask cluster."""

import pickle
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import TypeVar

from trajmu.errors import SettingsError
from trajmu.machine import resolve_device
from trajmu.study.execution import Order, execute
from trajmu.study.store import Outcome
from trajmu.study.workers import Workers

T = TypeVar("T")


class Cluster(Workers):
    """Dask gets only jobs that can start, one a worker, so the first table comes first."""

    attempts = 1  # Dask itself moves a dead worker's job to another, several times.

    def __init__(self, address: str, device: str, note: Callable[[str], None]) -> None:
        try:
            import distributed
        except ImportError:
            raise SettingsError(
                "--scheduler needs Dask: install trajmu's cluster extra, or pip install distributed"
            ) from None
        self._address, self._died = address, distributed.KilledWorker
        try:
            self._client = distributed.Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SettingsError(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            self._executor = self._client.get_executor(pure=False)
            if not self._client.nthreads():
                note(f"Waiting for a worker to join {address}")
            # The workers' device counts, and this machine needs none.
            self.device = self._result(self._submit(partial(resolve_device, device)))
        except BaseException:
            self.close()
            raise

    def capacity(self) -> int:
        self._require_connection()
        return max(len(self._client.nthreads()), 1)

    def submit(self, order: Order) -> Future[Outcome]:
        return self._submit(partial(_execute_on_one_thread, order))

    def outcome(self, future: Future[Outcome]) -> Outcome | None:
        try:
            return self._result(future)
        except self._died:
            return None

    def close(self) -> None:
        self._client.close()

    def _submit(self, call: Callable[[], T]) -> Future[T]:
        self._require_connection()
        # A lambda travels by value, so a lacking module fails the task and not Dask's own loop.
        packed = pickle.dumps(call)
        future: Future[T] = self._executor.submit(lambda: pickle.loads(packed)())
        return future

    def _result(self, future: Future[T]) -> T:
        try:
            return future.result()
        except ImportError as error:
            raise SettingsError(
                f"a worker of {self._address} can't run jobs ({error}): "
                "install the same everywhere, restart the workers, and run again"
            ) from None
        except CancelledError:
            raise self._lost() from None

    def _require_connection(self) -> None:
        if self._client.status != "running":
            raise self._lost()

    def _lost(self) -> ConnectionError:
        return ConnectionError(f"lost the Dask scheduler at {self._address}: run again to resume")


def _execute_on_one_thread(order: Order) -> Outcome:
    """As a local worker does, since the order of a sum depends on the threads."""
    import torch

    torch.set_num_threads(1)
    return execute(order)
