import dataclasses
import pickle

import numpy as np
import pytest

from trajdata import DataError


@pytest.fixture
def corner(roads_from):
    return roads_from([[(0, 0), (300, 0), (300, 100)], [(300, 100), (0, 0)]], two_way=True)


def test_lengths_and_positions_follow_the_geometry(corner):
    np.testing.assert_allclose(corner.length_m[:2], [400, np.hypot(300, 100)], atol=0.01)
    xy = corner.position(np.array([[0, 0], [0, 2]]), np.array([[0, 0.5], [1, 0.125]]))
    expected = [[(0, 0), (200, 0)], [(300, 100), (300, 50)]]
    np.testing.assert_allclose(xy - corner.start_xy[0], expected, atol=0.05)


def test_successors_start_where_an_edge_ends(tangle):
    roads = tangle(0)
    flat, offsets = roads.successors()
    for edge, row in enumerate(np.split(flat, offsets[1:-1])):
        assert row.tolist() == np.flatnonzero(roads.source == roads.target[edge]).tolist()


def test_any_node_numbers_are_accepted(corner):
    far = dataclasses.replace(corner, source=corner.source * 10**15, target=corner.target * 10**15)
    assert far.n_nodes == 2
    np.testing.assert_array_equal(far.target, corner.target)


def test_a_pickle_leaves_out_the_indexes_and_still_searches(corner):
    bare = pickle.dumps(corner)
    found = corner.candidates(corner.xy)
    assert len(pickle.dumps(corner)) == len(bare)
    np.testing.assert_array_equal(pickle.loads(bare).candidates(corner.xy).edge, found.edge)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"offsets": np.array([0])}, "no edges"),
        ({"source": np.array([0])}, "must each hold 4"),
        ({"offsets": np.array([0, 1, 5, 8, 10])}, "two vertices"),
        ({"lon": np.zeros(3)}, "10 vertices"),
        ({"lat": np.full(10, 4_500_000.0)}, "degrees"),
        ({"lat": np.full(10, np.nan)}, "degrees"),
        ({"road_class": np.full(4, 8)}, "road_class"),
    ],
)
def test_bad_arrays_are_refused(corner, change, message):
    with pytest.raises(DataError, match=message):
        dataclasses.replace(corner, **change)
