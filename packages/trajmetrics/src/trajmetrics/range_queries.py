"""Range queries in space and time, and how well a simplification preserves their answers.

Points are rows of ``(x, y, t)``. Any units serve, so long as the boxes use the same ones.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from rtree import index

from trajmetrics._arrays import (
    Floats,
    Ints,
    as_floats,
    as_indices,
    as_mask,
    as_offsets,
    trip_of_each,
)
from trajmetrics.per_trip import mean_defined

# Consecutive points lie close together, so one tree entry can stand for a run of them.
_RUN = 16


def draw_boxes(points: ArrayLike, size: ArrayLike, *, n_boxes: int = 100, seed: int) -> Floats:
    """Boxes of ``size = (width, height, time span)``, each centred on a point drawn at random.

    Returns:
        Shape ``(n_boxes, 2, 3)``: each box's low and high corner.
    """
    points, size = as_floats("points", points, (None, 3)), as_floats("size", size, (3,))
    if (size <= 0).any() or n_boxes < 1:
        raise ValueError(f"size and n_boxes must be positive, not {size.tolist()} and {n_boxes}")
    if not len(points):
        raise ValueError("there are no points to place the boxes on")
    centres = points[np.random.default_rng(seed).integers(len(points), size=n_boxes)]
    return np.stack([centres - size / 2, centres + size / 2], axis=1)


class RangeQueries:
    """The answers to ``boxes`` on the full trips, against which any simplification is scored.

    A query returns the trips that have a point in its box, border included. Only the answers are
    stored, not the R-tree, so an instance can be pickled.

    >>> points = [[0, 0, 0], [5, 0, 1], [9, 0, 2], [5, 1, 0], [9, 9, 2]]
    >>> queries = RangeQueries(points, [0, 3, 5], boxes=[[[4, 0, 0], [6, 2, 9]]])
    >>> round(queries.f1([True, False, True, True, True]), 3)
    0.667
    """

    def __init__(self, points: ArrayLike, offsets: ArrayLike, boxes: ArrayLike) -> None:
        points = as_floats("points", points, (None, 3))
        offsets = as_offsets("offsets", offsets, len(points))
        boxes = as_floats("boxes", boxes, (None, 2, 3))
        if (boxes[:, 0] > boxes[:, 1]).any():
            raise ValueError("each of boxes must be a low corner and then a high corner")
        self._n_points, self._n_trips, self._n_boxes = len(points), len(offsets) - 1, len(boxes)

        # An answer is a trip that a query returns: a stretch of hits with one box and one trip.
        trip_of, nothing = trip_of_each(offsets), np.empty(0, dtype=np.int64)
        found, n_hits = [(nothing,) * 4], 0
        for box, hits in enumerate(_points_in_boxes(points, boxes)):
            trip = trip_of[hits]
            starts = np.flatnonzero(np.diff(trip, prepend=-1))
            found.append((hits, n_hits + starts, np.full(len(starts), box), trip[starts]))
            n_hits += len(hits)
        self._hits, self._answer_starts, self._answer_box, self._answer_trip = (
            np.concatenate(parts) for parts in zip(*found, strict=True)
        )

    def f1(self, kept: ArrayLike, trips: ArrayLike | None = None) -> float | None:
        """The mean F1 between the trips returned from all points and from the ``kept`` ones.

        Args:
            kept: A mask over all the points.
            trips: Indices of the trips that make up the database; by default all.

        Returns:
            The mean over the queries that return any of those trips, or ``None`` if none does.
        """
        kept = as_mask("kept", kept, self._n_points)
        box = self._answer_box
        survives = np.logical_or.reduceat(kept[self._hits], self._answer_starts)
        if trips is not None:
            chosen = np.isin(self._answer_trip, as_indices("trips", trips, self._n_trips))
            box, survives = box[chosen], survives[chosen]
        n_true = np.bincount(box, minlength=self._n_boxes)
        n_found = np.bincount(box[survives], minlength=self._n_boxes)
        # Dropping points never adds a trip to an answer, so all that are found are true.
        answered = n_true > 0
        return mean_defined(2 * n_found[answered] / (n_found + n_true)[answered])


def _points_in_boxes(points: Floats, boxes: Floats) -> Iterator[Ints]:
    """For each box, the points inside it, in order."""
    if not len(points):
        return
    starts = np.arange(0, len(points), _RUN)
    runs = starts, np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)
    tree = index.Index(runs, properties=index.Property(dimension=3))
    for low, high in boxes:
        near_runs, _ = tree.intersection_v(low[None], high[None])
        near = (np.sort(near_runs)[:, None] + np.arange(_RUN)).ravel()
        near = near[near < len(points)]
        for axis, least, greatest in zip(points.T, low, high, strict=True):
            values = axis[near]
            near = near[(values >= least) & (values <= greatest)]
        yield near
