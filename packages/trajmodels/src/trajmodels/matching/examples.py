"""MMA's input: the points of a sparse trip, each with its candidate edges."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trajdata import DataError, LabelledTrips, RoadNetwork, Trajectories, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.checks import require_points
from trajmodels.examples import Examples, steps_around
from trajmodels.nn import Packing, Pairing, as_floats
from trajmodels.road_tasks import map_place, sparse_copy

POINT_FEATURES = 3
CANDIDATE_FEATURES = 9
_DISTANCE_SCALE_M = 15.0
_TIME_SCALE_S = 1000.0
_POINTS_PER_PART = 8192
# Candidates take most of a run's memory. Their features lie in [-1, 1], and are kept as int16.
_FEATURE_STEP = np.float32(1 / 32767)


@dataclass(frozen=True, eq=False)
class MatchingBatch:
    """Trips hold points, and points hold candidates. Without labels, ``is_label`` is empty."""

    points: Tensor
    pairing: Pairing
    edge: Tensor
    features: Tensor
    is_label: Tensor
    by_point: Packing
    by_trip: Packing


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MatchingExamples(Examples[Trajectories, MatchingBatch]):
    """Only two of a candidate's features depend on which points are kept. The rest are stored."""

    kept_share: float
    # Per point.
    label: Ints | None
    xy: Floats
    points: NDArray[np.float32]
    candidate_offsets: Ints
    # Per candidate, nearest first.
    edge: NDArray[np.int32]
    fraction: NDArray[np.float32]
    features: NDArray[np.int16]
    # Per edge.
    edge_direction: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        trips: Trajectories,
        roads: RoadNetwork,
        *,
        candidates: int,
        radius_m: float,
        kept_share: float,
    ) -> Self:
        if len(trips):
            require_points(trips)
        xy = roads.projection.to_metres(trips.lon, trips.lat)
        edge_direction = _unit(roads.end_xy - roads.start_xy)
        # Filled in parts, since the working arrays are several times the size of what is kept.
        # The room that is never filled takes no memory.
        room, filled, counts = len(xy) * candidates, 0, []
        edge, fraction = np.empty(room, dtype=np.int32), np.empty(room, dtype=np.float32)
        features = np.empty((room, CANDIDATE_FEATURES - 2), dtype=np.int16)
        for part in np.array_split(xy, len(xy) // _POINTS_PER_PART + 1):
            found = _candidates(part, roads, edge_direction, candidates, radius_m)
            rows = slice(filled, filled := filled + len(found[1]))
            count, edge[rows], fraction[rows], features[rows] = found
            counts.append(count)

        elapsed_s = trips.time - np.repeat(trips.time[trips.offsets[:-1]], trips.lengths)
        return cls(
            source=trips,
            rows=np.arange(len(trips)),
            kept_share=kept_share,
            label=trips.edge if isinstance(trips, LabelledTrips) else None,
            xy=xy,
            points=np.hstack(
                [map_place(xy, roads), elapsed_s[:, None] / _TIME_SCALE_S], dtype=np.float32
            ),
            candidate_offsets=ragged.offsets_of(np.concatenate(counts)),
            edge=edge[:filled],
            fraction=fraction[:filled],
            features=features[:filled],
            edge_direction=edge_direction,
        )

    def sparse_points(self, indices: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """A sparse copy of these trips, as indices into the points of ``source``, and offsets."""
        points, offsets = ragged.gather(self.source.offsets, self.rows[indices])
        kept = sparse_copy(offsets, self.kept_share, rng)
        return points[kept], ragged.compress(offsets, kept)

    def matches(self, points: Ints, rank: Ints | int) -> tuple[Ints, Floats]:
        """The edge and the fraction of one candidate of each point. Rank 0 is the nearest."""
        chosen = self.candidate_offsets[points] + rank
        return self.edge[chosen].astype(np.int64), self.fraction[chosen].astype(np.float64)

    def fetch(self, indices: Ints, rng: np.random.Generator) -> MatchingBatch:
        if self.label is None:
            raise DataError("these trips have no road labels to learn from: see trajdata.label")
        return self.batch_of(*self.sparse_points(indices, rng))

    def batch_of(self, points: Ints, offsets: Ints) -> MatchingBatch:
        """The batch in which trip ``i`` is ``points[offsets[i]:offsets[i + 1]]``."""
        candidates, candidate_offsets = ragged.gather(self.candidate_offsets, points)
        edge, counts = self.edge[candidates].astype(np.int64), np.diff(candidate_offsets)
        inward, onward = steps_around(_unit(np.diff(self.xy[points], axis=0)), offsets)
        direction = self.edge_direction.take(edge, axis=0)
        features = np.empty((len(edge), CANDIDATE_FEATURES), dtype=np.float32)
        features[:, 0] = _dot(direction, onward.repeat(counts, axis=0))
        features[:, 1] = _dot(direction, inward.repeat(counts, axis=0))
        features[:, 2:] = self.features.take(candidates, axis=0) * _FEATURE_STEP
        return MatchingBatch(
            points=as_floats(self.points[points]),
            pairing=Pairing.of(offsets),
            edge=torch.from_numpy(edge),
            features=as_floats(features),
            is_label=as_floats(
                [] if self.label is None else edge == self.label[points].repeat(counts)
            ),
            by_point=Packing.of(candidate_offsets),
            by_trip=Packing.of(candidate_offsets[offsets]),
        )


def _candidates(
    xy: Floats, roads: RoadNetwork, edge_direction: NDArray[np.float32], k: int, radius_m: float
) -> tuple[Ints, Ints, Floats, NDArray[np.int16]]:
    """The number of each point's candidates, and their edges, fractions and fixed features."""
    found = roads.candidates(xy, k=k, radius_m=radius_m, grow=True)
    valid = found.edge >= 0
    edge, counts = found.edge[valid], valid.sum(axis=1)

    point = np.repeat(xy, counts, axis=0)
    direction = edge_direction[edge]
    to_start, to_end = _unit(roads.start_xy[edge] - point), _unit(roads.end_xy[edge] - point)
    to_road = _unit(found.xy[valid] - point)
    features = [
        np.exp(-0.5 * (found.distance_m[valid] / _DISTANCE_SCALE_M) ** 2),
        -_dot(direction, to_start),
        _dot(direction, to_end),
        _dot(direction, to_road),
        _dot(to_start, to_end),
        _dot(to_start, to_road),
        _dot(to_end, to_road),
    ]
    steps = np.stack(features, axis=1, dtype=np.float32) / _FEATURE_STEP
    return counts, edge, found.fraction[valid], np.rint(steps).astype(np.int16)


def _unit(vectors: Floats) -> NDArray[np.float32]:
    """Unit vectors. One with no length stays zero, so that its cosines are 0."""
    length_m = np.hypot(vectors[:, :1], vectors[:, 1:])
    return (vectors / np.maximum(length_m, 1e-3)).astype(np.float32)


def _dot(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    return a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1]
