from itertools import pairwise

import numpy as np
import pytest
from scipy.sparse import csgraph

import trajdata
from trajdata import DataError, label, match, matching

# Edges 0 to 9 run east along the x axis; 10 to 19 are their opposites.
AVENUE = [[(x, 0), (x + 200, 0)] for x in range(0, 2_000, 200)]


@pytest.fixture(scope="module")
def avenue(roads_from):
    return roads_from(AVENUE, two_way=True)


def eastward(n=19):
    return np.column_stack([50.0 + 100 * np.arange(n), np.full(n, 4.0)])


@pytest.mark.parametrize(("interval_s", "trip_m"), [(3, 500), (20, 2_000), (100, 8_000)])
def test_the_result_is_as_cheap_as_that_of_a_plain_viterbi(monkeypatch, interval_s, trip_m):
    """With every route known in advance and nothing pruned. Skips, a heuristic, are off."""
    costs = matching._COSTS._replace(skip=1e9)
    monkeypatch.setattr(matching, "_COSTS", costs)
    city = trajdata.generate_city(
        25, size_m=1_000, trip_m=trip_m, noise_m=15, interval_s=interval_s
    )
    roads, trips = city.roads, city.trips
    trips.lon[::17] += 0.002  # strays, some of which force a restart
    turn_m = matching.U_TURN_M * (roads.source[:, None] == roads.target) + 1e-9
    turn_m = np.where(roads.target[:, None] == roads.source, turn_m, np.inf)
    onward_m = csgraph.floyd_warshall(turn_m + roads.length_m[:, None])
    between_m = (turn_m[:, :, None] + onward_m).min(axis=1)

    matches, restarts = match(trips, roads, radius_m=1_000), 0
    for trip in map(slice, trips.offsets[:-1], trips.offsets[1:]):
        xy = roads.projection.to_metres(trips.lon[trip], trips.lat[trip])
        found = roads.candidates(xy, radius_m=1_000)
        weight = matching._weights(xy, np.array([0, len(xy)]), 40)
        emission = weight[:, None] * found.distance_m**2 / 200
        along_m = found.fraction * roads.length_m[found.edge]
        chosen = (found.edge == matches.edge[trip, None]).argmax(axis=1)
        best, ours = emission[0], emission[0, chosen[0]]
        for a, b in pairwise(range(len(xy))):
            origin, goal = found.edge[a, :, None], found.edge[b]
            forward_m = along_m[b] - along_m[a, :, None]
            stays = (origin == goal) & (forward_m >= -50)
            route_m = forward_m + ~stays * (roads.length_m[origin] + between_m[origin, goal])
            move = np.abs(route_m - np.linalg.norm(xy[b] - xy[a])) / (5 + interval_s)
            moving = max(weight[a], weight[b])
            move = np.where(stays, moving * move, move + (1 - moving) * costs.creep)
            best = (best[:, None] + np.minimum(move, costs.restart)).min(axis=0) + emission[b]
            resumed = matches.status[trip][b] == "resumed"
            ours += costs.restart if resumed else move[chosen[a], chosen[b]]
            ours += emission[b, chosen[b]]
            restarts += resumed
        assert ours == pytest.approx(best.min())
    assert restarts > 0 or interval_s == 100


@pytest.mark.parametrize(("interval_s", "least"), [(1, 0.9), (15, 0.91), (150, 0.78)])
def test_the_defaults_find_the_true_edges_at_any_interval(interval_s, least):
    city = trajdata.generate_city(300 if interval_s > 1 else 60, interval_s=interval_s)
    assert np.mean(match(city.trips, city.roads).edge == city.trips.edge) > least


def test_direction_and_fraction(avenue, trips_from):
    matches = match(trips_from(eastward(4), eastward(4)[::-1]), avenue)
    assert matches.edge.tolist() == [0, 0, 1, 1, 11, 11, 10, 10]
    np.testing.assert_allclose(matches.fraction, [0.25, 0.75] * 4, atol=1e-3)
    assert set(matches.status) == {"matched"}


@pytest.mark.parametrize("stray", [0, 7, 18])
def test_a_point_far_from_any_road_leaves_the_rest_alone(avenue, trips_from, stray):
    track = eastward()
    track[stray, 1] = 30_000
    matches = match(trips_from(track), avenue)
    assert (matches.edge[stray], matches.status[stray]) == (-1, "off_road")
    assert np.isnan(matches.fraction[stray])
    assert set(np.delete(matches.status, stray)) == {"matched"}
    np.testing.assert_array_equal(np.delete(matches.edge, stray), np.delete(range(19), stray) // 2)


def test_a_spike_onto_another_road_is_an_outlier(roads_from, trips_from):
    roads = roads_from([*AVENUE, [(800, 0), (800, 900)]], two_way=True)
    track = eastward()
    track[7] = 800, 600
    matches = match(trips_from(track), roads)
    assert matches.status.tolist() == ["matched"] * 7 + ["outlier"] + ["matched"] * 11


def test_a_trip_that_leaves_and_returns_resumes(avenue, trips_from):
    track = eastward()
    track[3:8, 1] = 400
    matches = match(trips_from(track), avenue)
    assert matches.status[2:10].tolist() == ["matched", *["off_road"] * 5, "resumed", "matched"]
    assert matches.stretches()[1].tolist() == [0, 3, 14]


def test_a_jump_between_pieces_is_marked(roads_from, trips_from):
    roads = roads_from([[(0, 0), (990, 0)], [(1_010, 0), (2_000, 0)]])
    matches = match(trips_from(eastward(20) + np.array([10, 0])), roads)
    assert matches.edge.tolist() == [0] * 10 + [1] * 10
    assert np.flatnonzero(matches.status != "matched").tolist() == [10]


def test_a_second_lap_is_kept(roads_from, trips_from):
    corners = np.array([(0, 0), (300, 0), (300, 300), (0, 300), (0, 0)])
    roads = roads_from(list(pairwise(corners)), two_way=True)
    lap = [a + share * (b - a) for a, b in pairwise(corners) for share in (0.2, 0.5, 0.8)]
    labelled, _ = label(trips_from(lap * 2), roads)
    assert labelled.routes.edges.tolist() == [0, 1, 2, 3] * 2


def test_a_real_u_turn_is_kept(avenue, trips_from):
    labelled, _ = label(trips_from([*eastward(6), *eastward(6)[::-1]]), avenue)
    assert labelled.routes.edges.tolist() == [0, 1, 2, 12, 11, 10]


@pytest.mark.parametrize(("interval_s", "jitter_m"), [(1, 5), (15, 10)])
@pytest.mark.parametrize("stop_x", [900, 990, 1_000])
def test_a_parked_car_makes_no_u_turn(roads_from, trips_from, interval_s, jitter_m, stop_x):
    crossing = [[(1_000, 0), (1_000, 40)], [(1_000, 0), (1_000, -40)]]
    roads = roads_from(AVENUE + crossing, two_way=True)
    x = np.arange(50, 1_950, 7 * interval_s)
    x = np.sort(np.append(x, np.full(600, stop_x)))
    jitter = np.random.default_rng(stop_x).normal(0, jitter_m, (5, len(x), 2))
    tracks = np.column_stack([x, 0 * x]) + jitter
    labelled, _ = label(trips_from(*tracks, interval_s=interval_s), roads)
    assert labelled.routes.edges.tolist() == list(range(10)) * 5


def test_empty_and_tiny_trips(avenue, trips_from):
    matches = match(trips_from([], [(50, 3)], [], [(0, 9_000)], []), avenue)
    assert matches.status.tolist() == ["matched", "off_road"]
    assert match(trips_from([(0, 9_000)]), avenue).stretches()[1].tolist() == [0]
    assert len(match(trips_from([]), avenue).edge) == 0


def test_chunks_change_nothing_and_report_progress(city, monkeypatch):
    whole, shares = match(city.trips, city.roads), []
    monkeypatch.setattr(matching, "_CHUNK_POINTS", 500)
    chunked = match(city.trips, city.roads, progress=shares.append)
    np.testing.assert_array_equal(chunked.edge, whole.edge)
    assert len(shares) > 5
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_noise_must_be_positive(city):
    with pytest.raises(DataError, match="noise_m"):
        match(city.trips, city.roads, noise_m=0)


def test_label_keeps_the_longest_stretch_and_counts_the_rest(avenue, trips_from):
    returning = eastward()
    returning[3:8, 1] = 400
    labelled, dropped = label(trips_from(eastward(9), returning, [], eastward()), avenue)
    assert labelled.trip_ids.tolist() == ["1", "3"]
    assert labelled.time[:11].tolist() == list(range(8 * 15, 19 * 15, 15))
    assert dropped == {
        "trips that don't follow the roads for 10 points": 2,
        "points that match no road": 5,
        "points outside their trip's longest matched stretch": 3,
    }


@pytest.mark.parametrize("kind", ["true", "matched", "subset"])
def test_labelled_trips_move_forward_along_connected_routes(city, kind):
    trips = city.trips if kind == "true" else label(city.trips, city.roads)[0]
    if kind == "subset":
        trips = trips.take(np.array([7, 3, 3, 100]))
    routes, roads = trips.routes, trips.roads
    assert routes.connected.all()
    for i, route in enumerate(np.split(routes.edges, routes.offsets[1:-1])):
        points = slice(*trips.offsets[i : i + 2])
        step = routes.step[points]
        np.testing.assert_array_equal(roads.target[route[:-1]], roads.source[route[1:]])
        np.testing.assert_array_equal(route[step], trips.edge[points])
        assert (step[0], step[-1]) == (0, len(route) - 1)
        assert (np.diff(step + trips.fraction[points]) >= 0).all()
    xy = roads.projection.to_metres(trips.lon, trips.lat)
    assert np.linalg.norm(roads.position(trips.edge, trips.fraction) - xy, axis=1).mean() < 12


def test_label_refuses_roads_that_lie_elsewhere(city, avenue):
    with pytest.raises(DataError, match=r"elsewhere.*-14\.0.*10\.0"):
        label(city.trips, avenue)


def test_label_says_when_nothing_is_left(avenue, trips_from):
    with pytest.raises(DataError, match="no trip follows the roads for 10 points"):
        label(trips_from(eastward(5)), avenue)
