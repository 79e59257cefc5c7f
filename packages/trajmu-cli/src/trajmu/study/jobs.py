"""Running a graph of jobs on worker processes."""

import os
import queue
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any

import loky

_WORKER_ENVIRONMENT = {
    # Two processes of one thread outrun one of two, and the numbers don't depend on the cores.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would hand each batch's tensors back to the kernel and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}
_POLL_S = 0.25


@dataclass(frozen=True, eq=False)
class Job:
    """A call of ``function(**arguments, progress=...)``, with jobs standing for their results.

    ``cost`` is a rough share of one training. It only weighs the job in the progress shown.
    """

    title: str
    function: Callable[..., Any]
    arguments: Mapping[str, Any] = field(repr=False)
    cost: float = 0.0

    @property
    def needs(self) -> list["Job"]:
        return [value for value in self.arguments.values() if isinstance(value, Job)]


@dataclass(frozen=True)
class Failed:
    """The result of a job that raised, and of every job that needed it."""

    reason: str


def run_jobs(
    jobs: Sequence[Job], *, workers: int, progress: Callable[[float, dict[str, float]], None]
) -> Generator[tuple[Job, Any], None, None]:
    """Yield each job with its result as it finishes. Of the jobs that can start, the first does.

    ``progress`` gets the share of all the work that is done, and that of each running job.
    """
    waiting = list(jobs)
    running: dict[Future[Any], Job] = {}
    results: dict[Job, Any] = {}
    users = Counter(need for job in jobs for need in job.needs)
    shares = dict.fromkeys(jobs, 0.0)
    total_cost = sum(job.cost for job in jobs) or 1.0
    reports = loky.backend.get_context().Queue()
    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(reports,), env=_WORKER_ENVIRONMENT
    )
    try:
        while waiting or running:
            ready = [job for job in waiting if all(need in results for need in job.needs)]
            for job in ready[: workers - len(running)]:
                waiting.remove(job)
                arguments = {
                    name: results[value] if isinstance(value, Job) else value
                    for name, value in job.arguments.items()
                }
                running[pool.submit(_call, jobs.index(job), job.function, arguments)] = job
                users.subtract(job.needs)
            # Models are large, so each is kept only until its last user has started.
            results = {job: result for job, result in results.items() if users[job]}

            finished = wait(running, _POLL_S, FIRST_COMPLETED).done
            for number, share in _drain(reports):
                shares[jobs[number]] = max(share, shares[jobs[number]])
            for future in finished:
                job = running.pop(future)
                results[job], shares[job] = future.result(), 1.0
                yield job, results[job]
            progress(
                sum(job.cost * share for job, share in shares.items()) / total_cost,
                {job.title: shares[job] for job in running.values()},
            )
    except loky.BrokenProcessPool as error:
        raise ChildProcessError(
            "a worker process died, most likely for lack of memory: try fewer --jobs or --max-trips"
        ) from error
    finally:
        pool.shutdown(kill_workers=True)
        reports.close()


def _drain(reports: "queue.Queue[tuple[int, float]]") -> Iterator[tuple[int, float]]:
    while not reports.empty():
        yield reports.get()


_reports: "queue.Queue[tuple[int, float]]"


def _start_worker(reports: "queue.Queue[tuple[int, float]]") -> None:
    global _reports
    _reports = reports
    # Ctrl-C reaches every process of the terminal; the main one stops the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _call(number: int, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    for value in arguments.values():
        if isinstance(value, Failed):
            return value
    reported = 0.0

    def progress(share: float) -> None:
        nonlocal reported
        if share >= reported + 0.01:
            reported = share
            _reports.put((number, share))

    try:
        return function(**arguments, progress=progress)
    except Exception as error:  # One method's failure must not cost the others' hours.
        return Failed(f"{type(error).__name__}: {error}")
