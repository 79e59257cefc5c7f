"""Trips as a dataset: features are computed once, and a batch is built by indexing them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from trajdata import RoadNetwork, Routes, Trajectories, ragged
from trajdata.arrays import Floats, Ints

TripsT = TypeVar("TripsT", bound=Trajectories)
BatchT = TypeVar("BatchT")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Examples(ABC, Generic[TripsT, BatchT]):
    """One example a trip. Subsets share the features of ``source`` and differ only in ``rows``."""

    source: TripsT
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def trips(self) -> TripsT:
        return self.source.take(self.rows)

    @property
    def offsets(self) -> Ints:
        return ragged.offsets_of(self.source.lengths[self.rows])

    def take(self, indices: Ints) -> Self:
        return replace(self, rows=self.rows[indices])

    @abstractmethod
    def fetch(self, indices: Ints, rng: np.random.Generator) -> BatchT:
        """The batch of the trips ``rows[indices]``, with whatever is random drawn from ``rng``."""


def chunks(offsets: Ints, max_points: int) -> list[Ints]:
    """All rows in order, in runs that pass ``max_points`` by at most one row."""
    cuts = np.flatnonzero(np.diff(offsets[:-1] // max_points)) + 1
    return np.split(np.arange(len(offsets) - 1), cuts)


def map_place(xy: Floats, roads: RoadNetwork) -> Floats:
    """Coordinates in which the network fills -1 to 1, so that they hold no statistic of trips."""
    low, high = roads.xy.min(axis=0), roads.xy.max(axis=0)
    place: Floats = (2 * xy - low - high) / (high - low).max()
    return place


def slots_of(routes: Routes, offsets: Ints) -> Ints:
    """Where in ``routes.edges`` each point of the trips with these offsets lies."""
    return np.repeat(routes.offsets[:-1], np.diff(offsets)) + routes.step
