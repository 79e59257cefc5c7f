"""``inspect``, ``match`` and ``data``, as a user calls them."""

import csv
import json
import subprocess
import sys
import threading
from dataclasses import fields
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner

import trajdata
from trajmu.cli import main

# Two streets of 1.1 km that run north, 7 km apart. Each is stored once.
ROADS = """edge_id,oneway,geometry
007,no,"LINESTRING (10 50, 10 50.01)"
=far,no,"LINESTRING (10.1 50, 10.1 50.01)"
"""
TRIPS = """trip,driver,time,lon,lat
01,Zoë,2021-03-20 00:22:00,10.0001,50.008
01,Zoë,2021-03-20 00:22:10,10.0001,50.007
01,Zoë,2021-03-20 00:22:20,10.05,50.006
01,Zoë,2021-03-20 00:22:30,10.0001,50.005
01,Zoë,2021-03-20 00:22:40,10.0001,400
02,Bo,2021-03-20 00:23:00,10.1001,50.001
02,Bo,2021-03-20 00:23:10,10.1001,50.002
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("roads.csv").write_text(ROADS, encoding="utf-8")
    Path("trips.csv").write_text(TRIPS, encoding="utf-8")


def run(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def rows_of(path):
    with Path(path).open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_inspect_as_json():
    found = json.loads(run("inspect trips.csv --roads roads.csv --json").stdout)
    assert [found[key] for key in ("trips", "users", "points", "interval_s")] == [2, 2, 6, 10]
    assert found["bounds"] == [10.0001, 50.001, 10.1001, 50.008]
    assert (found["start"], found["end"]) == ("2021-03-20T00:22:00Z", "2021-03-20T00:23:10Z")
    assert found["dropped"] == {"rows with a position out of range (first: trips.csv, row 6)": 1}
    assert (found["roads"]["edges"], found["roads"]["components"]) == (4, 2)
    assert found["roads"]["median_distance_m"] == pytest.approx(7.17, abs=0.02)
    assert "too few" in found["tasks"]["matching"]


def test_inspect_in_words_says_what_it_understood_and_what_is_lacking():
    text = " ".join(run("inspect trips.csv").stdout.split())
    for part in ("user column driver", "read as UTC", "row 6", "matching needs --roads"):
        assert part in text


def test_reading_options_reach_the_reader():
    options = "--timezone Asia/Tokyo --user-column none --max-trips 1 --month-first --swap-axes"
    Path("trips.csv").write_text("user,time,lon,lat\nBo,03/10/2021 09:00,39.9,116.3\n")
    found = json.loads(run(f"inspect trips.csv --json {options}").stdout)
    assert (found["start"], found["users"], found["bounds"][0]) == (
        "2021-03-10T00:00:00Z",
        0,
        116.3,
    )


@pytest.mark.parametrize("command", ["inspect", "match", "evaluate"])
def test_every_reading_option_is_offered(command):
    offered = {option.name for option in main.commands[command].params}
    assert offered >= {field.name for field in fields(trajdata.ReadOptions)}


def test_inspect_draws_a_map_and_neither_it_nor_match_imports_torch():
    code = """import sys; from trajmu.cli import main
main("inspect trips.csv --roads roads.csv --plot".split(), standalone_mode=False)
main("match trips.csv --roads roads.csv --out out.csv".split(), standalone_mode=False)
sys.exit("torch" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")


def test_match_writes_a_row_per_point():
    result = run("match trips.csv --roads roads.csv --out new/out.csv")
    assert "5 matched, 1 off_road" in result.stdout
    assert "row 6" in result.stderr
    rows = rows_of("new/out.csv")
    assert [row["trip_id"] for row in rows] == ["01"] * 4 + ["02"] * 2
    assert [row["edge_id"] for row in rows] == ["007", "007", "", "007", "'=far", "'=far"]
    first, stray = rows[0], rows[2]
    assert (first["user_id"], first["time"]) == ("Zoë", "2021-03-20T00:22:00Z")
    assert (first["direction"], float(first["fraction"])) == ("backward", pytest.approx(0.2, 1e-3))
    assert (float(first["lon"]), float(first["gps_lon"])) == (pytest.approx(10), 10.0001)
    assert (stray["status"], stray["fraction"], stray["lon"]) == ("off_road", "", "10.05")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect nowhere.csv", "does not exist"),
        ("inspect roads.csv", "no column for time"),
        ("inspect trips.csv --plot map.doc", "must end in"),
        ("inspect trips.csv --roads roads.csv --swap-axes", "--swap-axes"),
        ("match trips.csv --roads roads.csv --out out.csv --swap-axes", "--swap-axes"),
        ("match trips.csv --roads roads.csv --out trips.csv", "is an input"),
        ("match . --roads roads.csv --out trips.csv", "is an input"),
        ("match t*.csv --roads roads.csv --out trips.csv", "is an input"),
        ("match t*.csv --roads roads.csv --out tracks.csv", "part of the input"),
        ("match trips.csv --roads . --out new/out.csv", "part of the input"),
        ("match trips.csv --roads roads.csv --out out.xlsx", "must end in"),
        ("data generate --out . --trips 5 --size-m 1000", "already holds"),
    ],
)
def test_a_mistake_is_a_line_and_changes_no_file(line, message):
    result = run(line)
    assert result.exit_code == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["roads.csv", "trips.csv"]
    assert Path("trips.csv").read_text(encoding="utf-8") == TRIPS


def test_match_spares_an_input_behind_a_link_and_writes_beside_a_pattern():
    Path("logs").mkdir()
    Path("logs/link.csv").symlink_to("../trips.csv")
    assert "is an input" in run("match logs --roads roads.csv --out trips.csv").stderr
    assert run("match t*.csv --roads roads.csv --out to/trips.csv").exit_code == 0


def test_a_generated_city_says_so_and_matches_its_own_truth():
    assert "Generated data" in run("data generate --out city --trips 40 --size-m 2000").stdout
    assert run("match city/trips.csv --roads city/roads.csv --out out.csv").exit_code == 0
    pairs = list(zip(rows_of("city/trips.csv"), rows_of("out.csv"), strict=True))
    assert sum(true["edge_id"] == found["edge_id"] for true, found in pairs) > 0.8 * len(pairs)
    found = json.loads(run("inspect city --roads city --json").stdout)
    assert (found["trips"], found["tasks"]["matching"]) == (40, "ready")


def test_download_prints_the_path(monkeypatch):
    class Overpass(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                b'<osm><way id="1"><nd ref="1" lon="1" lat="1"/><nd ref="2" lon="1" lat="2"/>'
                b'<tag k="highway" v="primary"/></way></osm>'
            )

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Overpass) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        command = f"data download roads --out cache --url http://127.0.0.1:{server.server_port}"
        assert "expected WEST,SOUTH,EAST,NORTH" in run(f"{command} --box 1,2").stderr
        result = run(f"{command} --box -8.7,41.1,-8.5,41.2")
    assert len(trajdata.read_roads(result.stdout.strip())) == 2
    assert "OpenStreetMap contributors" in result.stderr
