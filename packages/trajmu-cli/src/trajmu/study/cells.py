"""The data of every table, made before any training so that bad input fails at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import trajdata
from trajdata import DataError, ForgetSplit, Split, Trajectories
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
    dropped: dict[str, int]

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


def runnable_tasks(dataset: Dataset, study: Study, note: Callable[[str], None]) -> list[str]:
    wanted = study.tasks or list(TASKS)
    lacking = [name for name in wanted if TASKS[name].needs_roads and dataset.roads is None]
    if lacking and study.tasks:
        raise DataError(f"{' and '.join(lacking)} can't run without a road network: give --roads")
    if lacking:
        note(f"Skipping {' and '.join(lacking)}, which need --roads.")
    return [name for name in wanted if name not in lacking]


def make_cells(
    dataset: Dataset, study: Study, tasks: list[str], preset: str, note: Callable[[str], None]
) -> list[Cell]:
    labelled = cache(lambda: with_labels(dataset.trips, dataset.roads))
    cells = []
    for name, seed in product(tasks, study.seeds):
        task = TASKS[name].task
        trips, unlabelled = labelled() if TASKS[name].needs_roads else (dataset.trips, {})
        trips, unusable = task.select(trips, dataset.roads, task.presets[preset], seed=seed)
        dropped = unlabelled | unusable
        if seed == study.seeds[0]:
            note(f"{name}: {len(trips):,} trips")
            for reason, count in dropped.items():
                note(f"  dropped {count:,}: {reason}")

        split = trajdata.split_trips(len(trips), seed=seed)
        setup = Setup(name, preset, seed, *plant(trips, split, study.canaries, seed=seed), dropped)
        for scenario, ratio in product(study.scenarios, study.ratios):
            if scenario == "user":
                sets = trajdata.forget_users(setup.trips, setup.split, ratio, seed=seed)
            else:
                sets = trajdata.forget_area(setup.trips, setup.split, ratio, centre=study.centre)
            cells.append(Cell(setup, scenario, ratio, sets))
    return cells
