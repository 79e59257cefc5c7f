"""How fast trips are read, and in how much memory `trajmu inspect` handles a large file.

    python benchmarks/reading.py                                  # 50,000 trips
    python benchmarks/reading.py --trips 1700000 --folder DIR     # the size of the real Porto file
    python benchmarks/reading.py --edges 300000                   # load a network and match on it

The files are generated. With --folder they are kept, and used again by the next run.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np

import trajdata

HEADER = (
    '"TRIP_ID","CALL_TYPE","ORIGIN_CALL","ORIGIN_STAND","TAXI_ID","TIMESTAMP","DAY_TYPE",'
    '"MISSING_DATA","POLYLINE"\n'
)
BASELINE = """
SELECT point[1], point[2] FROM (
    SELECT unnest(POLYLINE::DOUBLE[][]) AS point FROM read_csv(?, all_varchar=true))"""
# The baseline holds its whole result twice.
MAX_BASELINE_TRIPS = 200_000


def write_porto(path, n_trips):
    """Random walks in Porto's layout, with its mean of 49 points a trip. Shapes repeat."""
    rng = np.random.default_rng(0)
    polylines = []
    for length in np.rint(rng.gamma(3, 49 / 3, 5_000)).astype(int):
        steps = rng.normal(0, 0.001, (length, 2))
        walk = rng.normal([-8.62, 41.16], 0.02) + steps.cumsum(axis=0)
        polylines.append(str(walk.round(6).tolist()).replace(" ", ""))
    with trajdata.replacing(path) as partial, partial.open("w") as out:
        out.write(HEADER)
        for i in range(n_trips):
            taxi, start = 20_000_000 + i % 442, 1_372_636_800 + 18 * i
            line = polylines[i % len(polylines)]
            out.write(f'"{start}6{taxi}","C","","","{taxi}","{start}","A","False","{line}"\n')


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


def run(*arguments):
    """Run a command, and print its times and peak memory."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "trajmu", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    shown = " ".join(getattr(argument, "name", str(argument)) for argument in arguments)
    print(
        f"trajmu {shown}: {time.perf_counter() - start:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {peak_gb:.2f} GB"
    )


def compare_with_duckdb(path):
    def seconds(read):
        start = time.perf_counter(), time.process_time()
        read()
        return np.subtract((time.perf_counter(), time.process_time()), start)

    n_points = trajdata.read_trips(path).trips.n_points
    ours = seconds(lambda: trajdata.read_trips(path))
    alone = seconds(lambda: duckdb.execute(BASELINE, [str(path)]).fetchnumpy())
    for name, (wall, cpu) in (("read_trips", ours), ("DuckDB alone", alone)):
        print(f"{name}: {n_points / wall / 1e6:.2f} million points/s, {cpu:.1f} s of CPU")
    print(f"read_trips takes {ours[0] / alone[0]:.2f} times as long as DuckDB alone")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--trips", type=int, default=50_000)
    parser.add_argument("--edges", type=int)
    parser.add_argument("--folder", type=Path)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if args.edges:
            roads, trips = (folder / f"grid-{args.edges}-{name}.csv" for name in ("roads", "trips"))
            if not trips.exists():
                write_grid(roads, trips, args.edges)
            run("match", trips, "--roads", roads, "--out", Path(scratch) / "matched.csv")
            return
        path = folder / f"porto-{args.trips}.csv"
        if not path.exists():
            write_porto(path, args.trips)
        print(f"{args.trips:,} generated trips, {path.stat().st_size / 1e9:.2f} GB")
        run("inspect", path)
        run("inspect", path, "--max-trips", 10_000)
        if args.trips <= MAX_BASELINE_TRIPS:
            compare_with_duckdb(path)


if __name__ == "__main__":
    main()
