"""The data of every table, made before any training so that bad input fails at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import trajdata
from trajdata import DataError, Dropped, ForgetSplit, Split, Trajectories
from trajdata.arrays import Ints
from trajmodels import with_labels
from trajmu.dataset import Dataset
from trajmu.study.canaries import Canaries, plant
from trajmu.study.settings import Study
from trajmu.tasks import TASKS


@dataclass(frozen=True, eq=False)
class Setup:
    """A task's trips and their split for one seed. One original model serves all its cells."""

    task: str
    preset: str
    seed: int
    trips: Trajectories
    split: Split
    canaries: Canaries
    dropped: Dropped

    @property
    def train(self) -> Ints:
        return np.union1d(self.split.train, self.canaries.trained)


@dataclass(frozen=True, eq=False)
class Cell:
    """One table: a request to forget, put to one original model."""

    setup: Setup
    scenario: str
    ratio: float
    sets: ForgetSplit

    @property
    def key(self) -> dict[str, Any]:
        setup = self.setup
        return {
            "task": setup.task,
            "scenario": self.scenario,
            "ratio": self.ratio,
            "seed": setup.seed,
        }


def make_cells(
    dataset: Dataset, study: Study, preset: str, note: Callable[[str], None]
) -> list[Cell]:
    """A task with too few usable trips is an error if it was asked for, and else is skipped."""
    labelled = cache(lambda: with_labels(dataset.trips, dataset.roads))
    setups: list[Setup] = []
    for name in _runnable_tasks(dataset, study, note):
        trips, dropped = labelled() if TASKS[name].needs_roads else (dataset.trips, {})
        try:
            setups += [_setup(name, preset, seed, trips, dropped, study) for seed in study.seeds]
        except DataError as error:
            if study.tasks:
                raise DataError(f"{name}: {error}") from error
            note(f"Skipping {name}: {error}")
            continue
        note(f"{name}: {len(setups[-1].trips) - study.canaries:,} trips")
        for reason, count in setups[-1].dropped.items():
            note(f"  dropped {count:,}: {reason}")
    if not setups:
        raise DataError("no task can run on these trips")
    return [
        Cell(setup, scenario, ratio, _divide(setup, scenario, ratio, study))
        for setup, scenario, ratio in product(setups, study.scenarios, study.ratios)
    ]


def _runnable_tasks(dataset: Dataset, study: Study, note: Callable[[str], None]) -> list[str]:
    wanted = study.tasks or list(TASKS)
    lacking = [name for name in wanted if TASKS[name].needs_roads and dataset.roads is None]
    if lacking and study.tasks:
        raise DataError(f"{' and '.join(lacking)} can't run without a road network: give --roads")
    if lacking:
        note(f"Skipping {' and '.join(lacking)}, which need --roads.")
    return [name for name in wanted if name not in lacking]


def _setup(
    name: str, preset: str, seed: int, trips: Trajectories, dropped: Dropped, study: Study
) -> Setup:
    task = TASKS[name].task
    trips, unusable = task.select(trips, None, task.presets[preset], seed=seed)
    split = trajdata.split_trips(len(trips), seed=seed)
    planted = plant(trips, split, study.canaries, seed=seed)
    return Setup(name, preset, seed, *planted, dropped | unusable)


def _divide(setup: Setup, scenario: str, ratio: float, study: Study) -> ForgetSplit:
    if scenario == "user":
        return trajdata.forget_users(setup.trips, setup.split, ratio, seed=setup.seed)
    return trajdata.forget_area(setup.trips, setup.split, ratio, centre=study.centre)
