"""Random trips and roads come back from every format as they went in."""

import csv
from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajdata import DataError, Trajectories, ragged, read_roads, read_trips

SUFFIXES = [".csv", ".csv.gz", ".tsv", ".parquet", ".jsonl"]
ODD_IDS = ["007", "7", "-5", "1234567890123456789", "é,;\t北京", 'a"b', "a\nb", "Null", "1e5", "a'"]


def random_trips(seed):
    rng = np.random.default_rng(seed)
    offsets = ragged.offsets_of(rng.integers(1, 30, len(ODD_IDS)))
    return Trajectories(
        lon=rng.uniform(-180, 180, offsets[-1]),
        lat=rng.uniform(-90, 90, offsets[-1]),
        time=1.6e9 + rng.integers(1, 5000, offsets[-1]).cumsum() / 4,
        offsets=offsets,
        trip_ids=rng.permutation(np.array(ODD_IDS, dtype=object)),
        user_ids=rng.choice(np.array(ODD_IDS, dtype=object), len(ODD_IDS)),
    )


def assert_same(read, written):
    read, written = (trips.take(np.argsort(trips.trip_ids)) for trips in (read, written))
    for name in ("trip_ids", "user_ids", "offsets", "lon", "lat", "time"):
        np.testing.assert_array_equal(getattr(read, name), getattr(written, name), name)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_trips(tmp_path, suffix, seed):
    trips = random_trips(seed) if seed else replace(random_trips(seed), user_ids=None)
    trajdata.write_trips(trips, tmp_path / f"trips{suffix}")
    loaded = read_trips(tmp_path / f"trips{suffix}")
    assert_same(loaded.trips, trips)
    assert (loaded.dropped, loaded.notes) == ({}, [])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("by_trip", [True, False])
def test_trips_that_the_csv_module_wrote_in_any_order(tmp_path, seed, by_trip):
    trips = random_trips(seed)
    places = np.split(np.stack([trips.lon, trips.lat], axis=1), trips.offsets[1:-1])
    times = np.split(trips.time, trips.offsets[1:-1])
    rows = list(zip(trips.trip_ids, trips.user_ids, times, places, strict=True))
    if by_trip:
        rows = [(trip, user, time.tolist(), place.tolist()) for trip, user, time, place in rows]
    else:
        rows = [(*row[:2], t, *xy) for row in rows for t, xy in zip(*row[2:], strict=True)]
    with (tmp_path / "trips.csv").open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, delimiter=",;\t"[seed])
        writer.writerow(["trip", "user", "time", *(["points"] if by_trip else ["lon", "lat"])])
        writer.writerows(rows[i] for i in np.random.default_rng(seed).permutation(len(rows)))
    assert_same(read_trips(tmp_path / "trips.csv").trips, trips)


@pytest.mark.parametrize(("seed", "suffix"), list(enumerate(SUFFIXES)))
def test_roads(tmp_path, tangle, seed, suffix):
    roads = tangle(seed)
    trajdata.write_roads(roads, tmp_path / f"roads{suffix}")
    read = read_roads(tmp_path / f"roads{suffix}")
    for name in ("edge_ids", "source", "target", "offsets", "lon", "lat", "road_class"):
        np.testing.assert_array_equal(getattr(read, name), getattr(roads, name), name)


def test_the_generated_city(tmp_path, city):
    trajdata.write_city(city, tmp_path)
    assert_same(read_trips(tmp_path).trips, city.trips)
    np.testing.assert_array_equal(read_roads(tmp_path).xy, city.roads.xy)


def test_ids_that_a_spreadsheet_would_run_are_marked_as_text(tmp_path, trips_from):
    ids = np.array(["=1+1", "@a", "+a", "-a", "-1", "a=b"], dtype=object)
    trajdata.write_trips(replace(trips_from(*[[(0, 0)]] * 6), trip_ids=ids), tmp_path / "a.csv")
    written = [row[0] for row in csv.reader((tmp_path / "a.csv").read_text().splitlines()[1:])]
    assert written == ["'=1+1", "'@a", "'+a", "'-a", "-1", "a=b"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(saved, tmp_path):
    def fail():
        with trajdata.replacing(path) as partial:
            partial.write_text("half")
            raise KeyboardInterrupt

    path = saved("old")
    with pytest.raises(KeyboardInterrupt):
        fail()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_an_output_needs_a_known_suffix_and_may_not_be_an_input(tmp_path):
    with pytest.raises(DataError, match="must end in"):
        trajdata.check_writable("out.xlsx")
    with pytest.raises(DataError, match="is an input"):
        trajdata.check_writable(tmp_path / "a.csv", f"{tmp_path}/b/../a.csv")
