"""HMM matching in CPU time on one thread, with 10 candidates within 50 m.

    python benchmarks/hmm.py [TRIPS ROADS]

Without files it uses the generated city. After `pip install fastmm` it times that C++ matcher on
the same points, leaving out its table of paths and the conversion of its input.
"""

import argparse
import importlib.util
import tempfile
import time
import timeit
from collections.abc import Callable

import numpy as np

import trajdata
from trajdata import ragged

# fastmm 0.3.2 on the Porto sample, on one core of an AMD EPYC.
BASELINE_POINTS_S = 24_000
MAX_TRIPS = 2_000


def best_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def fastmm_seconds(trips: trajdata.Trajectories, roads: trajdata.RoadNetwork) -> float:
    import fastmm

    network = fastmm.Network()
    for edge, line in enumerate(np.split(roads.xy, roads.offsets[1:-1])):
        source, target = int(roads.source[edge]), int(roads.target[edge])
        network.add_edge(edge, source=source, target=target, geom=list(map(tuple, line)))
    network.finalize()
    xy = roads.projection.to_metres(trips.lon, trips.lat)
    tracks = [
        fastmm.Trajectory.from_xy_tuples(list(map(tuple, track)))
        for track in np.split(xy, trips.offsets[1:-1])
    ]
    options = {"max_candidates": 10, "candidate_search_radius": 50, "gps_error": 10}
    with tempfile.TemporaryDirectory() as cache:
        matcher = fastmm.FastMapMatch(
            network, fastmm.SHORTEST, max_distance_between_candidates=1_000, cache_dir=cache
        )

        def match_all() -> None:
            for track in tracks:
                matcher.match(track, reverse_tolerance=50, **options)

        return best_seconds(match_all)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trips", nargs="?")
    parser.add_argument("roads", nargs="?")
    args = parser.parse_args()
    if args.roads:
        trips, _ = trajdata.clean(trajdata.read_trips(args.trips).trips)
        roads = trajdata.read_roads(args.roads)
    elif args.trips:
        parser.error("trips need their roads")
    else:
        city = trajdata.generate_city(MAX_TRIPS)
        trips, roads = city.trips, city.roads
    trips = trips.take(np.arange(min(len(trips), MAX_TRIPS)))
    print(f"{len(trips):,} trips, {trips.n_points:,} points, {len(roads):,} edges")

    rate = trips.n_points / best_seconds(lambda: trajdata.match(trips, roads))
    print(f"trajdata.match: {rate:,.0f} points/s")
    if importlib.util.find_spec("fastmm"):
        baseline = trips.n_points / fastmm_seconds(trips, roads)
        print(f"fastmm: {baseline:,.0f} points/s; ratio {rate / baseline:.1f}x")
    else:
        print(f"{rate / BASELINE_POINTS_S:.1f}x fastmm's recorded {BASELINE_POINTS_S:,} points/s")

    labelled, _ = trajdata.label(trips, roads)
    keep = (ragged.positions(labelled.offsets) % 10 == 0) | ragged.ends(labelled.offsets)
    sparse = labelled.keep_points(keep)
    places = labelled.edge[keep], labelled.fraction[keep], sparse.offsets
    match_rate = sparse.n_points / best_seconds(lambda: trajdata.match(sparse, roads))
    route_rate = len(sparse) / best_seconds(lambda: roads.routes(*places))
    print(f"every 10th point: match {match_rate:,.0f} points/s, routes {route_rate:,.0f} trips/s")


if __name__ == "__main__":
    main()
