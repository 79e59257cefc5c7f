"""Running a study from start to end."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from trajmu.data.dataset import Dataset
from trajmu.errors import SettingsError
from trajmu.results import CELL_KEY, Record, Results, to_json
from trajmu.study.cluster import Cluster
from trajmu.study.grid import Grid
from trajmu.study.jobs import Schedule
from trajmu.study.observer import Observer
from trajmu.study.output import Output, writing_to
from trajmu.study.settings import Study
from trajmu.study.store import Entry, Outcome, using
from trajmu.study.workers import LocalWorkers, Workers

DEFAULT_PARENT = Path("results")
STORE_NAME = "jobs"


def evaluate(
    dataset: Dataset | Iterable[Dataset] | None = None,
    study: Study | None = None,
    *,
    out: str | Path | Callable[[Record], Path] | None = None,
    store: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    device: str = "cpu",
    observer: Observer | None = None,
) -> Results:
    """Run a study, by default the default one on the generated city.

    Args:
        dataset: One, or several. Given an iterator, the run doesn't hold them all in memory.
        out: A folder for ``results.json``, which is written again as each table is finished, and
            for the report. Or a function that names one, given the provenance.
        store: Where finished jobs are kept, so that no run repeats them. By default ``jobs`` in
            ``out``, and without that a temporary folder.
        jobs: How many worker processes, each of one thread. By default one a core, up to 8, or
            one in all for an accelerator.
        scheduler: The address of a Dask scheduler, whose workers then run the jobs.
        device: ``auto``, ``cpu``, ``cuda`` or ``mps``.
        observer: Told of notes, progress and finished tables.
    """
    observer = observer or Observer()
    with ExitStack() as stack:
        if store is None and isinstance(out, str | Path):
            store = Path(out, STORE_NAME)
        store = Path(store or stack.enter_context(TemporaryDirectory())).absolute()
        # Left last, so that the workers have stopped by the time that the report is written.
        folders = stack.enter_context(ExitStack())
        workers = stack.enter_context(closing(_workers(jobs, scheduler, device, observer)))
        scratch = folders.enter_context(using(store))
        grid = _grid(dataset, study, store, scratch, workers.device, observer)
        provenance = grid.provenance() | {"workers": workers.capacity()}
        output = None
        if out is not None:
            folder = out(provenance) if callable(out) else Path(out)
            output = folders.enter_context(writing_to(folder, observer.note))

        schedule = _schedule(grid, observer)
        tables = _Tables(grid, Results(provenance), output, observer)
        tables.add(schedule.stored)
        for entry, outcome in schedule.run(workers, scratch, observer):
            tables.add({entry: outcome})
        return tables.results


def list_jobs(
    dataset: Dataset | Iterable[Dataset] | None = None,
    study: Study | None = None,
    *,
    store: str | Path,
    scheduler: str | None = None,
    device: str = "cpu",
    observer: Observer | None = None,
) -> list[tuple[str, bool]]:
    """The title of each job, and whether :func:`evaluate` would run it. Nothing is written."""
    observer = observer or Observer()
    with closing(_workers(None, scheduler, device, observer)) as workers:
        grid = _grid(dataset, study, Path(store), None, workers.device, observer)
    missing = set(_schedule(grid, observer).missing)
    return [(job.title, job in missing) for job in grid.graph.jobs.values()]


def default_folder(provenance: Record) -> Path:
    """A folder under ``results`` that only a run of the same study on the same data shares."""
    identity = to_json({key: provenance[key] for key in ("data_hash", "settings", "device")})
    name = re.sub(r"\W+", "-", " ".join(provenance["datasets"])).strip("-")[:50]
    return DEFAULT_PARENT / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"


def _workers(jobs: int | None, scheduler: str | None, device: str, observer: Observer) -> Workers:
    if jobs is not None and jobs < 1:
        raise SettingsError(f"jobs must be at least 1, not {jobs}")
    if scheduler is None:
        return LocalWorkers(jobs, device)
    if jobs is not None:
        raise SettingsError("a cluster has its own workers: give --jobs or --scheduler, not both")
    if not scheduler.strip():  # As from a shell variable that is not set.
        raise SettingsError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    return Cluster(scheduler, device, observer.note)


def _grid(
    dataset: Dataset | Iterable[Dataset] | None,
    study: Study | None,
    store: Path,
    scratch: Path | None,
    device: str,
    observer: Observer,
) -> Grid:
    given = Dataset.city() if dataset is None else dataset
    datasets = [given] if isinstance(given, Dataset) else given
    return Grid(
        datasets, study or Study(), store=store, scratch=scratch, device=device, note=observer.note
    )


def _schedule(grid: Grid, observer: Observer) -> Schedule:
    schedule = grid.schedule()
    observer.note(f"{len(schedule.missing):,} of {len(grid.graph.jobs):,} jobs to run")
    return schedule


class _Tables:
    """The finished tables, kept and shown in the grid's order, whichever job comes first."""

    def __init__(
        self, grid: Grid, results: Results, output: Output | None, observer: Observer
    ) -> None:
        self.results = results
        self._tables, self._output, self._observer = grid.tables, output, observer
        self._found: dict[Entry, Record] = {}
        self._shown = 0

    def add(self, outcomes: Mapping[Entry, Outcome]) -> None:
        if not outcomes:
            return
        files: dict[str, str] = {}
        for entry, outcome in outcomes.items():
            if outcome.failed:
                raise ChildProcessError(f"a table could not be put together: {outcome.failed}")
            self._found[entry] = outcome.record
            files |= outcome.record.pop("files")

        results = self.results
        results.cells, results.rows, results.baselines = [], [], []
        for cell, entry in self._tables:
            if (table := self._found.get(entry)) is not None:
                key = {field: cell.record[field] for field in CELL_KEY}
                results.cells.append(cell.record)
                results.rows += [key | row for row in table["rows"]]
                results.baselines += [key | row for row in table["baselines"]]
        results.complete = len(results.cells) == len(self._tables)
        if self._output is not None:
            self._output.save(results, files)
        for cell, entry in self._tables[self._shown :]:
            if entry not in self._found:
                break
            self._observer.table(results, cell.record)
            self._shown += 1
