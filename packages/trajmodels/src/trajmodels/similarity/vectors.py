"""Trips as vectors, and the search for the most similar ones."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray

from trajdata import Projection, Trajectories, ragged
from trajdata.arrays import Floats, Ints

_SCORES_PER_BLOCK = 1 << 22


class Neighbours(NamedTuple):
    """For each query, the most similar trips first. Both have the shape ``(queries, k)``."""

    rows: Ints
    scores: Floats


@dataclass(frozen=True, eq=False)
class TripVectors:
    """One row of ``values`` to a trip, and how two of them are compared."""

    values: NDArray[np.float32]
    similarity: Literal["dot", "euclidean"] = "dot"

    def __len__(self) -> int:
        return len(self.values)

    def take(self, trips: Ints) -> Self:
        return replace(self, values=self.values[trips])

    def nearest(self, queries: "TripVectors | None" = None, *, k: int = 10) -> Neighbours:
        """The ``k`` of these trips that are most like each query, or all if there are fewer.

        Without queries, each trip's neighbours among the others. The search is exact. A score is
        the dot product, or minus the Euclidean distance.
        """
        if k < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        asked = self if queries is None else queries
        if (asked.similarity, asked.values.shape[1]) != (self.similarity, self.values.shape[1]):
            raise ValueError("the queries must come from the same model as the trips searched")
        k = min(k, max(len(self) - (queries is None), 0))

        # BLUE's vectors share most of their length, and float32 would round near ties together.
        database = torch.tensor(self.values, dtype=torch.float64)
        found = Neighbours(np.empty((len(asked), k), np.int64), np.empty((len(asked), k)))
        step = _SCORES_PER_BLOCK // max(len(self), 1) + 1
        for start in range(0, len(asked), step):
            rows = slice(start, start + step)
            block = torch.tensor(asked.values[rows], dtype=torch.float64)
            dot = self.similarity == "dot"
            scores = block @ database.T if dot else torch.cdist(block, database).neg_()
            if queries is None:
                scores.diagonal(start).fill_(-torch.inf)
            best = scores.topk(k)
            found.rows[rows], found.scores[rows] = best.indices.numpy(), best.values.numpy()
        return found


def resample(trips: Trajectories, projection: Projection, n_points: int = 16) -> TripVectors:
    """The classical baseline: each trip's place, in metres, at evenly spaced times."""
    trip = ragged.owners(trips.offsets)
    start = trips.time[trips.offsets[:-1]]
    duration_s = trips.time[trips.offsets[1:] - 1] - start
    # All trips lie on one axis, a second apart, so that one interpolation serves them all.
    origin = np.cumsum(duration_s + 1) - duration_s
    axis = origin[trip] + (trips.time - start[trip])
    wanted = origin[:, None] + duration_s[:, None] * np.linspace(0, 1, n_points)
    xy = projection.to_metres(trips.lon, trips.lat)
    places = [np.interp(wanted, axis, coordinate) for coordinate in xy.T]
    return TripVectors(np.hstack(places, dtype=np.float32), "euclidean")
