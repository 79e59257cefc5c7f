import csv
import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import trajdata
import trajmu
from trajdata import ragged
from trajmodels import Matching, ModelFolder

each_task = pytest.mark.parametrize(
    "task", ["similarity", "simplification", "matching", "recovery"]
)


@pytest.fixture(scope="module")
def awkward(trips):
    """Two whole trips, one with an excursion, a single point, and a trip in another country."""
    some = trips.take(np.arange(5))
    trip, place = ragged.owners(some.offsets), ragged.positions(some.offsets)
    lon = some.lon + 0.02 * ((trip == 2) & (place == 4)) + 3 * (trip == 4)
    ids = np.array(["=1+1", "007", "excursion", "point", "abroad"], dtype=object)
    return replace(some, lon=lon, trip_ids=ids).keep_points((trip != 3) | (place == 0))


def statuses(output):
    trips = output.trips
    parts = np.split(output.per_point["status"], trips.offsets[1:-1])
    return dict(zip(trips.trip_ids, (part.tolist() for part in parts), strict=True))


@each_task
def test_a_folder_of_format_1_gives_what_it_always_gave(task, trips):
    Path(task, "fingerprints.safetensors").unlink()
    options = {"every_s": 10} if task == "recovery" else {}
    output = trajmu.apply(task, trips.take(np.arange(2)), **options).output
    expected = json.loads(Path("expected.json").read_text())[task]
    found = output.per_trip["v0"] if output.per_trip else output.trips.lon
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 if output.per_trip else 5e-6)


@each_task
def test_every_trip_is_written_under_its_id(task, awkward):
    output = trajmu.apply(task, awkward, "out.csv").output
    with Path("out.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    assert list({row["trip_id"]: 0 for row in rows}) == ["'=1+1", *awkward.trip_ids[1:]]
    assert all(row["status"] and row["user_id"] for row in rows)
    assert not any(cell.startswith("=") for row in rows for cell in row.values())

    output.write("out.parquet")
    assert Path("out.parquet").read_bytes().startswith(b"PAR1")
    output.write("out.geojson")
    features = json.loads(Path("out.geojson").read_text())["features"]
    assert [each["properties"]["trip_id"] for each in features] == list(awkward.trip_ids)
    assert features[0]["geometry"]["type"] == "LineString"
    start = features[0]["geometry"]["coordinates"][0]
    assert start == pytest.approx([awkward.lon[0], awkward.lat[0]], abs=0.004)


def test_neighbours_are_those_of_the_vectors(awkward):
    columns = trajmu.apply("similarity", awkward, neighbours=9).output.per_trip
    assert list(columns["status"]) == [*["embedded"] * 3, "too_short", "outside_area"]
    vectors = np.column_stack([columns[f"v{i}"] for i in range(8)])[:3].astype(float)
    scores = vectors @ vectors.T - 1e9 * np.eye(3)
    assert list(columns["neighbour_1"]) == [*awkward.trip_ids[scores.argmax(1)], None, None]
    assert "neighbour_3" not in columns


def test_simplifying_keeps_the_ends_and_the_rate(awkward):
    simple = trajmu.apply("simplification", awkward, rate=0.5).output.trips
    assert simple.n_points == round(awkward.n_points / 2)
    assert np.array_equal(*(each.time[ragged.ends(each.offsets)] for each in (simple, awkward)))


def test_a_trip_far_outside_the_grid_is_not_called_simplified(awkward):
    found = statuses(trajmu.apply("simplification", awkward).output)
    assert [each[0] for each in found.values()] == [
        *["simplified"] * 3,
        "too_short",
        "outside_area",
    ]


def test_a_matched_route_is_connected_and_breaks_where_the_trip_leaves_the_roads(awkward):
    output = trajmu.apply("matching", awkward).output
    found = statuses(output)
    assert found["excursion"][3:6] == ["matched", "off_road", "resumed"]
    assert (found["point"], set(found["abroad"])) == (["matched"], {"off_road"})
    assert [len(lines) for lines in output.lines] == [1, 1, 2, 1, 0]

    roads, first = ModelFolder.open("matching").load(Matching)[1].network, slice(awkward.offsets[1])
    route = []
    for driven, edge_id in zip(
        *(output.per_point[c][first] for c in ("route", "edge_id")), strict=True
    ):
        route += json.loads(driven or "[]")
        assert driven is None or route[-1] == edge_id
    edges = [list(roads.edge_ids).index(name) for name in route]
    assert all(roads.target[a] == roads.source[b] for a, b in pairwise(edges))


def test_recovery_fills_gaps_at_the_training_interval_but_not_off_the_roads(awkward):
    sparse = awkward.keep_points(ragged.positions(awkward.offsets) % 4 == 0)
    output = trajmu.apply("recovery", sparse).output
    found = statuses(output)
    assert found["007"][:5] == ["observed", *["recovered"] * 3, "observed"]
    assert found["excursion"][:4] == ["observed", "off_road", "resumed", "recovered"]
    assert set(np.diff(output.trips.take(np.array([1])).time)) == {15}
    given = np.isin(output.per_point["status"], ["observed", "resumed", "off_road"])
    assert np.array_equal(output.trips.time[given], sparse.time)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("matching trips.csv.gz --out expected.json", "must end in one of .csv"),
        ("matching trips.csv.gz --out trips.csv.gz --overwrite", "is an input"),
        ("matching trips.csv.gz --out taken.csv", "--overwrite"),
        ("matching trips.csv.gz --out matching/out.csv", "would change the model"),
        ("matching trips.csv.gz --out out.csv --rate 0.5", "--rate means nothing to a matching"),
        ("simplification trips.csv.gz --out out.csv --rate 2", "--rate can't be 2"),
        ("recovery trips.csv.gz --out out.csv --every-s 1e-6", "raise --every-s"),
        ("matching far.csv --out out.csv", "the roads lie elsewhere"),
        ("nothing trips.csv.gz --out out.csv", "not a model folder"),
    ],
)
def test_a_mistake_changes_nothing(line, message, run, files, trips):
    Path("taken.csv").write_text("mine")
    trajdata.write_trips(replace(trips, lon=trips.lon + 3), "far.csv")
    before, result = files(), run(f"apply {line}")
    assert (result.exit_code, files()) == (1, before)
    assert message in result.stderr
