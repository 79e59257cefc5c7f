import numpy as np
import pytest

from trajdata import DataError


def distances_to_all(roads, xy):
    """Shape (points, edges), by trying every segment."""
    columns = []
    for line in np.split(roads.xy[:, 0] + 1j * roads.xy[:, 1], roads.offsets[1:-1]):
        step = np.diff(line)
        relative = (xy[:, :1] + 1j * xy[:, 1:] - line[:-1]) / step
        columns.append(np.abs((relative - relative.real.clip(0, 1)) * step).min(axis=1))
    return np.column_stack(columns)


@pytest.mark.parametrize("grow", [False, True])
@pytest.mark.parametrize(("k", "radius_m"), [(1, 20), (10, 50), (4, 300), (200, 5_000)])
def test_equal_to_brute_force(tangle, k, radius_m, grow):
    roads = tangle(k)
    xy = np.random.default_rng(k).uniform(-1_200, 1_200, (400, 2))
    found = roads.candidates(xy, k=k, radius_m=radius_m, grow=grow)
    for point, distance in enumerate(distances_to_all(roads, xy)):
        radius = radius_m
        while grow and distance.min() > radius:
            radius *= 2
        order = np.argsort(distance.round(6), kind="stable")
        expected = order[distance[order] <= radius][:k].tolist()
        assert found.edge[point].tolist() == expected + [-1] * (k - len(expected))
        np.testing.assert_allclose(found.distance_m[point, : len(expected)], distance[expected])

    real = found.edge >= 0
    places = roads.position(found.edge[real], found.fraction[real])
    np.testing.assert_allclose(found.xy[real], places, atol=1e-6)
    away_m = np.linalg.norm(found.xy - xy[:, None], axis=-1)
    np.testing.assert_allclose(away_m[real], found.distance_m[real])
    assert not found.xy[~real].any()


def test_the_two_directions_of_a_street_tie_and_the_lower_edge_wins(roads_from):
    roads = roads_from([[(0, 0), (37, 11), (90, 70)]], two_way=True)
    found = roads.candidates(np.random.default_rng(0).normal(0, 90, (500, 2)), grow=True)
    assert (found.edge[:, :3] == [0, 1, -1]).all()
    np.testing.assert_array_equal(found.distance_m[:, 0], found.distance_m[:, 1])
    np.testing.assert_allclose(found.fraction[:, :2].sum(axis=1), 1)


def test_growing_reaches_a_point_100_km_away(city):
    xy = np.array([[100_000.0, 3_000.0]])
    assert (city.roads.candidates(xy).edge == -1).all()
    found = city.roads.candidates(xy, grow=True)
    assert found.distance_m[0, 0] == pytest.approx(distances_to_all(city.roads, xy).min())


def test_an_edge_without_length_is_found(roads_from):
    roads = roads_from([[(5, 5), (5, 5)]])
    found = roads.candidates(roads.xy[:1] + np.array([3, 4]), k=1)
    assert (found.edge.item(), found.fraction.item()) == (0, 0)
    assert found.distance_m.item() == pytest.approx(5)


def test_points_that_are_nowhere_have_no_candidates(city):
    assert (city.roads.candidates(np.array([[np.nan, 0], [0, np.inf]]), grow=True).edge == -1).all()
    assert city.roads.candidates(np.empty((0, 2))).edge.shape == (0, 10)


@pytest.mark.parametrize("bad", [{"k": 0}, {"radius_m": 0}, {"xy": np.zeros(2)}])
def test_bad_arguments_are_refused(city, bad):
    with pytest.raises(DataError, match=next(iter(bad))):
        city.roads.candidates(**{"xy": np.zeros((1, 2))} | bad)
