from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajmodels import Matching, Recovery, Similarity, Simplification


@pytest.mark.parametrize("task", [Matching, Recovery, Similarity])
@pytest.mark.parametrize(
    ("change", "message"),
    [({"heads": 3}, "3 heads"), ({"dropout": 1.0}, "dropout"), ({"epochs": 0}, "epochs")],
)
def test_a_bad_setting_is_named_at_once(task, change, message):
    with pytest.raises(ValueError, match=message):
        replace(task.presets["quick"], **change)


@pytest.mark.parametrize(
    ("settings", "change"),
    [
        (Matching.presets["quick"].node2vec, {"walks_per_node": 0}),
        (Matching.presets["quick"].node2vec, {"window": 0}),
        (Recovery.presets["quick"], {"max_points": 1}),
        (Similarity.presets["quick"], {"warmup_share": 1.0}),
    ],
)
def test_a_setting_that_would_fail_in_training_is_named_at_once(settings, change):
    with pytest.raises(ValueError, match=next(iter(change))):
        replace(settings, **change)


@pytest.mark.parametrize("task", [Similarity, Simplification])
def test_the_trip_with_a_missing_time_is_named(task):
    trips = trajdata.generate_city(5, size_m=1000).trips
    trips.time[trips.offsets[3]] = float("nan")
    with pytest.raises(trajdata.DataError, match=f"trip {trips.trip_ids[3]} has a coordinate"):
        task.pretrain(trips, trips, task.presets["quick"])


def test_a_point_with_no_place_does_not_get_the_next_points_match():
    trips = trajdata.generate_city(5, size_m=1000).trips
    task = Matching(Matching.presets["quick"], trips.roads, np.zeros((len(trips.roads), 32), "f4"))
    trips.lon[trips.offsets[3] + 2] = float("nan")
    with pytest.raises(trajdata.DataError, match=f"trip {trips.trip_ids[3]} has a coordinate"):
        task.match_trips(task.new_model(0), trips)


@pytest.mark.parametrize("kind", [Matching, Similarity])
def test_predicting_no_trips_is_a_clear_error(kind):
    trips = trajdata.generate_city(5, size_m=1000).trips
    task = kind.pretrain(trips, trips, kind.presets["quick"])
    with pytest.raises(trajdata.DataError, match="no trips"):
        task.predict(task.new_model(0), task.examples(trips).take(np.arange(0)))
