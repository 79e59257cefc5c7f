import dataclasses

import numpy as np
import pytest
from scipy.sparse import csgraph

from trajdata import DataError, ragged

SQUARE = [[(0, 0), (200, 0)], [(200, 0), (200, 200)], [(200, 200), (0, 200)], [(0, 200), (0, 0)]]


def route_of(roads, edges, fractions, **options):
    return roads.routes(np.array(edges), np.array(fractions), np.array([0, len(edges)]), **options)


@pytest.mark.parametrize("seed", range(4))
def test_every_pair_of_edges_is_joined_as_by_floyd_warshall(tangle, seed):
    roads = tangle(seed)
    direct = np.full((roads.n_nodes, roads.n_nodes), np.inf)
    np.minimum.at(direct, (roads.source, roads.target), roads.length_m)
    pairs = np.argwhere(~np.eye(len(roads), dtype=bool))
    expected_m = csgraph.floyd_warshall(direct)[
        roads.target[pairs[:, 0]], roads.source[pairs[:, 1]]
    ]

    routes = roads.routes(pairs.ravel(), np.zeros(pairs.size), np.arange(len(pairs) + 1) * 2)
    found = routes.connected[1::2]
    np.testing.assert_array_equal(found, np.isfinite(expected_m))
    between_m = ragged.sums(roads.length_m[routes.edges], routes.offsets)
    between_m -= roads.length_m[pairs].sum(axis=1)
    np.testing.assert_allclose(between_m, np.where(found, expected_m, 0), atol=1e-4)
    own = routes.edges[np.repeat(routes.offsets[:-1], 2) + routes.step]
    np.testing.assert_array_equal(own, pairs.ravel())
    trip = ragged.owners(routes.offsets)
    meets = roads.target[routes.edges[:-1]] == roads.source[routes.edges[1:]]
    assert meets[(np.diff(trip) == 0) & found[trip[1:]]].all()


def test_many_long_paths(roads_from):
    roads = roads_from([[(x, 0), (x + 1, 0)] for x in range(600)])
    pairs = np.column_stack([np.zeros(599, dtype=int), np.arange(1, 600)])
    routes = roads.routes(pairs.ravel(), np.zeros(pairs.size), np.arange(600) * 2)
    np.testing.assert_array_equal(np.diff(routes.offsets), np.arange(2, 601))
    np.testing.assert_array_equal(routes.edges, ragged.positions(routes.offsets))


def test_a_small_move_back_stays_and_a_large_one_is_a_lap(roads_from):
    routes = route_of(roads_from(SQUARE), [0, 0, 0, 0], [0.5, 0.4, 0.9, 0.1])
    assert routes.edges.tolist() == [0, 1, 2, 3, 0]
    assert routes.step.tolist() == [0, 0, 0, 4]


def test_a_loop_can_be_driven_twice(roads_from):
    roads = roads_from([[(0, 0), (200, 0), (200, 200), (0, 0)]])
    assert route_of(roads, [0, 0], [0.9, 0.1]).edges.tolist() == [0, 0]


def test_a_u_turn_is_avoided_when_it_costs_enough(roads_from):
    roads = roads_from([*SQUARE, [(-100, 0), (0, 0)], [(0, 0), (-100, 0)]])
    assert route_of(roads, [4, 5], [0, 1], u_turn_m=700).edges.tolist() == [4, 5]
    assert route_of(roads, [4, 5], [0, 1], u_turn_m=900).edges.tolist() == [4, 0, 1, 2, 3, 5]


def test_node_numbers_decide_what_is_joined_where_the_geometry_leaves_a_gap(roads_from):
    roads = roads_from([[(0, 0), (90, 0)], [(100, 0), (190, 0)], [(200, 0), (300, 0)]])
    assert route_of(roads, [0, 2], [0, 1]).connected.tolist() == [True, False]
    joined = dataclasses.replace(roads, source=np.arange(3), target=np.arange(1, 4))
    assert route_of(joined, [0, 2], [0, 1]).edges.tolist() == [0, 1, 2]


def test_trips_of_no_point_and_of_one(roads_from):
    routes = roads_from(SQUARE).routes(np.array([2, 2]), np.zeros(2), np.array([0, 0, 1, 2, 2]))
    assert (routes.edges.tolist(), routes.offsets.tolist()) == ([2, 2], [0, 0, 1, 2, 2])


@pytest.mark.parametrize("edge", [-1, 4])
def test_an_edge_that_does_not_exist_is_refused(roads_from, edge):
    with pytest.raises(DataError, match="from 0 to 3"):
        route_of(roads_from(SQUARE), [0, edge], [0, 0])
