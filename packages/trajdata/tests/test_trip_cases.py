"""Files as people really save them give the clean file's result, or a message with the cause."""

import gzip
import io
import os
import subprocess
import sys
import unicodedata
import zipfile

import pytest
from pyproj import Transformer

from trajdata import DataError, forget_users, read_trips, split_trips
from trajdata.reading import limits

# 2021-03-20 00:22:00 UTC
T = 1_616_199_720
HEADER = "trip_id,user_id,time,lon,lat\n"
ROWS = [
    "007,José,2021-03-20 00:22:00,-8.61,41.14\n",
    "007,José,2021-03-20 00:22:15,-8.62,41.15\n",
    "7,1234567890123456789,2021-03-20 00:23:00,-8.63,41.16\n",
    "7,1234567890123456789,2021-03-20 00:23:15,-8.64,41.17\n",
]
CLEAN = HEADER + "".join(ROWS)
EXPECTED = {
    "7": ("1234567890123456789", [(T + 60, -8.63, 41.16), (T + 75, -8.64, 41.17)]),
    "007": ("José", [(T, -8.61, 41.14), (T + 15, -8.62, 41.15)]),
}


def contents(trips):
    points = list(zip(trips.time, trips.lon, trips.lat, strict=True))
    spans = zip(trips.trip_ids, trips.user_ids, trips.offsets, trips.offsets[1:], strict=False)
    return {trip: (user, points[start:stop]) for trip, user, start, stop in spans}


VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "title": "Fleet export, March\n\n" + CLEAN,
    "title from a spreadsheet": "Fleet export,,,,\n,,,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "empty rows": HEADER + "\n,,,,\n  \n".join(ROWS) + "\n\n",
    "capitals and words": "Trip ID,DRIVER,Timestamp,Longitude (deg),LAT \n" + "".join(ROWS),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "quotes": "".join('"' + row.replace(",", '","') + '"\n' for row in CLEAN.splitlines()),
    "last column empty": CLEAN.replace("\n", ",\n"),
    "line break in a cell": HEADER[:-1] + ",note\n" + "".join(r[:-1] + ',"a\nb"\n' for r in ROWS),
    "number spellings": CLEAN.replace("-8.61", "−8.61").replace("41.14", "4.114E+01"),
    "accent as macOS spells it": CLEAN.replace("José", unicodedata.normalize("NFD", "José"), 1),
    "out of order": HEADER + "".join(ROWS[i] for i in (3, 1, 2, 0)),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_give_the_clean_result(saved, variant):
    loaded = read_trips(saved(VARIANTS[variant]))
    assert list(contents(loaded.trips).items()) == list(EXPECTED.items())
    assert loaded.dropped == {}


def times_of(saved, *stamps, **options):
    text = "time;lon;lat\n" + "".join(f"{stamp};1;2\n" for stamp in stamps)
    return read_trips(saved(text), **options).trips.time.tolist()


@pytest.mark.parametrize(
    "stamp",
    [
        T,
        T * 1000,
        T * 10**9,
        "1616199720,0",
        "20210320002200",
        "20210320T002200Z",
        "2021-03-20T00:22:00Z",
        "2021-03-20T00:22Z",
        "2021-03-20 08:22:00+08:00",
        "2021-03-19 19:22:00 -0500",
        "2021-03-20 00:22:00.000 UTC",
        "2021/3/20 0:22",
        "20/03/2021 00:22",
        "20/03/21 00:22",
        "20.03.2021, 00:22:00",
        "3/20/2021 12:22:00 AM",
        "20 Mar 2021 00:22",
        "March 20, 2021 12:22 am",
    ],
)
def test_spellings_of_one_instant(saved, stamp):
    assert times_of(saved, stamp) == [T]


def test_fractions_of_a_second_and_afternoons(saved):
    stamps = ["20/03/2021 00:22:00,25", "2021-03-20T00:22:00.5Z", "20/03/2021 1:22:00 PM"]
    assert times_of(saved, *stamps) == [T + 0.25, T + 0.5, T + 13 * 3600]


def test_date_and_time_in_two_columns(saved):
    assert read_trips(saved("Date,Time,lon,lat\n20/03/2021,00:22,1,2\n")).trips.time == [T]


def dated(saved, date, *clocks, **options):
    text = "date;time;lon;lat\n" + "".join(f"{date};{clock};1;2\n" for clock in clocks)
    return (read_trips(saved(text), **options).trips.time - (T - 22 * 60)).tolist()


def test_a_date_beside_a_clock_with_no_colon(saved):
    assert dated(saved, "2021-03-20", "083015", "083015,5") == [30_615, 30_615.5]
    assert dated(saved, "20210320", "15", "83015", "100000") == [15, 30_615, 36_000]
    assert dated(saved, "20/03/2021", "30615", time_unit="s") == [30_615]
    assert dated(saved, "20/03/2021", "0.25", time_unit="excel") == [21_600]
    assert dated(saved, "Saturday", T) == [22 * 60]
    assert dated(saved, "Saturday", "0", date_column="none") == [22 * 60 - T]


@pytest.mark.parametrize("clock", ["0830", "30615", "0.25", "108099", "30615000"])
def test_a_clock_that_could_be_several_things(saved, clock):
    with pytest.raises(DataError, match=r"--time-unit.*--date-column none"):
        dated(saved, "2021-03-20", clock)


def test_a_date_of_six_digits_is_not_guessed_at(saved):
    with pytest.raises(DataError, match=r"no readable time.*'200321 083015'"):
        dated(saved, "200321", "083015")


def test_an_order_of_day_and_month_that_the_file_does_not_settle(saved):
    for stamps in (["03/02/2021 00:22"], ["20/03/2021 00:22", "03/20/2021 00:22"]):
        with pytest.raises(DataError, match="--day-first or --month-first"):
            times_of(saved, *stamps)
    assert times_of(saved, "10/03/2021 00:22", day_first=True) == [T - 10 * 86_400]
    assert times_of(saved, "03/10/2021 00:22", day_first=False) == [T - 10 * 86_400]
    assert times_of(saved, "03/10/2021 00:22", "03/20/2021 00:22") == [T - 10 * 86_400, T]
    assert times_of(saved, "10.03.2021 00:22") == [T - 10 * 86_400]


def test_times_that_a_spreadsheet_changed(saved):
    with pytest.raises(DataError, match="--time-unit"):
        times_of(saved, 44275.25)
    assert times_of(saved, 44275.25, time_unit="excel") == [T - 22 * 60 + 6 * 3600]
    with pytest.raises(DataError, match="rounded the times"):
        times_of(saved, *["1.6162E+12"] * 3)


def test_times_with_no_zone(saved):
    assert "read as UTC" in read_trips(saved(CLEAN)).notes[0]
    assert read_trips(saved(CLEAN.replace(",-8", "-03:00,-8"))).notes == []
    stamps = ["2021-03-20 08:22:00", "2021-03-20T00:22:01Z"]
    assert times_of(saved, *stamps, timezone="Asia/Shanghai") == [T, T + 1]
    with pytest.raises(DataError, match="such as Asia/Shanghai"):
        times_of(saved, *stamps, timezone="Asia/Shangai")


def test_the_zone_of_the_machine_changes_nothing(saved):
    code = "import sys, trajdata; print(trajdata.read_trips(sys.argv[1]).trips.time.min())"
    command = [sys.executable, "-c", code, saved(CLEAN)]
    assert float(subprocess.check_output(command, env=os.environ | {"TZ": "Asia/Tokyo"})) == T


def test_the_same_fix_twice_is_dropped_and_another_at_the_same_time_is_not(saved):
    moved = ROWS[0].replace("-8.61", "-8.6")
    loaded = read_trips(saved(CLEAN + moved + ROWS[0]))
    assert [lon for _, lon, _ in contents(loaded.trips)["007"][1]] == [-8.61, -8.6, -8.62]
    assert loaded.dropped == {"rows that repeat an earlier fix": 1}


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("007,José,2021-00-20 00:22:30,-8.6,41.1", "with no readable time"),
        ("007,José,,-8.6,41.1", "with no readable time"),
        ("007,José,2021-03-20 00:22:30,-8.6,400", "with a position out of range"),
        ("007,José,2021-03-20 00:22:30,0,0", "at (0, 0)"),
        ("007,José,2021-03-20 00:22:30,,41.1", "with no readable position"),
        ("007,José,2021-03-20 00:22:30,NaN,41.1", "with no readable position"),
        ("007,José", "with no readable position"),
        ("007,José,2021-03-20 00:22:30,-8,6,41,1", "with more cells than there are columns"),
        (",José,2021-03-20 00:22:30,-8.6,41.1", "with no trip id"),
        ("007,,2021-03-20 00:22:30,-8.6,41.1", "with no user id"),
    ],
)
def test_a_few_bad_rows_are_counted_and_located_and_many_are_an_error(saved, row, fault):
    path = saved(f"Title\n{HEADER}{ROWS[0]}{row}\n{''.join(ROWS[1:])}{row}\n")
    loaded = read_trips(path)
    assert contents(loaded.trips) == EXPECTED
    assert loaded.dropped == {f"rows {fault} (first: {path}, row 4)": 2}
    with pytest.raises(DataError, match=r"most rows are unusable|are out of range"):
        read_trips(saved(CLEAN + f"{row}\n" * 5))


def test_a_zero_among_epoch_times_is_no_time(saved):
    assert times_of(saved, T, 0, T + 1) == [T, T + 1]
    assert times_of(saved, 0, 1) == [0, 1]


def test_with_no_trip_column_trips_are_cut_at_gaps(saved):
    fixes = [("a", 0), ("b", 1), ("a", 1800), ("a", 3601)]
    path = saved("vehicle,t,x,y\n" + "".join(f"{user},{T + s},1,2\n" for user, s in fixes))
    trips = read_trips(path).trips
    assert (trips.trip_ids.tolist(), trips.lengths.tolist()) == (["a", "a#2", "b"], [2, 1, 1])
    assert len(read_trips(path, gap_s=60).trips) == 4


@pytest.mark.parametrize(("ids", "lengths"), [("abab", [2, 2]), ("1234", [4])])
def test_a_column_named_id_groups_rows_only_if_it_repeats(saved, ids, lengths):
    text = "id,t,x,y\n" + "".join(f"{name},{T + i},1,2\n" for i, name in enumerate(ids))
    assert read_trips(saved(text)).trips.lengths.tolist() == lengths


def test_two_users_with_the_same_trip_number_stay_apart(saved):
    trips = read_trips(saved(f"trip,user,t,x,y\n1,a,{T},1,2\n1,b,{T},3,4\n")).trips
    assert (trips.trip_ids.tolist(), trips.user_ids.tolist()) == (["1", "1#2"], ["a", "b"])


def test_rounded_trip_ids_of_point_rows_are_refused_until_set_aside(saved):
    path = saved(f"trip,t,x,y\n1.37E+18,{T},1,2\n1.37E+18,{T + 9000},3,4\n")
    with pytest.raises(DataError, match="--trip-column none"):
        read_trips(path)
    assert len(read_trips(path, trip_column="none").trips) == 2


def test_with_no_user_column_only_the_user_scenario_refuses(saved):
    trips = read_trips(saved("trip,t,x,y\n" + "".join(f"{i},{T},1,2\n" for i in range(7)))).trips
    with pytest.raises(DataError, match="--user-column"):
        forget_users(trips, split_trips(len(trips), seed=0), 0.5, seed=0)


def test_swapped_axes(saved):
    path = saved(f"time,lon,lat\n{T},39.9,116.3\n")
    with pytest.raises(DataError, match="use --swap-axes"):
        read_trips(path)
    assert read_trips(path, swap_axes=True).trips.lon == [116.3]


def test_metres_given_as_degrees(saved):
    x, y = Transformer.from_crs(4326, 32629, always_xy=True).transform(-8.61, 41.14)
    path = saved(f"time,x,y\n{T},{x},{y}\n")
    with pytest.raises(DataError, match=r"metres.*--crs"):
        read_trips(path)
    assert read_trips(path, crs="EPSG:32629").trips.bounds == pytest.approx((-8.61, 41.14) * 2)
    with pytest.raises(DataError, match="unknown CRS"):
        read_trips(path, crs="UTM")


BOMB = '<!DOCTYPE gpx [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>'
REFUSALS = [
    ("empty.csv", "", "is empty"),
    ("header.csv", HEADER, "has no rows"),
    ("other.csv", "name,lat,when\na,1,2\n", "no column for lon, time. It has: 'name', 'lat'"),
    ("latin.csv", CLEAN.encode("latin-1"), "not UTF-8"),
    ("late.csv", (CLEAN + ROWS[2] * 9000).encode() + b"\xe9,a,b,c,d\n", "not UTF-8"),
    ("dates.csv", "time,lon,lat\n2021-03-20,1,2\n", "no readable time.*'2021-03-20'"),
    ("quote.csv", CLEAN.replace("41.14", '"41.14'), "quote is opened and never closed"),
    ("book.xlsx", b"PK\x03\x04", "save it as CSV"),
    ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-20], "can't be unpacked"),
    ("text.zip", CLEAN, "can't be unpacked"),
    ("text.parquet", CLEAN, "text.parquet: "),
    ("entities.gpx", BOMB, "declares XML entities"),
    ("broken.gpx", "<gpx><trk>", "not well-formed"),
    ("waypoints.gpx", '<gpx><wpt lat="1" lon="2"/></gpx>', "has no rows of points"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_refusals_are_one_short_line(saved, name, content, message):
    with pytest.raises(DataError, match=message) as refusal:
        read_trips(saved(content, name))
    assert "\n" not in str(refusal.value)


def test_a_missing_file_column_or_option(saved, tmp_path):
    with pytest.raises(DataError, match=r"nowhere\.csv does not exist"):
        read_trips(tmp_path / "nowhere.csv")
    with pytest.raises(DataError, match="has no column 'pilot'"):
        read_trips(saved(CLEAN), user_column="pilot")
    with pytest.raises(DataError, match="max_trips must be above 0"):
        read_trips(saved(CLEAN), max_trips=0)
    with pytest.raises(TypeError, match="time_zone"):
        read_trips(saved(CLEAN), time_zone="UTC")


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROW_BYTES", 10_000, "longer than the limit of 10,000 bytes"),
        ("MAX_TRIP_POINTS", 1, "has over 1 points"),
        ("MIN_EXPANSION_BYTES", 1, "expands to over 200 times"),
        ("MAX_ARCHIVE_FILES", 0, "holds over 0 files"),
        ("MAX_ARCHIVE_DEPTH", 0, "nests archives"),
    ],
)
def test_limits(saved, monkeypatch, limit, value, message):
    path = saved(gzip.compress((CLEAN + "a" * 200_000 + "\n").encode()), "trips.csv.gz")
    assert len(read_trips(path).trips) == 2
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(DataError, match=message):
        read_trips(path)


def test_an_archive_writes_nothing_outside_its_folder(saved, tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{'../' * 20}{tmp_path}/escaped.csv", CLEAN)
    assert contents(read_trips(saved(buffer.getvalue(), "trips.zip")).trips) == EXPECTED
    assert not (tmp_path / "escaped.csv").exists()
