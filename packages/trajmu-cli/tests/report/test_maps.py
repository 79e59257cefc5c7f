import numpy as np
import pytest

from trajdata import Projection, Trajectories
from trajmu import SettingsError
from trajmu.report.maps import read_map, write_map

CELL = {"dataset": "../a/b", "task": "matching", "scenario": "user", "ratio": 0.2, "seed": 0}
PLACE = Projection(-8.6, 41.1)


def eastward(north_m, users):
    """A trip of 2 km on each of these lines, with a point every 200 m."""
    xy = np.array([(x, y) for y in north_m for x in range(0, 2001, 200)], dtype=float)
    lon, lat = PLACE.to_degrees(xy)
    return Trajectories(
        lon=lon,
        lat=lat,
        time=np.arange(len(xy), dtype=float),
        offsets=11 * np.arange(len(north_m) + 1),
        trip_ids=np.arange(len(north_m)).astype(str),
        user_ids=None if users is None else np.array(list(users)),
    )


def mapped(folder, north_m, users, cell=CELL):
    """Two more trips, at 0 and 1,000 m, are the retain set and fix the frame."""
    trips = eastward([*north_m, 0, 1000], users and users + "yz")
    write_map(folder, cell, trips, *np.split(np.arange(len(trips)), [len(north_m)]))
    return read_map(folder, cell)


def test_a_street_shows_unbroken_and_a_level_up_is_twice_the_users(tmp_path):
    found = mapped(tmp_path, [225] * 3 + [725] * 6, "abcdefghi")
    assert found.square_m == 50
    assert np.flatnonzero(found.forget.any(axis=1)).tolist() == [4, 14]
    assert (found.forget[[4, 14], :39] == [[1], [2]]).all()


@pytest.mark.parametrize(("users", "shown"), [("aaabbb", False), ("aabbcc", True), (None, True)])
def test_a_street_of_fewer_than_three_users_stays_blank(tmp_path, users, shown):
    found = mapped(tmp_path, [225] * 6, users)
    assert found.forget.any() == shown
    assert not found.retain.any()


def test_the_centre_is_stored_in_squares(tmp_path):
    centre = [float(value) for value in PLACE.to_degrees(np.array([500.0, 250.0]))]
    found = mapped(tmp_path, [225], "a", CELL | {"centre": centre})
    assert found.centre == pytest.approx([10, 5], abs=0.1)


def test_a_map_belongs_to_its_cell_and_damage_is_named(tmp_path):
    mapped(tmp_path, [225], "a")
    assert read_map(tmp_path, CELL | {"seed": 1}) is None
    (path,) = tmp_path.glob("maps/*")
    whole = path.read_bytes()
    for damaged in (whole[:100], whole[:60] + b"\xff" * 20 + whole[80:]):
        path.write_bytes(damaged)
        with pytest.raises(SettingsError, match="is damaged"):
            read_map(tmp_path, CELL)
