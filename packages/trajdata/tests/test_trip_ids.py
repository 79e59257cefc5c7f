"""Ids never fuse what are different trips or vehicles, and never part what is one."""

import random

import pytest

from trajdata import DataError, read_trips

T = 1_616_199_720


def drive(ids, *, start=0, lon=1.0, n=6):
    """Rows of a steady drive north, 110 m every 15 s. ``{i}`` in the ids counts the rows."""
    return [f"{ids.format(i=i)},{T + start + 15 * i},{lon},{40 + i / 1000}" for i in range(n)]


def table(id_columns, rows):
    return "\n".join([f"{id_columns},time,lon,lat", *rows])


@pytest.mark.parametrize("rounded", ["2.00006E+07", "1.37264E+18", "1.37263685362e+18"])
@pytest.mark.parametrize("role", ["trip", "user"])
def test_one_rounded_id_is_refused(saved, role, rounded):
    path = saved(table(role, drive("1") + drive("2") + drive(rounded)))
    with pytest.raises(DataError, match=f"spreadsheet has rounded the {role} ids"):
        read_trips(path)


def test_rounded_user_ids_of_trip_rows_are_refused_until_set_aside(saved):
    path = saved("TAXI_ID;TIMESTAMP;POLYLINE\n" + f"2,00006E+07;{T};[[1,2],[3,4]]\n" * 2)
    with pytest.raises(DataError, match=r"user ids to 2,00006E\+07.*--user-column none"):
        read_trips(path)
    assert len(read_trips(path, user_column="none").trips) == 2


@pytest.mark.parametrize("exact", ["1e+05", "2.0000589E+07", "12E45"])
def test_an_id_with_an_exponent_that_lost_no_digit_is_kept(saved, exact):
    assert read_trips(saved(table("user", drive(exact)))).trips.user_ids.tolist() == [exact]


@pytest.mark.parametrize("missing", ["NA", "NULL", "NaN", "#N/A", r"\N"])
@pytest.mark.parametrize("role", ["trip", "user"])
def test_words_for_a_missing_value_are_no_id(saved, role, missing):
    path = saved(table(role, drive("Nan") + drive(missing, n=2)))
    loaded = read_trips(path)
    assert loaded.trips.trip_ids.tolist() == ["Nan"]
    assert loaded.dropped == {f"rows with no {role} id (first: {path}, row 8)": 2}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ride.track", "{}\t2\t0\n"),
        ("000/Trajectory/ride.plt", "title\n" * 6 + "2,{},0,0,0,2021-03-20,00:22:00\n"),
        (
            "ride.gpx",
            '<gpx><trkseg><trkpt lon="{}" lat="2"><time>0</time></trkpt></trkseg></gpx>',
        ),
    ],
    ids=["track", "GeoLife", "GPX"],
)
def test_files_of_one_name_in_different_folders_stay_apart(saved, tmp_path, name, text):
    for lon in (1, 2):
        saved(text.format(lon), f"{lon}/{name}")
    trips = read_trips(tmp_path).trips
    assert (trips.lon.tolist(), len(set(trips.trip_ids))) == ([1, 2], 2)


@pytest.mark.parametrize(
    "other", [{"lon": 1.02}, {"start": 7, "lon": 1.02}, {"start": 600}, {"start": 86_400}]
)
@pytest.mark.parametrize("column", ["trip_id", "id"])
def test_files_that_each_number_their_trips_stay_apart(saved, tmp_path, column, other):
    saved(table(column, drive("0") + drive("1", start=200_000)), "a.csv")
    saved(table(column, drive("0", **other)), "b.csv")
    loaded = read_trips(tmp_path)
    assert loaded.trips.trip_ids.tolist() == ["0", "0#2", "1"]
    assert loaded.trips.lengths.tolist() == [6, 6, 6]
    assert "kept apart" in loaded.notes[0]


@pytest.mark.parametrize("cut", ["in time", "at random", "a file a moment", "a copy"])
@pytest.mark.parametrize("column", ["trip_id", "id"])
def test_trips_that_run_through_several_files_stay_whole(saved, tmp_path, column, cut):
    one, other = drive("0", n=12), drive("1", lon=2, n=12)
    shuffled = random.Random(0).sample(one + other, 24)
    parts = {
        "in time": [one[:5] + other[:5], one[5:] + other[5:]],
        "at random": [shuffled[i::3] for i in range(3)],
        "a file a moment": zip(one, other, strict=True),
        "a copy": [one + other] * 2,
    }
    for i, rows in enumerate(parts[cut]):
        saved(table(column, rows), f"{i}.csv")
    assert read_trips(tmp_path).trips.lengths.tolist() == [12, 12]


@pytest.mark.parametrize("restart", ["file", "user", "trip"])
def test_a_row_counter_named_id_marks_no_trips(saved, tmp_path, restart):
    if restart == "file":
        for day in range(3):
            saved(table("id", drive("{i}", start=86_400 * day)), f"{day}.csv")
    elif restart == "user":
        saved(table("id,user", [row for user in "abc" for row in drive("{i}," + user)]))
    else:
        days = [drive("{i}", start=86_400 * day, lon=1 + day) for day in range(3)]
        saved(table("id", [row for rows in days for row in rows]))
    loaded = read_trips(tmp_path)
    assert loaded.trips.lengths.tolist() == [6, 6, 6]
    assert "id column" not in loaded.understood


def test_vehicles_that_report_in_turn_are_no_row_counter(saved):
    vehicles = [drive(str(i), start=i, lon=1 + i) for i in range(10)]
    rows = [row for turn in zip(*vehicles, strict=True) for row in turn]
    assert read_trips(saved(table("id", rows))).trips.lengths.tolist() == [6] * 10


@pytest.mark.parametrize("column", ["OBJECTID", "track", "order"])
def test_a_row_number_or_a_heading_is_no_id(saved, column):
    trips = read_trips(saved(table(column, drive("{i}")))).trips
    assert (trips.lengths.tolist(), trips.user_ids) == ([6], None)
