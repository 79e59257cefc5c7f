"""Running a study from start to end."""

import hashlib
import json
import platform
import re
import tempfile
from contextlib import closing
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

import loky

from trajmu.dataset import Dataset
from trajmu.errors import SettingsError
from trajmu.results import FILE_NAME, Record, Results
from trajmu.study import rows
from trajmu.study.cells import Cell, make_cells
from trajmu.study.entrants import entrants
from trajmu.study.jobs import Job, run_jobs
from trajmu.study.observer import Observer
from trajmu.study.plan import Plan
from trajmu.study.settings import Study
from trajmu.tasks import TASKS

# Each worker holds a copy of the data, so many cores don't by default mean as many copies.
_MOST_DEFAULT_WORKERS = 8
_PACKAGES = ("trajmu", "trajdata", "trajmodels", "trajmetrics", "unlearn", "torch", "numpy")


def evaluate(
    dataset: Dataset | None = None,
    study: Study | None = None,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    observer: Observer | None = None,
) -> Results:
    """Run a study, by default the default one on the generated city.

    Args:
        out: A folder for ``results.json``, which is written again as each table is finished.
        jobs: How many worker processes, each of one thread. By default one a core, up to 8.
        observer: Told of notes, progress and finished tables.
    """
    dataset, study, observer = dataset or Dataset.city(), study or Study(), observer or Observer()
    if jobs is not None and jobs < 1:
        raise SettingsError(f"jobs must be at least 1, not {jobs}")
    lineup = entrants(study)
    cells = make_cells(dataset, study, _preset(dataset, study), observer.note)
    tasks = list(dict.fromkeys(cell.setup.task for cell in cells))
    plan = Plan(cells, lineup, references=study.references if study.audit else 0)
    workers = jobs or min(loky.cpu_count(), _MOST_DEFAULT_WORKERS)
    results = Results(_provenance(dataset, study, tasks, workers))
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()  # Better to fail now than after the training.
        observer.note(f"Results go to {Path(out, FILE_NAME)}")

    pending = list(plan.cells)
    wanted = {job for cell_jobs in pending for job in cell_jobs.all}
    found: dict[Job, Any] = {}
    with closing(run_jobs(plan.jobs, workers=workers, progress=observer.progress)) as finished:
        for job, result in finished:
            if job in wanted:
                found[job] = result
            # In the plan's order, so that the results don't depend on which job came first.
            while pending and all(job in found for job in pending[0].all):
                done = pending.pop(0)
                key = {"dataset": dataset.name, **done.cell.key}
                methods = rows.method_rows(done, found, margin=study.audit_margin)
                results.cells.append(key | _describe(done.cell))
                results.rows += [key | row for row in methods]
                results.baselines += [key | row for row in rows.baseline_rows(done, found)]
                results.complete = not pending
                if out is not None:
                    results.save(out)
                observer.table(results, results.cells[-1])
    return results


def default_folder(dataset: Dataset, study: Study) -> Path:
    """A folder under ``results`` that only a run of the same study on the same data shares."""
    identity = json.dumps([dataset.digest(), _settings(dataset, study)], default=str)
    name = re.sub(r"\W+", "-", dataset.name).strip("-")
    return Path("results", f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:8]}")


def _preset(dataset: Dataset, study: Study) -> str:
    return study.preset or ("quick" if dataset.generated else "standard")


def _settings(dataset: Dataset, study: Study) -> Record:
    methods = [entrant.name for entrant in entrants(study)]
    settings = vars(study) | {"preset": _preset(dataset, study), "methods": methods}
    return {key: list(value) if type(value) is tuple else value for key, value in settings.items()}


def _provenance(dataset: Dataset, study: Study, tasks: list[str], workers: int) -> Record:
    preset = _preset(dataset, study)
    return {
        "versions": {"python": platform.python_version()}
        | {name: str(import_module(name).__version__) for name in _PACKAGES},
        "settings": _settings(dataset, study) | {"tasks": tasks},
        "models": {name: asdict(TASKS[name].task.presets[preset]) for name in tasks},
        "data_hash": dataset.digest(),
        "generated": dataset.generated,
        "dropped": dict(dataset.dropped),
        "notes": list(dataset.notes),
        "device": "cpu",
        "workers": workers,
    }


def _describe(cell: Cell) -> Record:
    setup, sets, entry = cell.setup, cell.sets, TASKS[cell.setup.task]
    return {
        "model": entry.task.model_name,
        "metrics": list(entry.scorer.metrics),
        "trips": {
            "forget": len(sets.forget),
            "retain": len(sets.retain),
            "unseen": len(sets.unseen),
            "audit_unseen": len(cell.sets.unseen_alike),
            "canaries": len(setup.canaries.trained),
        },
        "dropped": setup.dropped,
        "centre": None if sets.centre is None else list(sets.centre),
        "stages_that_saw_forget_set": list(entry.task.learned_stages),
    }
