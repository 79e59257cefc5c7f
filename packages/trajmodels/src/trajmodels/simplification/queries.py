"""The range queries that a simplification is meant to serve."""

import numpy as np

from trajdata import Projection, Trajectories, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.simplification.settings import SimplificationSettings

# The paper's week is about this many of its 1,400 Porto trips.
_TRIPS_PER_SPAN = 30


def in_space_and_time(trips: Trajectories) -> Floats:
    """Rows of ``(x, y, t)``, in metres and seconds."""
    xy = Projection.around(trips.lon, trips.lat).to_metres(trips.lon, trips.lat)
    return np.column_stack([xy, trips.time])


def query_size(points: Floats, offsets: Ints, settings: SimplificationSettings) -> Floats:
    """A query's width, height and time span, such that it returns some trips and cuts through them.

    Unless the settings say otherwise, the side is a quarter of the diagonal of the median trip's
    box, and the span is the median time in which 30 trips start, or else the median trip's
    duration if that is longer.
    """
    starts = offsets[:-1][np.diff(offsets) > 0]
    extent = np.maximum.reduceat(points, starts) - np.minimum.reduceat(points, starts)
    side_m = settings.query_side_m or np.median(np.hypot(extent[:, 0], extent[:, 1])) / 4
    times = np.sort(points[starts, 2])
    lag = min(_TRIPS_PER_SPAN, len(times) - 1)
    gaps_s = times[lag:] - times[: len(times) - lag]
    span_s = settings.query_span_s or max(np.median(gaps_s), np.median(extent[:, 2]))
    return np.maximum([side_m, side_m, span_s], 1.0)


def query_score(points: Floats, offsets: Ints, size: Floats, rng: np.random.Generator) -> Floats:
    """How much a sample of range queries relies on each point. The scores sum to 1.

    The sample is the boxes of a tiling of space and time, shifted at random. A box counts by the
    points in it, since queries go where the data is, and shares that weight equally among the
    trips that it returns. One point keeps a trip in the answer, so its share goes to the middle
    of its passage through the box, or to nothing if the box holds an end, which is always kept.
    """
    trip = ragged.owners(offsets)
    x, y, t = ((points - points.min(axis=0)) / size + rng.random(3)).astype(np.int64).T
    # A passage is a run of one trip's points in one box. An answer is all of its passages there.
    first = np.flatnonzero(np.diff([x, y, t, trip], prepend=-1).any(axis=0))
    lengths = np.diff(first, append=len(points))
    box = _labels(_labels(x[first], y[first]), t[first])
    answer = _labels(box, trip[first])
    part_of_answer = lengths / np.bincount(answer, lengths)[answer]
    per_trip = np.bincount(box, lengths) / np.bincount(box, part_of_answer)
    at_risk = np.bincount(answer, np.add.reduceat(ragged.ends(offsets), first)) == 0

    # Never quite 0, so that a budget larger than the queries need is still drawn at random.
    score: Floats = np.full(len(points), 1e-9)
    score[first + lengths // 2] += per_trip[box] * part_of_answer * at_risk[answer]
    score /= score.sum()
    return score


def _labels(a: Ints, b: Ints) -> Ints:
    """Number the distinct pairs from 0."""
    return np.unique(a * (b.max() + 1) + b, return_inverse=True)[1].astype(np.int64, copy=False)
