"""The data of every table, made before any training so that bad input fails at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

import trajdata
from trajdata import DataError, Dropped, ForgetSplit, Split, Trajectories
from trajdata.arrays import Ints
from trajmodels import AnyTask, with_labels
from trajmu.data.dataset import Dataset
from trajmu.results import CELL_KEY, Record
from trajmu.scoring.scorer import Scorer
from trajmu.study.canaries import Canaries, plant
from trajmu.study.settings import Study
from trajmu.study.shelf import Shelf, Shelved
from trajmu.tasks import STUDY_TASKS, TASKS


@dataclass(frozen=True)
class Setup:
    """A task with its trips and their split for one seed. One original serves all its cells."""

    task: type[AnyTask]
    scorer: type[Scorer[Any]]
    settings: Any
    seed: int
    device: str
    trips: Shelved[Trajectories]
    train: Shelved[Ints]
    validation: Shelved[Ints]
    canaries: Shelved[Canaries]


@dataclass(frozen=True, eq=False)
class Cell:
    """One table: a request to forget, put to one original model.

    Attributes:
        record: Its entry in ``Results.cells``.
    """

    record: Record
    setup: Setup
    sets: Shelved[ForgetSplit]
    retain: Shelved[Ints]


def make_cells(
    dataset: Dataset, study: Study, shelf: Shelf, device: str, note: Callable[[str], None]
) -> list[Cell]:
    """A task with too few usable trips is an error if it was asked for, and else is skipped.

    ``study`` is the one for this dataset: see :meth:`Study.on`.
    """
    labelled = cache(lambda: with_labels(dataset.trips, dataset.roads))

    def cells_of(name: str) -> list[Cell]:
        entry, settings = TASKS[name], study.model_settings(name)
        source, unlabelled = labelled() if entry.needs_roads else (dataset.trips, {})
        found = []
        for seed, requests in groupby(study.tables, key=lambda table: table[0]):
            trips, split, canaries, unusable = _draw(name, source, settings, seed, study)
            train = np.union1d(split.train, canaries.trained)
            setup = Setup(
                entry.task,
                entry.scorer,
                settings,
                seed,
                device,
                trips=shelf.put(trips),
                train=shelf.put(train),
                validation=shelf.put(split.validation),
                canaries=shelf.put(canaries),
            )
            for _, scenario, ratio in requests:
                sets = _divide(trips, split, seed, scenario, ratio, study)
                record = dict(
                    zip(CELL_KEY, (dataset.name, name, scenario, ratio, seed), strict=True)
                )
                record |= _describe(name, sets, study.canaries, unlabelled | unusable)
                found.append(Cell(record, setup, shelf.put(sets), shelf.put(sets.retain)))
        note(f"{name}: {len(trips) - study.canaries:,} trips")
        for reason, count in found[-1].record["dropped"].items():
            note(f"  dropped {count:,}: {reason}")
        return found

    cells = []
    for name in _runnable_tasks(dataset, study, note):
        try:
            cells += cells_of(name)
        except _TooFewTrips as error:
            if study.tasks:
                raise DataError(f"{name}: {error}") from error
            note(f"Skipping {name}: {error}")
    if not cells:
        raise DataError("no task can run on these trips")
    return cells


class _TooFewTrips(DataError):
    pass


def _runnable_tasks(dataset: Dataset, study: Study, note: Callable[[str], None]) -> list[str]:
    wanted = study.tasks or list(STUDY_TASKS)
    lacking = [name for name in wanted if TASKS[name].needs_roads and dataset.roads is None]
    if lacking and study.tasks:
        raise DataError(f"{' and '.join(lacking)} can't run without a road network: give --roads")
    if lacking:
        note(f"Skipping {' and '.join(lacking)}, which need --roads.")
    return [name for name in wanted if name not in lacking]


def _draw(
    name: str, trips: Trajectories, settings: Any, seed: int, study: Study
) -> tuple[Trajectories, Split, Canaries, Dropped]:
    try:
        trips, unusable = TASKS[name].task.select(trips, None, settings, seed=seed)
        split = trajdata.split_trips(len(trips), seed=seed)
    except DataError as error:
        raise _TooFewTrips(str(error)) from error
    return (*plant(trips, split, study.canaries, seed=seed), unusable)


def _divide(
    trips: Trajectories, split: Split, seed: int, scenario: str, ratio: float, study: Study
) -> ForgetSplit:
    if scenario == "user":
        return trajdata.forget_users(trips, split, ratio, seed=seed)
    return trajdata.forget_area(trips, split, ratio, centre=study.centre)


def _describe(name: str, sets: ForgetSplit, canaries: int, dropped: Dropped) -> Record:
    entry = TASKS[name]
    return {
        "model": entry.task.model_name,
        "metrics": list(entry.scorer.metrics),
        "higher_is_better": entry.directions,
        "trips": {
            "forget": len(sets.forget),
            "retain": len(sets.retain),
            "unseen": len(sets.unseen),
            "audit_unseen": len(sets.unseen_alike),
            "canaries": canaries,
        },
        "dropped": dropped,
        "centre": None if sets.centre is None else list(sets.centre),
        "stages_that_saw_forget_set": list(entry.task.learned_stages),
    }
