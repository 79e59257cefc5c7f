"""A graph of jobs, and running those of them that the store lacks."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cloudpickle

from trajmu.results import Record
from trajmu.study import execution
from trajmu.study.fingerprint import Fingerprints
from trajmu.study.observer import Observer
from trajmu.study.store import Entry, Keyed, Outcome
from trajmu.study.workers import Workers

_POLL_S = 0.25
_DIED = "its worker died each time, most likely for lack of memory: try fewer --jobs or --max-trips"


@dataclass(frozen=True, eq=False)
class Job:
    """A call of ``function(**arguments, folder=..., progress=...)``.

    The function writes any files to ``folder``, and returns a record of what it found.

    Attributes:
        needs: The other jobs' entries, wherever they stand in the arguments.
        cost: A rough share of one training. It only weighs the job in the progress shown.
        tolerant: It runs even if jobs that it needs failed, and gets the reasons as ``failures``.
    """

    title: str
    function: Callable[..., Record]
    arguments: Mapping[str, Any] = field(repr=False)
    entry: Entry
    needs: tuple[Entry, ...]
    cost: float
    tolerant: bool


class Graph:
    """``jobs`` is in the order of their adding, which is also that of their urgency."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.fingerprints = Fingerprints()
        self.jobs: dict[Entry, Job] = {}

    def add(
        self,
        title: str,
        function: Callable[..., Record],
        arguments: Mapping[str, Any],
        *,
        cost: float = 0.0,
        tolerant: bool = False,
    ) -> Entry:
        """Where the job's outcome will be. Equal calls are one job, in this run and any other."""
        found: list[Keyed] = []
        entry = Entry(self.store / self.fingerprints.of([function, arguments], found))
        needs = tuple(dict.fromkeys(each for each in found if isinstance(each, Entry)))
        self.jobs.setdefault(entry, Job(title, function, arguments, entry, needs, cost, tolerant))
        return entry


class Schedule:
    """What stands between the store and some wanted outcomes.

    Attributes:
        stored: Those of the wanted outcomes that the store has.
        missing: The jobs to run. Nothing that a finished job needed is among them, or even read.
    """

    def __init__(self, graph: Graph, wanted: Sequence[Entry]) -> None:
        self._code, self._wanted = graph.fingerprints.code, set(wanted)
        self._failures: dict[Entry, Outcome] = {}
        self.stored: dict[Entry, Outcome] = {}
        self.missing: list[Job] = []
        needed = set(wanted)
        for entry, job in reversed(graph.jobs.items()):
            if entry not in needed:
                continue
            if (outcome := entry.outcome()) is None:
                self.missing.append(job)
                needed.update(job.needs)
                continue
            if outcome.failed:
                self._failures[entry] = outcome
            if entry in self._wanted:
                self.stored[entry] = outcome
        self.missing.reverse()

    def run(
        self, workers: Workers, scratch: Path, observer: Observer
    ) -> Iterator[tuple[Entry, Outcome]]:
        """Yield each wanted outcome as it comes. Of the jobs that can start, the first does."""
        queue = _Queue(self.missing)
        running: dict[Future[Outcome], Job] = {}
        attempts: Counter[Job] = Counter()
        total_cost, done_cost = sum(job.cost for job in self.missing) or 1.0, 0.0
        arrived: list[tuple[Entry, Outcome]] = []

        def finish(job: Job, outcome: Outcome) -> None:
            nonlocal done_cost
            done_cost += job.cost
            if outcome.failed:
                self._failures[job.entry] = outcome
            if job.entry in self._wanted:
                arrived.append((job.entry, outcome))
            queue.finish(job)

        while True:
            capacity = workers.capacity() if queue else 0
            while queue and len(running) < capacity:
                job = queue.pop()
                failed = {n: self._failures[n] for n in job.needs if n in self._failures}
                if failed and not job.tolerant:
                    finish(job, next(iter(failed.values())))
                else:
                    attempts[job] += 1
                    running[workers.submit(self._order(job, failed, scratch))] = job
            # Only now, so that the workers are busy while the caller writes its results.
            yield from arrived
            arrived.clear()
            shares = {job: execution.share_done(scratch, job.entry) for job in running.values()}
            observer.progress(
                (done_cost + sum(job.cost * share for job, share in shares.items())) / total_cost,
                {job.title: share for job, share in shares.items()},
            )
            if not running:
                return

            for future in wait(running, _POLL_S, FIRST_COMPLETED).done:
                job = running.pop(future)
                outcome = workers.outcome(future)
                if outcome is None and attempts[job] < workers.attempts:
                    observer.note(f"A worker died. Starting again: {job.title}")
                    queue.put_back(job)
                    continue
                outcome = outcome or Outcome(failed=_DIED, lasting=False)
                if outcome.failed and not outcome.lasting:
                    observer.note(f"Failed, and left for the next run: {job.title}")
                finish(job, outcome)

    def _order(self, job: Job, failed: dict[Entry, Outcome], scratch: Path) -> execution.Order:
        arguments = dict(job.arguments)
        if job.tolerant:
            arguments["failures"] = {entry: outcome.failed for entry, outcome in failed.items()}
        lasting = all(outcome.lasting for outcome in failed.values())
        call = cloudpickle.dumps((job.function, arguments))
        return execution.Order(call, job.entry, scratch, self._code, lasting)


class _Queue:
    """The jobs whose needs are all finished, most urgent first."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._places = {job.entry: place for place, job in enumerate(jobs)}
        self._users: defaultdict[Entry, list[int]] = defaultdict(list)
        self._unmet = [0] * len(jobs)
        for place, job in enumerate(jobs):
            for need in filter(self._places.__contains__, job.needs):
                self._users[need].append(place)
                self._unmet[place] += 1
        self._ready = [place for place, count in enumerate(self._unmet) if not count]

    def __bool__(self) -> bool:
        return bool(self._ready)

    def pop(self) -> Job:
        return self._jobs[heapq.heappop(self._ready)]

    def put_back(self, job: Job) -> None:
        heapq.heappush(self._ready, self._places[job.entry])

    def finish(self, job: Job) -> None:
        for place in self._users[job.entry]:
            self._unmet[place] -= 1
            if not self._unmet[place]:
                heapq.heappush(self._ready, place)
