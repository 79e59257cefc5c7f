"""Public files as their makers saved them. Skipped unless TRAJMU_TEST_DATA names their folder."""

import os
from pathlib import Path

import numpy as np
import pytest

from trajdata import load_roads, read_roads, read_trips

DATA = Path(os.environ.get("TRAJMU_TEST_DATA", ""))
pytestmark = pytest.mark.skipif(not DATA.name, reason="TRAJMU_TEST_DATA is not set")


@pytest.mark.parametrize(
    ("name", "n_trips", "n_users", "n_points"),
    [
        ("porto/train.csv", 6_985, 438, 339_563),
        ("porto/third-party-routes/trips.csv", 1_000, 337, 37_152),
        ("kubicka", 20, 0, 33_100),
        ("formats/porto-saved-by-excel.csv", 60, 34, 2_042),
        ("formats/gh_issue-13.gpx", 1, 0, 29),
        ("formats/liverpool_bus_route14.csv", 16, 8, 1_533),
        ("formats/movebank_O_ASSEN-gps-2019.csv.gz", 37, 2, 5_263),
    ],
)
def test_trips(name, n_trips, n_users, n_points):
    trips = read_trips(DATA / name).trips
    users = set() if trips.user_ids is None else set(trips.user_ids)
    assert (len(trips), len(users), trips.n_points) == (n_trips, n_users, n_points)


@pytest.mark.parametrize(
    ("name", "n_edges"),
    [
        ("porto/roads", 11_491),
        ("porto/third-party-routes/edges.csv", 10_537),
        ("kubicka/00000004.arcs", 15_499),
        ("formats/porto-libcity-roads.csv", 11_095),
        # These three depend on our rules for drivable ways and junctions.
        ("porto/porto_roads.osm.gz", 25_814),
        ("formats/Helsinki.osm.pbf", 571),
        ("formats/gh_issue-13.osm.gz", 96),
    ],
)
def test_roads(name, n_edges):
    assert len(read_roads(DATA / name)) == n_edges


def test_both_piedmont_files_give_one_network():
    def edges(roads):
        lines = np.split(np.stack([roads.lon, roads.lat], axis=1).round(7), roads.offsets[1:-1])
        links = zip(roads.source, roads.target, roads.road_class, strict=True)
        return sorted(zip(links, (line.tobytes() for line in lines), strict=True))

    package, graph = (load_roads(DATA / f"formats/osmnx_piedmont.{s}") for s in ("gpkg", "graphml"))
    exact, rough = edges(package.roads), edges(graph.roads)
    assert len(exact) == 945
    assert [link for link, _ in exact] == [link for link, _ in rough]
    # The GraphML file has no node coordinates, and no geometry on any edge of 17 nodes.
    assert "42 edges are only roughly placed" in graph.notes[0]
    assert len(set(rough) - set(exact)) == 42
