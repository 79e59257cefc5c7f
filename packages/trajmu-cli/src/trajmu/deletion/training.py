"""From a file of trips to a model folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import trajdata
from trajdata import Account, DataError, RoadNetwork, Split
from trajmodels import Card, ModelFolder, Roads, Roster, StepProgress, train_from_scratch
from trajmodels.destination import check_free, creating
from trajmodels.roster import fingerprints
from trajmu.deletion import inputs
from trajmu.deletion.quality import Values, measure
from trajmu.errors import SettingsError, require_known
from trajmu.machine import Clock, resolve_device, versions
from trajmu.tasks import TASKS


@dataclass(frozen=True)
class Training:
    """The new folder, its sets of trips, its quality on the test set, and what was left out."""

    folder: ModelFolder
    split: Split
    quality: Values
    account: Account


def train(
    trips: object,
    out: str | Path,
    *,
    task: str,
    roads: object = None,
    preset: str = "standard",
    settings: Any = None,
    seed: int = 0,
    device: str = "cpu",
    overwrite: bool = False,
    progress: StepProgress | None = None,
    **reading: Any,
) -> Training:
    """Train a model of ``task``, and write it as the folder ``out``.

    Two trips in seven are held out: one to stop early on, and one for later audits.

    Args:
        trips, roads: Whatever ``trajdata`` reads, or ``Trajectories`` and a ``RoadNetwork``.
        settings: The task's own, in place of the preset's.
        reading: The options of :func:`trajdata.read_trips`.
    """
    require_known("task", task, TASKS)
    entry, device = TASKS[task], resolve_device(device)
    if settings is None:
        require_known("preset", preset, entry.task.presets)
        settings = entry.task.presets[preset]
    if entry.needs_roads != (roads is not None):
        need = "needs a road network: give" if entry.needs_roads else "uses no roads: leave out"
        raise SettingsError(f"{task} {need} --roads")
    trajdata.check_not_input(out, trips, roads)
    check_free(out, overwrite=overwrite)
    network, of_roads = _read_roads(roads)
    loaded = inputs.read(trips, **reading)

    clock = Clock()
    # In the order of their fingerprints, so that the file's order changes nothing.
    distinct = loaded.trips.take(np.unique(fingerprints(loaded.trips), return_index=True)[1])
    kept, rows, dropped = inputs.usable(distinct, entry.task, settings, network, seed=seed)
    account = Account(
        dropped=loaded.dropped | of_roads.dropped | dropped, notes=loaded.notes + of_roads.notes
    )
    account.count("trips that repeat another", len(loaded.trips) - len(distinct))
    try:
        split = trajdata.split_trips(len(kept), seed=seed)
    except DataError as error:
        reasons = "".join(f"; dropped {n:,} {reason}" for reason, n in account.dropped.items())
        raise DataError(f"{error}{reasons}") from None
    sets = kept.take(split.train), kept.take(split.validation)
    trained, epochs = train_from_scratch(
        entry.task, settings, *sets, seed=seed, device=device, progress=progress
    )
    seconds, cpu_seconds = clock.read()

    quality = measure(entry, trained, kept.take(split.test))
    card = Card(
        task=task,
        versions=versions(),
        epochs=epochs,
        training_s=seconds,
        training_cpu_s=cpu_seconds,
        interval_s=inputs.median_interval_s(sets[0]),
    )
    with creating(out, overwrite=overwrite) as partial:
        ModelFolder.write(partial, card, trained, network, Roster.of(distinct.take(rows), split))
    return Training(ModelFolder.open(out), split, quality, account)


def _read_roads(source: object) -> tuple[Roads | None, Account]:
    if source is None:
        return None, Account()
    if isinstance(source, RoadNetwork):
        return Roads(source, np.zeros(len(source), dtype=np.bool_)), Account()
    loaded = trajdata.load_roads(source)
    return Roads(loaded.roads, loaded.backward), loaded
