"""Throughput of the attacks and the task metrics, on seeded random data.

    python benchmarks/metrics.py [--queries 80000 --database 120000]

The baselines are the study's own code on two cores of an AMD EPYC with AVX-512.
"""

import argparse
import timeit

import numpy as np

import trajmetrics

STUDY_CONFIDENCE_ROWS_S = 2_900
STUDY_SAMPLE_TRIPS_S = 1_500 / 79
POINTS_A_TRIP = 50


def report(name, work, count, unit, *, baseline=None, repeat=3):
    seconds = min(timeit.repeat(work, number=1, repeat=repeat))
    ratio = f"{count / seconds / baseline:8,.1f}x the study's code" if baseline else ""
    print(f"{name:42}{seconds:8.3f} s{count / seconds:14,.0f} {unit + '/s':9}{ratio}".rstrip())


def three_sets(rows):
    """Retain, unseen and forget, in the proportions of a run that forgets 20%."""
    return np.split(rows, [len(rows) * 4 // 7, len(rows) * 6 // 7])


def walks(n_trips, rng):
    """Points (x, y, t) and offsets of trips that start anywhere in a city and a month."""
    steps = rng.normal(0, 100, (n_trips, POINTS_A_TRIP, 3))
    steps[..., 2] = 15
    steps[:, 0] = rng.uniform(0, [12_000, 12_000, 30 * 86_400], (n_trips, 3))
    return steps.cumsum(axis=1).reshape(-1, 3), np.arange(n_trips + 1) * POINTS_A_TRIP


def time_confidence_attack(n_rows, width, rng):
    sets = three_sets(rng.normal(size=(n_rows, width)))
    report(
        f"Confidence MIA, {n_rows:,} x {width}",
        lambda: trajmetrics.confidence_attack(*sets, seed=0),
        n_rows,
        "rows",
        baseline=STUDY_CONFIDENCE_ROWS_S if width == 128 else None,
    )


def time_sample_attack(n_trips, rng):
    points, offsets = walks(n_trips, rng)
    sets = three_sets(np.arange(n_trips))
    report(
        f"Sample MIA, {n_trips:,} trips",
        lambda: trajmetrics.sample_attack(points, offsets, *sets, seed=0),
        n_trips,
        "trips",
        baseline=STUDY_SAMPLE_TRIPS_S if n_trips == 1_500 else None,
    )


def time_twin_ranks(n_queries, n_database, rng):
    queries = rng.standard_normal((n_queries, 128), dtype=np.float32)
    twins = queries + rng.standard_normal(queries.shape, dtype=np.float32)
    database = rng.standard_normal((n_database, 128), dtype=np.float32)
    report(
        f"Twin ranks, {n_queries:,} x {n_database:,} x 128",
        lambda: trajmetrics.twin_ranks(queries, twins, database),
        n_queries * n_database,
        "pairs",
        repeat=1,
    )


def time_point_metrics(n_trips, rng):
    points, offsets = walks(n_trips, rng)
    kept = rng.random(len(points)) < 0.1
    kept[offsets[:-1]] = kept[offsets[1:] - 1] = True
    edges, true_edges = rng.integers(10_000, size=(2, len(points)))
    boxes = trajmetrics.draw_boxes(points, (2_000, 2_000, 7 * 86_400), seed=0)
    queries = trajmetrics.RangeQueries(points, offsets, boxes)
    for name, work in {
        "Answering 100 range queries": lambda: trajmetrics.RangeQueries(points, offsets, boxes),
        "Range F1 of one simplification": lambda: queries.f1(kept),
        "SED": lambda: trajmetrics.sed_m(points[:, :2], points[:, 2], kept, offsets),
        "Set F1": lambda: trajmetrics.set_f1(edges, offsets, true_edges, offsets),
    }.items():
        report(name, work, len(points), "points")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=8_000, help="queries for the twin ranks")
    parser.add_argument("--database", type=int, default=12_000, help="rows that they search")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    for n_rows, width in [(5_000, 128), (25_000, 10)]:
        time_confidence_attack(n_rows, width, rng)
    for n_trips in (1_500, 5_000):
        time_sample_attack(n_trips, rng)
    time_twin_ranks(options.queries, options.database, rng)
    time_point_metrics(10_000, rng)


if __name__ == "__main__":
    main()
