import math
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from trajmetrics import accuracy, mean_defined, mean_error_m, sed_m, set_f1

seeds = pytest.mark.parametrize("seed", range(5))


def random_offsets(rng):
    """Thirty trips, with empty ones first, last and in between."""
    return np.cumsum([0, 0, *rng.integers(0, 12, 28), 0])


def mean(values):
    return sum(values) / len(values) if values else math.nan


@seeds
def test_accuracy_matches_a_loop(seed):
    rng = np.random.default_rng(seed)
    offsets = random_offsets(rng)
    predicted, truth = rng.integers(3, size=(2, offsets[-1]))
    expected = [
        mean([predicted[i] == truth[i] for i in range(*trip)]) for trip in pairwise(offsets)
    ]
    assert_allclose(accuracy(predicted, truth, offsets), expected)


@seeds
def test_set_f1_matches_python_sets(seed):
    rng = np.random.default_rng(seed)
    ids = [-1, 0, 1, 2, 3, 2**40, 2**62, 2**62 + 1]
    offsets, true_offsets = random_offsets(rng), random_offsets(rng)
    predicted, truth = rng.choice(ids, offsets[-1]), rng.choice(ids, true_offsets[-1])
    expected = []
    for trip, true_trip in zip(pairwise(offsets), pairwise(true_offsets), strict=True):
        ours, true = set(predicted[slice(*trip)]), set(truth[slice(*true_trip)])
        if ours & true:
            precision, recall = len(ours & true) / len(ours), len(ours & true) / len(true)
            expected.append(2 * precision * recall / (precision + recall))
        else:
            expected.append(0 if ours or true else math.nan)
    assert_allclose(set_f1(predicted, offsets, truth, true_offsets), expected)


@seeds
def test_mean_error_matches_a_loop(seed):
    rng = np.random.default_rng(seed)
    offsets = random_offsets(rng)
    xy, true_xy = rng.normal(4e6, 100, (2, offsets[-1], 2))
    expected = [
        mean([math.dist(xy[i], true_xy[i]) for i in range(*trip)]) for trip in pairwise(offsets)
    ]
    assert_allclose(mean_error_m(xy, true_xy, offsets), expected)


@seeds
def test_sed_matches_interpolation(seed):
    rng = np.random.default_rng(seed)
    offsets = random_offsets(rng)
    xy, time = rng.normal(0, 100, (offsets[-1], 2)), np.empty(offsets[-1])
    kept = rng.random(offsets[-1]) < 0.3
    expected = []
    for start, end in pairwise(offsets):
        if start == end:
            expected.append(math.nan)
            continue
        kept[[start, end - 1]] = True
        time[start:end] = 1.4e9 + np.cumsum(rng.uniform(1, 30, end - start))
        t, points, keep = time[start:end], xy[start:end], kept[start:end]
        at = np.column_stack([np.interp(t, t[keep], points[keep, axis]) for axis in (0, 1)])
        expected.append(max(map(math.dist, points, at)))
    assert_allclose(sed_m(xy, time, kept, offsets), expected)


def test_sed_with_repeated_timestamps():
    xy, time = [[0, 0], [3, 4], [9, 0]], [5, 5, 5]
    assert sed_m(xy, time, [True, False, True], [0, 3]) == [5]
    assert sed_m(xy, time, [True, True, True], [0, 3]) == [0]


@pytest.mark.parametrize("offsets", [[0], [0, 0]])
def test_no_points_is_undefined(offsets):
    nowhere = np.empty((0, 2))
    for values in (
        accuracy([], [], offsets),
        set_f1([], offsets, [], offsets),
        mean_error_m(nowhere, nowhere, offsets),
        sed_m(nowhere, [], [], offsets),
    ):
        assert len(values) == len(offsets) - 1
        assert mean_defined(values) is None


LINE = [[0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("metric", "arguments", "message"),
    [
        (accuracy, ([1], [1, 2], [0, 2]), r"predicted must have shape \(2\)"),
        (accuracy, ([math.nan], [1], [0, 1]), "predicted must hold integers"),
        (accuracy, ([1, 2], [1, 2], [0, 1]), "offsets must run from 0 to 2"),
        (accuracy, ([1, 2], [1, 2], [1, 2]), "offsets must run from 0 to 2"),
        (accuracy, ([1, 2], [1, 2], [0, 3, 2]), "never fall"),
        (set_f1, ([1, 2], [0, 1, 2], [1], [0, 1]), "predicted has 2 trips and truth 1"),
        (mean_error_m, ([[0, math.nan], [0, math.inf]], LINE, [0, 2]), "xy holds 2 NaN"),
        (sed_m, (LINE, [0, math.nan], [True, True], [0, 2]), "time holds 1 NaN"),
        (sed_m, (LINE, [0, 1], [True, False], [0, 2]), "first and the last point"),
        (sed_m, (LINE, [0, 1], [False, True], [0, 2]), "first and the last point"),
        (sed_m, (LINE, [0, 1], [0, 1], [0, 2]), "boolean mask"),
        (sed_m, (LINE, [1, 0], [True, True], [0, 2]), "backward within trip 0"),
        (mean_defined, ([1, math.inf],), "infinite"),
    ],
)
def test_bad_input_is_named(metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        metric(*arguments)
