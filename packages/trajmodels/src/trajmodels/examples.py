"""Trips as a dataset: features are computed once, and a batch is built by indexing them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from trajdata import Trajectories, ragged
from trajdata.arrays import Ints

TripsT = TypeVar("TripsT", bound=Trajectories)
BatchT = TypeVar("BatchT")
NumberT = TypeVar("NumberT", bound=np.generic)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Examples(ABC, Generic[TripsT, BatchT]):
    """One example a trip. Subsets share the features of ``source`` and differ only in ``rows``."""

    source: TripsT
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def trips(self) -> TripsT:
        is_whole = np.array_equal(self.rows, np.arange(len(self.source)))
        return self.source if is_whole else self.source.take(self.rows)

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


def steps_around(
    steps: NDArray[NumberT], offsets: Ints
) -> tuple[NDArray[NumberT], NDArray[NumberT]]:
    """From the steps between all points, the one into each point and the one out of it.

    A step into or out of a trip is zero.
    """
    padded = np.zeros((offsets[-1] + 1, *steps.shape[1:]), dtype=steps.dtype)
    padded[1:-1] = steps
    padded[offsets] = 0
    return padded[:-1], padded[1:]
