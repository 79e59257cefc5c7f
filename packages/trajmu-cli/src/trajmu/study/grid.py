"""A study laid out over its datasets: every table, its jobs, and the record of how it was made."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

from trajdata import DataError
from trajmu.data.dataset import Dataset
from trajmu.errors import SettingsError, require_known
from trajmu.machine import versions
from trajmu.results import Record
from trajmu.study.cells import Cell, make_cells
from trajmu.study.entrants import entrants
from trajmu.study.jobs import Graph, Schedule
from trajmu.study.plan import plan_table
from trajmu.study.settings import Study
from trajmu.study.shelf import Shelf
from trajmu.study.store import Entry


class Grid:
    """Datasets are taken one at a time. Their trips go to ``scratch``, and are not kept.

    Attributes:
        tables: Each cell, with the entry of the job that makes its rows.
    """

    def __init__(
        self,
        datasets: Iterable[Dataset],
        study: Study,
        *,
        store: Path,
        scratch: Path | None,
        device: str,
        note: Callable[[str], None],
    ) -> None:
        self.graph = Graph(store)
        self.tables: list[tuple[Cell, Entry]] = []
        self._study, self._device, self._entrants = study, device, entrants(study)
        self._datasets: dict[str, Record] = {}
        shelf = Shelf(scratch, self.graph.fingerprints)
        for dataset in datasets:
            if dataset.name in self._datasets:
                raise SettingsError(f"two datasets are called {dataset.name!r}: rename one")
            own = study.on(dataset)
            for task in own.models:
                own.model_settings(task)  # A slip is an error even in a task that doesn't run.
            cells = make_cells(dataset, own, shelf, device, note)
            self.tables += [(c, plan_table(self.graph, c, own, self._entrants)) for c in cells]
            self._datasets[dataset.name] = _describe(dataset, own, cells)
        if not self._datasets:
            raise DataError("a study needs at least one dataset")
        for name in study.per_dataset:
            require_known("dataset", name, self._datasets)

    def schedule(self) -> Schedule:
        """By what the store holds now."""
        return Schedule(self.graph, [entry for _, entry in self.tables])

    def provenance(self) -> Record:
        """``datasets`` has each one's own record. The keys beside it sum up all of them."""
        each = list(self._datasets.values())
        settings = vars(self._study) | {
            "tasks": list(dict.fromkeys(cell.record["task"] for cell, _ in self.tables)),
            "methods": [entrant.name for entrant in self._entrants],
            "preset": each[0]["preset"],
        }
        hashes = [dataset["data_hash"] for dataset in each]
        joint_hash = hashlib.sha256("".join(hashes).encode()).hexdigest()
        dropped: Counter[str] = Counter()
        for dataset in each:
            dropped.update(dataset["dropped"])
        return {
            "versions": versions(),
            "code": self.graph.fingerprints.code,
            "settings": {k: list(v) if type(v) is tuple else v for k, v in settings.items()},
            "models": {
                task: next(d["models"][task] for d in each if task in d["models"])
                for task in settings["tasks"]
            },
            "data_hash": hashes[0] if len(each) == 1 else joint_hash,
            "generated": any(dataset["generated"] for dataset in each),
            "dropped": dict(dropped),
            "notes": [text for dataset in each for text in dataset["notes"]],
            "datasets": self._datasets,
            "device": self._device,
        }


def _describe(dataset: Dataset, study: Study, cells: list[Cell]) -> Record:
    return {
        "trips": len(dataset.trips),
        "data_hash": dataset.digest(),
        "generated": dataset.generated,
        "dropped": dict(dataset.dropped),
        "notes": list(dataset.notes),
        "preset": study.preset,
        "centre": None if study.centre is None else list(study.centre),
        "models": {cell.record["task"]: asdict(cell.setup.settings) for cell in cells},
    }
