from dataclasses import replace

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


@pytest.mark.parametrize("task", [Similarity, Simplification])
def test_the_trip_with_a_missing_time_is_named(task):
    trips = trajdata.generate_city(5, size_m=1000).trips
    trips.time[trips.offsets[3]] = float("nan")
    with pytest.raises(trajdata.DataError, match=f"trip {trips.trip_ids[3]} has a coordinate"):
        task.pretrain(trips, trips, task.presets["quick"])
