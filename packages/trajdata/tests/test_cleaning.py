from itertools import combinations

import numpy as np
import pytest
from pyproj import Geod

from trajdata import Box, Projection, Trajectories, clean, ragged

HERE = Projection(-8.6, 41.15)


def trips_at(*paths_m, step_s=10.0):
    offsets = ragged.offsets_of([len(path) for path in paths_m])
    lon, lat = HERE.to_degrees(np.concatenate(paths_m).astype(float))
    ids = np.array([str(i) for i in range(len(paths_m))], dtype=object)
    time = step_s * ragged.positions(offsets)
    return Trajectories(lon=lon, lat=lat, time=time, offsets=offsets, trip_ids=ids, user_ids=ids)


def eastward(n, step_m=100):
    return np.stack([step_m * np.arange(n), np.zeros(n)], axis=1)


@pytest.mark.parametrize("stray", [[0], [7], [19], [5, 6, 7], [2, 11]])
@pytest.mark.parametrize("off_m", [600, 5_000, 3_000_000])
def test_a_jump_costs_only_the_stray_points(stray, off_m):
    path = eastward(20)
    path[stray, 1] = off_m * len(stray)
    cleaned, dropped = clean(trips_at(path))
    assert cleaned.time.tolist() == [10 * i for i in range(20) if i not in stray]
    assert list(dropped.values()) == [len(stray)]


def test_keeps_as_many_points_as_a_search_of_all_subsets():
    rng = np.random.default_rng(0)
    for _ in range(30):
        trips = trips_at(rng.normal(0, 600, (8, 2)))

        def feasible(lon, lat, time):
            return (Geod(ellps="sphere").line_lengths(lon, lat) <= 50 * np.diff(time)).all()

        subsets = (list(rows) for size in range(8, 0, -1) for rows in combinations(range(8), size))
        best = next(s for s in subsets if feasible(trips.lon[s], trips.lat[s], trips.time[s]))
        cleaned, _ = clean(trips, min_points=1)
        assert cleaned.n_points == len(best)
        assert feasible(cleaned.lon, cleaned.lat, cleaned.time)


def test_each_dropped_trip_is_counted_once():
    trips = trips_at(eastward(3), eastward(12, 1), eastward(200), eastward(20), eastward(0))
    cleaned, dropped = clean(trips, min_length_m=1000, box=Box(-8.7, 41.1, -8.5, 41.2))
    assert cleaned.trip_ids.tolist() == cleaned.user_ids.tolist() == ["3"]
    assert dropped == {
        "trips with fewer than 10 points": 2,
        "trips shorter than 1000 m": 1,
        "trips that leave the box": 1,
    }


def test_time_rises_afterwards():
    cleaned, _ = clean(trips_at(eastward(5, 0), step_s=0), min_points=1)
    assert cleaned.n_points == 1
