"""How trips and models come into training, applying and forgetting."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import trajdata
from trajdata import DataError, Dropped, Loaded, Trajectories, ragged
from trajdata.arrays import Ints
from trajmodels import AnyTask, ModelFolder, Roads, Trained
from trajmodels.checks import require_points
from trajmu.machine import resolve_device
from trajmu.tasks import TASKS


def read(trips: object, **reading: Any) -> Loaded:
    """Whatever :func:`trajdata.read_trips` takes, or trips that are already in memory."""
    if not isinstance(trips, Trajectories):
        return trajdata.read_trips(trips, **reading)
    if reading:
        raise DataError(f"{next(iter(reading))} applies to files, and these trips are read already")
    require_points(trips)
    return Loaded(trips=trips)


def load(folder: ModelFolder, device: str) -> tuple[Trained, Roads | None]:
    if folder.card.task not in TASKS:
        raise DataError(f"{folder.path} needs the task {folder.card.task!r}, which isn't installed")
    return folder.load(TASKS[folder.card.task].task, resolve_device(device))


def usable(
    trips: Trajectories,
    kind: type[AnyTask],
    settings: Any,
    roads: Roads | None,
    *,
    seed: int = 0,
    min_points: int = 10,
) -> tuple[Trajectories, Ints, Dropped]:
    """The trips cleaned and as the task takes them, the row that each came from, and the losses."""
    numbered = replace(trips, trip_ids=np.arange(len(trips)).astype(str).astype(object))
    kept, dropped = trajdata.clean(numbered, min_points=min_points)
    if len(kept):
        network = None if roads is None else roads.network
        kept, unfit = kind.select(kept, network, settings, seed=seed)
        dropped |= unfit
    return kept, kept.trip_ids.astype(np.int64), dropped


def median_interval_s(trips: Trajectories) -> float:
    return float(np.median(np.diff(trips.time)[ragged.positions(trips.offsets)[1:] > 0]))


def check_outside(out: str | Path, model: str | Path) -> None:
    if Path(out).resolve().is_relative_to(Path(model).resolve()):
        raise DataError(f"{out} would change the model {model}: write it elsewhere")
