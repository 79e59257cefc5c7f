import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from trajmetrics import RangeQueries, draw_boxes


def walks(rng):
    """Walks on whole numbers, so that many points lie on the border of a box."""
    lengths = rng.integers(0, 40, 40)
    trips = [rng.integers(0, 20, 3) + rng.integers(-1, 2, (n, 3)).cumsum(axis=0) for n in lengths]
    return np.vstack(trips) + np.array([0, 0, 1.4e9]), np.cumsum([0, *lengths])


def f1_by_scanning(points, offsets, boxes, kept, trips):
    def answer(box, mask):
        inside = ((box[0] <= points) & (points <= box[1])).all(axis=1) & mask
        return {trip for trip in trips if inside[offsets[trip] : offsets[trip + 1]].any()}

    scores = []
    for box in boxes:
        true, found = answer(box, True), answer(box, kept)
        if true:
            precision = len(true & found) / len(found) if found else 0
            recall = len(true & found) / len(true)
            scores.append(2 * precision * recall / (precision + recall) if recall else 0)
    return np.mean(scores)


@pytest.mark.parametrize("seed", range(5))
def test_f1_matches_a_scan(seed):
    rng = np.random.default_rng(seed)
    points, offsets = walks(rng)
    boxes = draw_boxes(points, (6, 4, 8), n_boxes=30, seed=seed)
    queries = pickle.loads(pickle.dumps(RangeQueries(points, offsets, boxes)))
    kept, some = rng.random(len(points)) < 0.15, rng.permutation(40)[:10]
    assert 0 < queries.f1(kept) < 1
    assert_allclose(queries.f1(kept), f1_by_scanning(points, offsets, boxes, kept, range(40)))
    assert_allclose(queries.f1(kept, some), f1_by_scanning(points, offsets, boxes, kept, some))
    assert queries.f1(np.ones_like(kept)) == 1
    assert queries.f1(np.zeros_like(kept)) == 0


def test_f1_is_undefined_when_no_query_returns_anything():
    points, box = [[0, 0, 0], [9, 9, 9]], [[-1, -1, -1], [1, 1, 1]]
    queries = RangeQueries(points, [0, 1, 2], [box])
    assert queries.f1([True, True], [0]) == 1
    assert queries.f1([True, True], [1]) is None
    assert queries.f1([True, True], []) is None
    assert RangeQueries(points[1:], [0, 1], [box]).f1([True]) is None
    assert RangeQueries(np.empty((0, 3)), [0], [box]).f1([]) is None


def test_boxes_are_seeded_and_follow_the_data():
    points = np.repeat([[0.0, 0, 0], [100, 100, 100]], [90, 10], axis=0)
    boxes = draw_boxes(points, (2, 4, 6), n_boxes=1000, seed=0)
    assert_array_equal(boxes[:, 1] - boxes[:, 0], [[2, 4, 6]] * 1000)
    centres, counts = np.unique(boxes.mean(axis=1), axis=0, return_counts=True)
    assert_array_equal(centres, points[[0, -1]])
    assert_allclose(counts, [900, 100], atol=40)
    assert_array_equal(boxes, draw_boxes(points, (2, 4, 6), n_boxes=1000, seed=0))
    assert (boxes != draw_boxes(points, (2, 4, 6), n_boxes=1000, seed=1)).any()


def test_bad_input_is_named():
    point, box = [[0, 0, 0]], [[0, 0, 0], [1, 1, 1]]
    with pytest.raises(ValueError, match="must be positive"):
        draw_boxes(point, (1, 0, 1), seed=0)
    with pytest.raises(ValueError, match="no points"):
        draw_boxes(np.empty((0, 3)), (1, 1, 1), seed=0)
    with pytest.raises(ValueError, match="points holds 1 NaN"):
        RangeQueries([[0, np.nan, 0]], [0, 1], [box])
    with pytest.raises(ValueError, match="low corner and then a high"):
        RangeQueries(point, [0, 1], [box[::-1]])
    with pytest.raises(ValueError, match="trips must hold indices from 0 to 0"):
        RangeQueries(point, [0, 1], [box]).f1([True], [1])
