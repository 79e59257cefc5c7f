"""The files that jobs leave for each other, and what a worker keeps of them in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from torch import Tensor, nn

import unlearn
from trajdata import LabelledTrips, Trajectories
from trajmodels import AnyTask, save_weights, storage
from trajmu.scoring.scorer import Scorer
from trajmu.study.cells import Setup
from trajmu.study.shelf import Shelved
from trajmu.study.store import Entry

_STAGES, _WEIGHTS = "stages.json", "weights.safetensors"
_CHECKPOINT, _LOSSES = "checkpoint.json", "losses.npz"
# A worker often goes back and forth between two scorers. It keeps both unless the data is large.
_MOST_POINTS_FOR_TWO = 1_000_000


class Model(NamedTuple):
    """The entries of a pre-training, and of a training over its stages."""

    stages: Entry
    weights: Entry


@dataclass(frozen=True, eq=False)
class _Checkpoint(unlearn.Checkpoint):
    """With the annotation that storage needs to read the optimiser's state back."""

    optimizer_state: Mapping[str, Mapping[str, Tensor | float | None]] = field(default_factory=dict)


def write_stages(task: AnyTask, folder: Path) -> None:
    task.save(folder / _STAGES, with_roads=False)


def read_stages(setup: Setup, stages: Entry) -> AnyTask:
    trips = trips_of(setup.trips)
    roads = trips.roads if isinstance(trips, LabelledTrips) else None
    return setup.task.load(stages.path / _STAGES, roads=roads, device=setup.device)


def write_model(result: unlearn.Result, folder: Path) -> None:
    save_weights(result.model, folder / _WEIGHTS)
    if result.checkpoint is not None:
        storage.save(_Checkpoint(**vars(result.checkpoint)), folder / _CHECKPOINT)


def read_network(task: AnyTask, model: Model) -> nn.Module:
    return task.load_model(model.weights.path / _WEIGHTS)


def read_checkpoint(model: Model) -> unlearn.Checkpoint | None:
    path = model.weights.path / _CHECKPOINT
    return storage.load(_Checkpoint, path) if path.exists() else None


def write_losses(losses: unlearn.Losses, folder: Path) -> None:
    np.savez(folder / _LOSSES, forget=losses.forget, unseen=losses.unseen)


def read_losses(entry: Entry) -> unlearn.Losses:
    with np.load(entry.path / _LOSSES, allow_pickle=False) as stored:
        return unlearn.Losses(stored["forget"], stored["unseen"])


_trips: WeakValueDictionary[str, Trajectories] = WeakValueDictionary()
_scorers: dict[Entry, Scorer[Any]] = {}


def trips_of(shelved: Shelved[Trajectories]) -> Trajectories:
    """The one copy in this process, for as long as anything uses it."""
    if (trips := _trips.get(shelved.key)) is None:
        trips = _trips[shelved.key] = shelved.load()
    return trips


def scorer_of(setup: Setup, stages: Entry) -> Scorer[Any]:
    """The scorer and its examples, made once per process. The least recently used are let go."""
    scorer = _scorers.pop(stages, None)
    if scorer is None:
        trips = trips_of(setup.trips)
        make_room(trips)
        task = read_stages(setup, stages)
        scorer = setup.scorer(task, task.examples(trips), setup.seed)
    _scorers[stages] = scorer
    return scorer


def make_room(trips: Trajectories) -> None:
    """Before making features of these trips, let go of others."""
    kept = 1 if trips.n_points <= _MOST_POINTS_FOR_TWO else 0
    while len(_scorers) > kept:
        del _scorers[next(iter(_scorers))]
