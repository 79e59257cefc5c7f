"""The attacks and the task metrics, on the trips and on random outputs of their size."""

import numpy as np

import trajmetrics
from benchmarks.speed.harness import timed
from trajdata import Projection

STUDY_CONFIDENCE = "the study's code", 2_900
STUDY_SAMPLE = "the study's code", 1_500 / 79


def _three_sets(rows):
    """Retain, unseen and forget, in the proportions of a run that forgets 20%."""
    return np.split(rows, [len(rows) * 4 // 7, len(rows) * 6 // 7])


def _points(trips):
    xy = Projection.around(trips.lon, trips.lat).to_metres(trips.lon, trips.lat)
    return np.column_stack([xy, trips.time]), trips.offsets


def attacks(inputs):
    trips = inputs.trips()
    vectors = _three_sets(np.random.default_rng(0).normal(size=(len(trips), 128)))
    sets = _three_sets(np.arange(len(trips)))
    points = _points(trips)
    yield timed(
        "Confidence MIA, 128 features",
        lambda: trajmetrics.confidence_attack(*vectors, seed=0),
        *(len(trips), "rows"),
        against=STUDY_CONFIDENCE,
        repeat=3,
    )
    yield timed(
        "Sample MIA",
        lambda: trajmetrics.sample_attack(*points, *sets, seed=0),
        *(len(trips), "trips"),
        against=STUDY_SAMPLE,
        repeat=3,
    )


def task_metrics(inputs):
    trips, rng = inputs.trips(), np.random.default_rng(0)
    queries, twins = rng.standard_normal((2, len(trips), 128), dtype=np.float32)
    yield timed(
        "MR and HR, 128 features",
        lambda: trajmetrics.twin_ranks(queries, twins, queries),
        *(len(trips), "trips"),
        repeat=3,
    )

    points, offsets = _points(trips)
    xy, kept = points[:, :2], rng.random(len(points)) < 0.1
    kept[offsets[:-1]] = kept[offsets[1:] - 1] = True
    edges, truth = rng.integers(10_000, size=(2, len(points)))
    boxes = trajmetrics.draw_boxes(points, (2_000, 2_000, 7 * 86_400), seed=0)
    answered = trajmetrics.RangeQueries(points, offsets, boxes)
    for name, work in {
        "Answering 100 range queries": lambda: trajmetrics.RangeQueries(points, offsets, boxes),
        "Range F1": lambda: answered.f1(kept),
        "SED": lambda: trajmetrics.sed_m(xy, points[:, 2], kept, offsets),
        "F1 of edges": lambda: trajmetrics.set_f1(edges, offsets, truth, offsets),
        "Acc": lambda: trajmetrics.accuracy(edges, truth, offsets),
        "MAE": lambda: trajmetrics.mean_error_m(xy, xy[::-1], offsets),
    }.items():
        yield timed(name, work, len(points), "points", repeat=3)


CASES = [attacks, task_metrics]
