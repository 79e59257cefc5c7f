import csv

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph

from trajdata import DataError, clean, generate_city, ragged, read_roads, read_trips, write_city


@pytest.fixture(scope="module")
def default():
    return generate_city()


def test_the_seed_decides_everything():
    first, again, other = (generate_city(20, size_m=1_000, seed=seed) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.trips.lon, again.trips.lon)
    assert not np.array_equal(first.roads.lon, other.roads.lon)
    more_trips = generate_city(50, size_m=1_000, seed=3, interval_s=5)
    np.testing.assert_array_equal(first.roads.lon, more_trips.roads.lon)


@pytest.mark.parametrize("seed", range(10))
def test_the_smallest_cities_are_strongly_connected(seed):
    roads = generate_city(1, size_m=1_000, trip_m=500, seed=seed).roads
    links = coo_array((np.ones(len(roads)), (roads.source, roads.target)))
    assert csgraph.connected_components(links, connection="strong")[0] == 1
    assert len(roads) > 50


def test_the_default_size(default):
    trips = default.trips
    assert (len(trips), len(set(trips.trip_ids)), len(set(trips.user_ids))) == (1_200, 1_200, 80)
    assert 35 < trips.lengths.mean() < 45
    assert 2_000 < len(default.roads) < 5_000
    assert 25 < np.ptp(trips.time) / 86_400 < 29
    assert len(clean(trips)[0]) > 1_180


def test_streets_are_irregular(default):
    roads = default.roads
    pairs = set(zip(roads.source, roads.target, strict=True))
    assert 0.1 < np.mean([(v, u) not in pairs for u, v in pairs]) < 0.5
    assert len(set(roads.road_class)) == 5
    assert roads.length_m.std() > 0.2 * roads.length_m.mean()
    assert np.mean(roads.length_m > 1.01 * np.hypot(*(roads.end_xy - roads.start_xy).T)) > 0.1


def test_the_nearest_edge_is_often_wrong(default):
    trips, roads = default.trips, default.roads
    found = roads.candidates(roads.projection.to_metres(trips.lon, trips.lat), grow=True)
    assert np.mean(found.edge[:, 0] == trips.edge) < 0.75
    assert np.mean((found.edge == trips.edge[:, None]).any(axis=1)) > 0.995


def test_without_noise_points_lie_where_their_labels_say():
    trips = generate_city(20, noise_m=0).trips
    xy = trips.roads.projection.to_metres(trips.lon, trips.lat)
    np.testing.assert_allclose(xy, trips.roads.position(trips.edge, trips.fraction), atol=0.1)
    assert 0.03 < np.mean(np.diff(trips.lon) == 0) < 0.4  # waiting at junctions


def test_drivers_have_habits(default):
    trips = default.trips
    last = trips.edge[trips.offsets[1:] - 1]
    same_goal = last[:, None] == last
    same_driver = trips.user_ids[:, None] == trips.user_ids
    np.fill_diagonal(same_goal, False)
    assert same_goal[same_driver].mean() > 20 * same_goal[~same_driver].mean()


def test_rush_hours_are_busy_and_slow(default):
    trips = default.trips
    day, second = np.divmod(trips.time[trips.offsets[:-1]], 86_400)
    weekday = (day + 3) % 7 < 5
    rush = weekday & ((np.abs(second / 3_600 - 8) < 1) | (np.abs(second / 3_600 - 17.5) < 1))
    assert rush[weekday].mean() > 0.45
    length_m = ragged.sums(default.roads.length_m[trips.routes.edges], trips.routes.offsets)
    pace = length_m / trips.lengths
    assert pace[rush].mean() < 0.85 * pace[~rush].mean()


@pytest.mark.parametrize("options", [{"interval_s": 1}, {"trip_m": 80_000}])
def test_long_trips_on_request(options):
    assert np.median(generate_city(30, **options).trips.lengths) >= 500


@pytest.mark.parametrize(
    "bad", [{"n_trips": 0}, {"n_drivers": 0}, {"seed": -1}, {"size_m": 10}, {"interval_s": np.nan}]
)
def test_bad_sizes_are_refused(bad):
    with pytest.raises(DataError, match=next(iter(bad))):
        generate_city(**bad)


def test_the_files_read_back(city, tmp_path):
    folder = tmp_path / "o'brien's" / "city"
    write_city(city, folder)
    trips, roads = read_trips(folder / "trips.csv").trips, read_roads(folder / "roads.csv")
    for name in ("lon", "lat", "time", "offsets", "trip_ids", "user_ids"):
        np.testing.assert_array_equal(getattr(trips, name), getattr(city.trips, name))
    for name in ("edge_ids", "lon", "lat", "offsets", "road_class"):
        np.testing.assert_array_equal(getattr(roads, name), getattr(city.roads, name))
    np.testing.assert_array_equal(roads.successors()[0], city.roads.successors()[0])
    rows = list(csv.DictReader((folder / "trips.csv").read_text().splitlines()))
    assert [row["edge_id"] for row in rows] == roads.edge_ids[city.trips.edge].tolist()
    assert [float(row["fraction"]) for row in rows] == city.trips.fraction.tolist()
    assert "Generated" in (folder / "README.txt").read_text()
    assert "seed 0" in (folder / "README.txt").read_text()


def test_files_are_overwritten_only_when_asked(city, tmp_path):
    (tmp_path / "roads.csv").write_text("mine")
    with pytest.raises(DataError, match=r"already holds roads\.csv"):
        write_city(city, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    write_city(city, tmp_path, overwrite=True)
    assert (tmp_path / "roads.csv").read_text().startswith("edge_id,u,v,highway,geometry")
