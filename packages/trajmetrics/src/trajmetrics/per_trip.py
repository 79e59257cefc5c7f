"""Metrics with one value per trip. Trip ``i`` is the rows ``offsets[i]`` to ``offsets[i + 1]``.

A trip with nothing to score gets NaN, and :func:`mean_defined` averages the others.
"""

import numpy as np
from numpy.typing import ArrayLike

from trajmetrics._arrays import (
    Floats,
    Ints,
    as_floats,
    as_ints,
    as_mask,
    as_offsets,
    check_time_order,
    reduce_trips,
    trip_of_each,
)


def accuracy(predicted: ArrayLike, truth: ArrayLike, offsets: ArrayLike) -> Floats:
    """The share of each trip's points whose predicted edge is the true one.

    >>> accuracy([7, 7, 8, 3], [7, 9, 8, 3], [0, 2, 4])
    array([0.5, 1. ])
    """
    truth = as_ints("truth", truth)
    right = as_ints("predicted", predicted, len(truth)) == truth
    return _trip_means(right.astype(np.float64), as_offsets("offsets", offsets, len(truth)))


def set_f1(
    predicted: ArrayLike, predicted_offsets: ArrayLike, truth: ArrayLike, truth_offsets: ArrayLike
) -> Floats:
    """F1 between each trip's sets of predicted and true edges. Order and repeats don't count.

    >>> set_f1([1, 2, 2, 3], [0, 4], [3, 1], [0, 2])
    array([0.8])
    """
    predicted, truth = as_ints("predicted", predicted), as_ints("truth", truth)
    predicted_offsets = as_offsets("predicted_offsets", predicted_offsets, len(predicted))
    truth_offsets = as_offsets("truth_offsets", truth_offsets, len(truth))
    n_trips = len(truth_offsets) - 1
    if len(predicted_offsets) - 1 != n_trips:
        raise ValueError(f"predicted has {len(predicted_offsets) - 1} trips and truth {n_trips}")

    # Renumbering the edges lets one integer stand for (trip, edge), however large the ids.
    ids, edge = np.unique(np.concatenate([predicted, truth]), return_inverse=True)
    trip = np.concatenate([trip_of_each(predicted_offsets), trip_of_each(truth_offsets)])
    pairs = trip * len(ids) + edge

    def set_sizes(pairs: Ints) -> Ints:
        pairs = np.sort(pairs)
        return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // len(ids), minlength=n_trips)

    sizes = set_sizes(pairs[: len(predicted)]) + set_sizes(pairs[len(predicted) :])
    shared = sizes - set_sizes(pairs)
    f1: Floats = 2 * shared / np.where(sizes > 0, sizes, np.nan)
    return f1


def mean_error_m(xy: ArrayLike, true_xy: ArrayLike, offsets: ArrayLike) -> Floats:
    """MAE: the mean distance from each trip's points to the true ones, both in metres.

    >>> mean_error_m([[3, 4], [1, 1]], [[0, 0], [1, 1]], [0, 2])
    array([2.5])
    """
    true_xy = as_floats("true_xy", true_xy, (None, 2))
    error_m = np.hypot(*(as_floats("xy", xy, true_xy.shape) - true_xy).T)
    return _trip_means(error_m, as_offsets("offsets", offsets, len(true_xy)))


def sed_m(xy: ArrayLike, time: ArrayLike, kept: ArrayLike, offsets: ArrayLike) -> Floats:
    """SED: the farthest that a point lies from where the simplified trip is at the same time.

    ``kept`` marks the points of the simplified trip, which must include both ends. Between two
    kept points with the same time, the simplified trip is at the first of them.

    >>> sed_m([[0, 0], [1, 3], [4, 0]], [0, 10, 40], [True, False, True], [0, 3])
    array([3.])
    """
    xy = as_floats("xy", xy, (None, 2))
    time = as_floats("time", time, (len(xy),))
    kept = as_mask("kept", kept, len(xy))
    offsets = as_offsets("offsets", offsets, len(xy))
    check_time_order(time, offsets)
    filled = np.diff(offsets) > 0
    if not (kept[offsets[:-1][filled]] & kept[offsets[1:][filled] - 1]).all():
        raise ValueError("kept must include the first and the last point of every trip")

    # Every trip keeps its ends, so the kept points around a point are in its own trip.
    anchors, n_kept_so_far = np.flatnonzero(kept), np.cumsum(kept)
    before, after = anchors[n_kept_so_far - 1], anchors[n_kept_so_far - kept]
    span_s = time[after] - time[before]
    share = (time - time[before]) / np.where(span_s > 0, span_s, np.inf)
    start = xy[before]
    error_m = np.hypot(*(xy - start - share[:, None] * (xy[after] - start)).T)
    return reduce_trips(np.maximum, error_m, offsets)


def mean_defined(values: ArrayLike) -> float | None:
    """The mean of the values that are not NaN or ``None``, or ``None`` when there are none.

    >>> mean_defined([1.0, float("nan"), 2.0])
    1.5
    """
    values = np.asarray(values, dtype=np.float64)
    defined = as_floats("values", values[~np.isnan(values)], (None,))
    return float(defined.mean()) if len(defined) else None


def _trip_means(values: Floats, offsets: Ints) -> Floats:
    return reduce_trips(np.add, values, offsets) / np.diff(offsets)
