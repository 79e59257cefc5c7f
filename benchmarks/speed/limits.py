"""The largest inputs that users bring: the whole Porto file, and a large city's roads."""

import math

import numpy as np

import trajdata
from benchmarks.speed.forms import PORTO_HEADER, polyline, porto_line
from benchmarks.speed.harness import command
from benchmarks.speed.reading import against_duckdb

PORTO_TRIPS = 1_700_000
CITY_EDGES = 300_000


def write_porto(path, n_trips):
    """Random walks in Porto's layout, with its mean of 49 points a trip. Returns the points."""
    rng = np.random.default_rng(0)
    lengths = np.rint(rng.gamma(3, 49 / 3, 5_000)).astype(int)
    shapes = [
        polyline(rng.normal([-8.62, 41.16], 0.02) + rng.normal(0, 0.001, (n, 2)).cumsum(axis=0))
        for n in lengths
    ]
    with path.open("w") as out:
        out.write(PORTO_HEADER)
        for n in range(n_trips):
            out.write(porto_line(n, 1_372_636_800 + 18 * n, shapes[n % len(shapes)]))
    return np.resize(lengths, n_trips).sum()


def write_grid(roads_path, trips_path, n_edges):
    """Two-way streets 100 m apart with five vertices an edge, and 2,000 trips along them."""
    side, step = math.ceil(math.sqrt(n_edges / 4)) + 1, 0.0009
    node = np.arange(side * side).reshape(side, side)
    u = np.concatenate([node[:, :-1].ravel(), node[:-1].ravel()])
    v = np.concatenate([node[:, 1:].ravel(), node[1:].ravel()])
    u, v = np.concatenate([u, v]), np.concatenate([v, u])
    lon, lat = (
        (1 + step * np.linspace(along(u, side), along(v, side), 5, axis=1)).round(7).ravel()
        for along in (np.mod, np.floor_divide)
    )
    roads = trajdata.RoadNetwork(
        edge_ids=np.arange(len(u)).astype(str).astype(object),
        source=u,
        target=v,
        lon=lon,
        lat=lat,
        offsets=5 * np.arange(len(u) + 1),
        road_class=np.zeros(len(u), dtype=np.int64),
    )
    trajdata.write_roads(roads, roads_path)

    rng = np.random.default_rng(0)
    blocks = rng.uniform(0, side / 2, (2_000, 1)) + np.linspace(0, min(60, side / 2 - 1), 50)
    street = np.repeat(rng.integers(side, size=2_000), 50)
    trips = trajdata.Trajectories(
        lon=1 + step * blocks.ravel(),
        lat=1 + step * rng.normal(street, 0.05),
        time=1.6e9 + 15 * np.arange(100_000),
        offsets=50 * np.arange(2_001),
        trip_ids=np.arange(2_000).astype(str).astype(object),
    )
    trajdata.write_trips(trips, trips_path)


def porto(inputs):
    path = inputs.scratch / "porto.csv"
    for n_trips in (PORTO_TRIPS // 10, PORTO_TRIPS):
        n_points = write_porto(path, n_trips)
        size = {"count": n_trips, "unit": "trips"}
        yield command("inspect", "inspect", path, **size)
        yield command("inspect --max-trips 10000", "inspect", path, "--max-trips", 10_000, **size)
        if n_trips < PORTO_TRIPS:  # DuckDB alone holds its whole result twice.
            yield against_duckdb(path, n_points)


def network(inputs):
    roads, trips, out = (inputs.scratch / f"{name}.csv" for name in ("roads", "trips", "out"))
    write_grid(roads, trips, CITY_EDGES)
    arguments = "match", trips, "--roads", roads, "--out", out
    yield command("match", *arguments, count=CITY_EDGES, unit="edges")


CASES = [porto, network]
