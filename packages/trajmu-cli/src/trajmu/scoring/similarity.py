"""Similarity: how well a trip retrieves its noisy twin, and the confidence attack on vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

import trajmetrics
import unlearn
from trajdata import ForgetSplit, Trajectories, ragged
from trajmodels import Examples, TripVectors
from trajmu.scoring.scorer import Metrics, Scorer, sets_of

_POINTS_SPARED = 20
_ONE_DROPPED_IN = 10
_NOISE_DEGREES = 0.0002


def noisy_twins(trips: Trajectories, *, seed: int) -> Trajectories:
    """Each trip of n points without a random (n − 20) // 10 of them, and the rest moved."""
    rng = np.random.default_rng(seed)
    trip = ragged.owners(trips.offsets)
    shuffled = np.lexsort((rng.random(trips.n_points), trip))
    n_dropped = (trips.lengths - _POINTS_SPARED) // _ONE_DROPPED_IN
    twins = trips.keep_points(ragged.positions(trips.offsets)[shuffled] >= n_dropped[trip])
    east, north = rng.normal(0, _NOISE_DEGREES, (2, twins.n_points))
    return replace(twins, lon=twins.lon + east, lat=(twins.lat + north).clip(-90, 90))


@dataclass(frozen=True, eq=False)
class TwinVectors:
    """The vector of each trip, and that of its noisy twin."""

    trips: TripVectors
    twins: TripVectors

    def values(self) -> NDArray[np.float32]:
        both = np.stack([self.trips.values, self.twins.values])
        if not np.isfinite(both).all():
            raise unlearn.Diverged("some trip vectors are not finite")
        return both


class SimilarityScorer(Scorer[TwinVectors]):
    metrics = ("mr", "hr10")

    @cached_property
    def twins(self) -> Examples[Any, Any]:
        twins: Examples[Any, Any] = self.task.examples(
            noisy_twins(self.examples.trips, seed=self.seed)
        )
        return twins

    def predict(self, model: nn.Module) -> TwinVectors:
        return TwinVectors(*(self.task.predict(model, e) for e in (self.examples, self.twins)))

    def baselines(self) -> dict[str, TwinVectors]:
        of_trips, of_twins = map(self.task.baselines, (self.examples, self.twins))
        return {name: TwinVectors(of_trips[name], of_twins[name]) for name in of_trips}

    def measure(self, output: TwinVectors, split: ForgetSplit) -> Metrics:
        """A set's twins compete with the set itself and with the retain set, or else the unseen."""
        trips, twins = output.values()
        measured: Metrics = {}
        for name, queries in sets_of(split).items():
            others = split.unseen if name == "retain" else split.retain
            ranks = trajmetrics.twin_ranks(
                trips[queries],
                twins[queries],
                trips[np.concatenate([queries, others])],
                own_rows=np.arange(len(queries)),
                similarity=output.trips.similarity,
            )
            measured[name] = {
                "mr": trajmetrics.mean_rank(ranks),
                "hr10": trajmetrics.hit_ratio(ranks, k=10),
            }
        return measured

    def attack(self, output: TwinVectors, split: ForgetSplit) -> trajmetrics.Attack:
        trips, _ = output.values()
        return trajmetrics.confidence_attack(
            trips[split.retain], trips[split.unseen], trips[split.forget], seed=self.seed
        )
