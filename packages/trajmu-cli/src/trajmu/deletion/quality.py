"""A model's metrics on its test trips, and whether a new model's are worse by more than noise."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from trajdata import ForgetSplit, Trajectories
from trajdata.arrays import Floats
from trajmodels import Quality, Trained
from trajmu.tasks import TASKS, TaskEntry

Values: TypeAlias = dict[str, float | None]
#: Each metric's value on each part of the test set, or NaN.
Parts: TypeAlias = dict[str, Floats]

#: A metric has dropped when it is worse by this share, and by two standard errors on top.
TOLERANCE = 0.01
_PARTS = 10
_MAX_TRIPS = 2000


def measure(entry: TaskEntry, trained: Trained, trips: Trajectories) -> Values:
    """Both metrics of the task, on at most 2,000 of these trips; none for a single trip."""
    return _means(_measure_in_parts(entry, trained, trips)) if len(trips) > 1 else {}


def has_dropped(before: Floats, after: Floats, *, higher_is_better: bool) -> bool:
    """From a metric's values on the same parts of the test set. An undefined one is NaN."""
    loss = (before - after) * (1 if higher_is_better else -1)
    loss = loss[np.isfinite(loss)]
    if len(loss) < 2:
        return False
    error = loss.std(ddof=1) / np.sqrt(len(loss))
    return bool(loss.mean() - 2 * error > TOLERANCE * abs(np.nanmean(before)))


@dataclass(frozen=True, eq=False)
class Judge:
    """Compares two models of the task, or of the task that it builds on, on ``trips``."""

    task: str
    trips: Trajectories
    _measured: dict[Trained, Parts] = field(default_factory=dict)

    def __call__(self, old: Trained, new: Trained) -> Quality | None:
        if len(self.trips) < 2:
            return None
        entry = TASKS[self.task]
        while entry.task is not type(old.task) and entry.builds_on is not None:
            entry = TASKS[entry.builds_on]
        if old not in self._measured:
            self._measured[old] = _measure_in_parts(entry, old, self.trips)
        before, after = self._measured[old], _measure_in_parts(entry, new, self.trips)
        dropped = tuple(
            metric
            for metric, higher in entry.directions.items()
            if has_dropped(before[metric], after[metric], higher_is_better=higher)
        )
        return Quality(_means(before), _means(after), dropped)


def _measure_in_parts(entry: TaskEntry, trained: Trained, trips: Trajectories) -> Parts:
    # Trips stand in the order of their fingerprints, so any run of them is a random sample.
    everything = np.arange(min(len(trips), _MAX_TRIPS))
    scorer = entry.scorer(trained.task, trained.task.examples(trips.take(everything)), 0)
    output = scorer.predict(trained.model)
    found = []
    for part in np.array_split(everything, min(_PARTS, len(everything))):
        # A scorer takes three sets, and searches for the unseen trips among the retained too.
        sets = ForgetSplit(part, np.setdiff1d(everything, part), part, part)
        found.append(scorer.measure(output, sets)["unseen"])
    return {name: np.array([each[name] for each in found], dtype=np.float64) for name in found[0]}


def _means(parts: Parts) -> Values:
    defined = {metric: values[np.isfinite(values)] for metric, values in parts.items()}
    return {name: float(values.mean()) if len(values) else None for name, values in defined.items()}
