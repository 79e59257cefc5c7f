"""Each form that trips come in, on a small file with a known answer."""

import gzip
import io
import json
import tarfile
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest

from trajdata import DataError, gcj02_to_wgs84, read_trips, wgs84_to_gcj02
from trajdata.reading.trips import rows

# 2021-03-20 00:22:00 UTC
T = 1_616_199_720
PORTO = """\
"TRIP_ID","CALL_TYPE","TAXI_ID","TIMESTAMP","POLYLINE"
"1372636853620000380","C","007","100000000","[[-8.61,41.14],[-8.62,41.15],[-8.63,41.16]]"
"1372636853620000381","C","7","200000000","[]"
"1372636853620000382","C","7","300000000","[[-8.5,41.1]]"
"""


def test_porto(saved):
    loaded = read_trips(saved(PORTO))
    trips = loaded.trips
    assert trips.trip_ids.tolist() == ["1372636853620000380", "1372636853620000382"]
    assert trips.user_ids.tolist() == ["007", "7"]
    assert trips.lon.tolist() == [-8.61, -8.62, -8.63, -8.5]
    assert trips.lat.tolist() == [41.14, 41.15, 41.16, 41.1]
    assert trips.time.tolist() == [1e8, 1e8 + 15, 1e8 + 30, 3e8]
    assert loaded.dropped == {"trips with no points": 1}
    assert "15 s apart" in loaded.notes[0]
    assert read_trips(saved(PORTO), interval_s=15).notes == []


def test_a_bad_point_in_a_polyline_leaves_the_others_their_times(saved):
    loaded = read_trips(saved(PORTO.replace("41.15", "400")))
    assert loaded.trips.time.tolist() == [1e8, 1e8 + 30, 3e8]
    assert any("out of range" in reason and "row 2" in reason for reason in loaded.dropped)


def test_a_file_that_is_cut_off_loses_its_last_row(saved):
    loaded = read_trips(saved(PORTO + '"9","C","7","400000000","[[-8.5,41.1],[-8.'))
    assert len(loaded.trips) == 2
    assert any("unreadable" in reason and "row 5" in reason for reason in loaded.dropped)


def test_trip_ids_that_a_spreadsheet_rounded_stay_apart(saved):
    text = "TRIP_ID,TIMESTAMP,POLYLINE\n" + f'1.37E+18,{T},"[[1,2],[3,4]]"\n' * 3
    loaded = read_trips(saved(text))
    assert loaded.trips.trip_ids.tolist() == ["1.37E+18", "1.37E+18#2", "1.37E+18#3"]
    assert "repeat an id" in loaded.notes[-1]


def test_chunks_change_nothing(saved, monkeypatch):
    monkeypatch.setattr(rows, "_CHUNK_BYTES", 10)
    trips = read_trips(saved(PORTO)).trips
    assert (trips.lon.tolist(), trips.lengths.tolist()) == ([-8.61, -8.62, -8.63, -8.5], [3, 1])


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, text):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("TRAIN.CSV.GZ", gzip.compress(PORTO.encode())),
        ("train.zip", zipped({"data/train.csv": PORTO, "__MACOSX/._train.csv": b"\xff"})),
        ("uci.zip", zipped({"train.csv.zip": zipped({"train.csv": PORTO}), "readme.txt": "Hi"})),
        ("train.tar.gz", tarred("train", PORTO)),
        ("o'clock [1]/a=b/train*.csv", PORTO),
    ],
    ids=["gzip", "zip", "nested", "tar", "odd path"],
)
def test_archives_and_odd_paths(saved, name, content):
    assert read_trips(saved(content, name)).trips.lengths.tolist() == [3, 1]


def test_a_folder_or_pattern_of_files_whose_columns_differ_in_order(saved, tmp_path):
    saved(f"trip,time,lon,lat\na,{T},1,2\n", "1.csv")
    saved(f"lat;lon;time;trip\n4;3;{T + 5};a\n400;3;{T};a\n", "2.csv")
    saved("", "3.csv")
    saved("About these files", "README.txt")
    for source, passed_over in ((tmp_path, 2), (tmp_path / "*.csv", 1)):
        loaded = read_trips(source)
        assert (loaded.trips.lon.tolist(), loaded.trips.lat.tolist()) == ([1, 3], [2, 4])
        assert loaded.dropped == {
            f"files that hold no trips (first: {tmp_path / '3.csv'})": passed_over,
            f"rows with a position out of range (first: {tmp_path / '2.csv'}, row 3)": 1,
        }


def test_a_folder_of_mixed_forms_is_refused(saved, tmp_path):
    saved(PORTO, "a.csv")
    saved(f"time,lon,lat\n{T},1,2\n", "b.csv")
    with pytest.raises(DataError, match="mixes forms"):
        read_trips(tmp_path)


@pytest.mark.parametrize("comma", [",", ", "])
def test_beijing(saved, comma):
    text = f"07,{T},116.3,39.9;07,{T + 9},116.4,39.8;\n8,{T},116.1,39.7;8,{T + 1},x,39.6\n"
    trips = read_trips(saved(text.replace(",", comma), "beijing.txt")).trips
    assert trips.user_ids.tolist() == ["07", "8"]
    assert trips.lon.tolist() == [116.3, 116.4, 116.1]
    assert trips.time.tolist() == [T, T + 9, T]


def test_didi_is_converted_thinned_and_cut(saved):
    seconds = np.array([0, 3, 6, 9, 12, 2000])
    lon, lat = 108.95 + seconds * 1e-5, np.full(6, 34.25)
    shifted = zip(seconds, *wgs84_to_gcj02(lon, lat), strict=True)
    path = saved("".join(f"d1,o1,{T + s},{x},{y}\n" for s, x, y in shifted), "gps_20161001")
    loaded = read_trips(path)
    assert loaded.trips.time.tolist() == [T, T + 6, T + 12, T + 2000]
    assert loaded.trips.trip_ids.tolist() == ["o1", "o1#2"]
    assert loaded.trips.lon == pytest.approx(lon[[0, 2, 4, 5]], abs=1e-7)
    assert loaded.dropped == {"points thinned to one in 5 s": 2}
    as_stored = read_trips(path, datum="wgs84", thin_s=0, gap_s=0).trips
    assert as_stored.lengths.tolist() == [6]
    assert as_stored.lon[0] > lon[0] + 0.004


def test_gcj02_against_a_published_pair_and_back():
    # The example of the coordtransform library.
    lon, lat = wgs84_to_gcj02(np.array([116.404, -8.6]), np.array([39.915, 41.1]))
    assert lon == pytest.approx([116.41024449916938, -8.6], abs=1e-9)
    assert lat == pytest.approx([39.91640428150164, 41.1], abs=1e-9)
    places = np.random.default_rng(0).uniform([[80], [20]], [[130], [50]], (2, 1000))
    assert np.abs(gcj02_to_wgs84(*wgs84_to_gcj02(*places)) - places).max() < 1e-8


@pytest.mark.parametrize(
    "respell", [str, lambda text: text.replace(",", ";").replace(".", ",").replace("-", "/")]
)
def test_t_drive(saved, tmp_path, respell):
    fixes = ["08:22:00,116.5,39.9", "08:22:00,116.5,39.9", "08:27:00,0,0", "08:32:00,116.6,39.8"]
    for taxi in ("1", "10"):
        saved(respell("".join(f"{taxi},2021-03-20 {fix}\r\n" for fix in fixes)), f"{taxi}.txt")
    loaded = read_trips(tmp_path)
    assert loaded.trips.user_ids.tolist() == ["1", "10"]
    assert loaded.trips.time.tolist() == [T, T + 600] * 2
    assert list(loaded.dropped.values()) == [2, 2]
    assert "Asia/Shanghai" in loaded.notes[0]
    assert read_trips(tmp_path, timezone="UTC").notes == []


@pytest.mark.parametrize("chunk_files", [1, 200])
def test_geolife(saved, tmp_path, monkeypatch, chunk_files):
    monkeypatch.setattr(rows, "_CHUNK_FILES", chunk_files)
    header = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track\n0\n"
    fixes = [(39.9, "00:22:00"), (39.9, "00:22:00"), (400.1, "00:22:05"), (39.8, "02:22:00")]
    body = "".join(f"{lat},116.3,0,492,44275.01,2021-03-20,{clock}\n" for lat, clock in fixes)
    for user in ("000", "010"):
        saved(header + body, f"Data/{user}/Trajectory/20210320.plt")
    saved("Start Time\tEnd Time\tTransportation Mode\n", "Data/010/labels.txt")
    loaded = read_trips(tmp_path)
    assert loaded.trips.user_ids.tolist() == ["000", "010"]
    assert loaded.trips.trip_ids.tolist() == ["000/20210320", "010/20210320"]
    assert loaded.trips.lat.tolist() == [39.9, 39.8] * 2
    assert loaded.trips.time.tolist() == [T, T + 7200] * 2
    assert any("20210320.plt, row 9" in reason for reason in loaded.dropped)


def test_gpx_has_a_trip_for_each_segment(saved):
    def segment(*lons):
        points = (
            f'<trkpt lat="2" lon="{x}"><ele>9</ele><time>2021-03-20T01:22:0{x}+01:00</time></trkpt>'
            for x in lons
        )
        return f"<trkseg>{''.join(points)}</trkseg>"

    text = f"""<gpx xmlns="http://www.topografix.com/GPX/1/1">
        <metadata><time>2000-01-01T00:00:00Z</time></metadata><wpt lat="5" lon="5"/>
        <trk>{segment(1, 2)}{segment(3)}</trk><trk>{segment(4)}</trk></gpx>"""
    trips = read_trips(saved(text, "ride.gpx")).trips
    assert trips.trip_ids.tolist() == ["ride/1", "ride/2", "ride/3"]
    assert trips.lon.tolist() == (trips.time - T).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "line",
    [
        "[[1, 2], [3, 4]]",
        "[(1, 2), (3, 4)]",
        "LINESTRING (1 2, 3 4)",
        "SRID=4326;MULTILINESTRING (( 1  2 ,\t3 4\t) ) ",
        "LineString Z(1 2 9,3 4 9)",
        '{""type"": ""LineString"", ""coordinates"": [[1, 2], [3, 4]]}',
    ],
)
def test_spellings_of_a_line(saved, line):
    trips = read_trips(saved(f'start,geometry\n{T},"{line}"\n'), interval_s=2).trips
    assert [trips.lon.tolist(), trips.lat.tolist()] == [[1, 3], [2, 4]]
    assert trips.time.tolist() == [T, T + 2]


def test_a_trip_a_row_with_a_list_of_times(saved):
    stamps = ["2021-03-20T00:22:00Z", "2021-03-20T00:22:07Z"]
    lines = [
        {"id": name, "coordinates": [[1, 2], [3, 4]], "times": stamps[:n]}
        for name, n in (("a", 2), ("b", 1), ("c", 2))
    ]
    loaded = read_trips(saved("\n".join(map(json.dumps, lines)), "trips.jsonl"))
    assert loaded.trips.trip_ids.tolist() == ["a", "c"]
    assert loaded.trips.time.tolist() == [T, T + 7] * 2
    assert "differ in number" in next(iter(loaded.dropped))


def test_a_start_needs_an_interval(saved):
    with pytest.raises(DataError, match="--interval-s"):
        read_trips(saved(f'start,points\n{T},"[[1,2],[3,4]]"\n'))
    trips = read_trips(saved(f'start,interval,points\n{T},4,"[[1,2],[3,4]]"\n')).trips
    assert trips.time.tolist() == [T, T + 4]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_data_frame_and_parquet_with_typed_columns(tmp_path, zone):
    time = pd.to_datetime([T, T + 1], unit="s", utc=True).tz_convert(zone)
    frame = pd.DataFrame({"mmsi": [2**62 + 1] * 2, "t": time, "lng": [1.1, 2.2], "lat": [3, 4]})
    duckdb.from_df(frame).write_parquet(str(tmp_path / "ships.parquet"))
    for source in (frame, tmp_path / "ships.parquet"):
        trips = read_trips(source).trips
        assert trips.user_ids.tolist() == [str(2**62 + 1)]
        assert (trips.time.tolist(), trips.lon.tolist()) == ([T, T + 1], [1.1, 2.2])


def test_columns_by_name_and_by_number(saved):
    body = f"x,{T},2,1\nx,{T + 1},4,3\n"
    named = {"user_column": 'W"ho', "time_column": "When", "lat_column": "a", "lon_column": "b"}
    numbered = dict(zip(named, "1234", strict=True))
    for text, columns in (('"W""ho",when,A,B\n' + body, named), (body, numbered)):
        trips = read_trips(saved(text), **columns).trips
        assert (trips.lon.tolist(), trips.user_ids.tolist()) == ([1, 3], ["x"])


@pytest.mark.parametrize("form", ["trip rows", "point rows", "no trip column"])
def test_max_trips_is_a_seeded_sample_of_whole_trips(saved, form):
    if form == "trip rows":
        lines = [f'{T},"[[{i},1],[{i},2]]"' for i in range(50)]
        header = "TIMESTAMP,POLYLINE"
    else:
        lines = [f"{i},{T + i * 9000 + j},{i},{j}" for i in range(50) for j in (1, 2)]
        header = "trip,time,lon,lat" if form == "point rows" else "other,time,lon,lat"
    path = saved("\n".join([header, *lines]))
    first, again, other = (read_trips(path, max_trips=10, sample_seed=s) for s in (0, 0, 1))
    assert first.trips.lat.tolist() == [1, 2] * 10
    assert first.trips.lon.tolist() == again.trips.lon.tolist() != other.trips.lon.tolist()
    assert first.dropped == {"trips outside the sample": 40}
    assert len(read_trips(path, max_trips=99).trips) == 50
