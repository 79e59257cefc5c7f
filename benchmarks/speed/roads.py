"""Candidate search, the HMM matcher and routing, on one thread."""

import importlib.util

import numpy as np

import trajdata
from benchmarks.hmm_quality import every_nth
from benchmarks.speed.harness import command, timed

STUDY_CANDIDATES = "the study's code", 3_700
RECORDED_FASTMM = "fastmm's recorded speed", 24_000
MAX_FASTMM_TRIPS = 2_000


def fastmm_speed(trips, roads, cache):
    """Points a second, leaving out its table of paths and the conversion of its input."""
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
    matcher = fastmm.FastMapMatch(
        network, fastmm.SHORTEST, max_distance_between_candidates=1_000, cache_dir=str(cache)
    )
    options = {"max_candidates": 10, "candidate_search_radius": 50, "gps_error": 10}

    def match_all():
        for track in tracks:
            matcher.match(track, reverse_tolerance=50, **options)

    return "fastmm", timed("", match_all, trips.n_points, "points", repeat=2).rate


def candidates(inputs):
    trips, roads = inputs.trips(), inputs.roads()
    xy = roads.projection.to_metres(trips.lon, trips.lat)
    yield timed(
        "Candidate edges",
        lambda: roads.candidates(xy, grow=True),
        *(len(xy), "points"),
        against=STUDY_CANDIDATES,
        repeat=3,
    )


def hmm(inputs):
    trips, roads = inputs.trips(), inputs.roads()
    some = trips.take(np.arange(min(len(trips), MAX_FASTMM_TRIPS)))
    installed = importlib.util.find_spec("fastmm")
    yield timed(
        "HMM matching",
        lambda: trajdata.match(some, roads),
        *(some.n_points, "points"),
        against=fastmm_speed(some, roads, inputs.scratch) if installed else RECORDED_FASTMM,
        repeat=3,
    )

    labelled, _ = trajdata.label(trips, roads)
    keep = every_nth(labelled, 10)
    sparse = labelled.keep_points(keep)
    places = labelled.edge[keep], labelled.fraction[keep], sparse.offsets
    yield timed(
        "HMM matching, every 10th point",
        lambda: trajdata.match(sparse, roads),
        *(sparse.n_points, "points"),
    )
    yield timed("Routes through those", lambda: roads.routes(*places), len(sparse), "trips")
    files = inputs.trips_path, "--roads", inputs.roads_path, "--out", inputs.scratch / "out.csv"
    yield command("match", "match", *files, count=trips.n_points, unit="points")


CASES = [candidates, hmm]
