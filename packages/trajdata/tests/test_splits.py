from dataclasses import replace

import numpy as np
import pytest
from pyproj import Geod

from trajdata import DataError, Trajectories, forget_area, forget_users, split_trips


@pytest.fixture
def trips():
    rng = np.random.default_rng(0)
    return Trajectories(
        lon=np.repeat(rng.uniform(10, 10.2, 700), 4) + rng.normal(0, 0.002, 2800),
        lat=np.repeat(rng.uniform(60, 60.1, 700), 4) + rng.normal(0, 0.002, 2800),
        time=np.arange(2800.0),
        offsets=np.arange(0, 2801, 4),
        trip_ids=np.arange(700).astype(str).astype(object),
        user_ids=rng.integers(20, size=700).astype(str).astype(object),
    )


@pytest.fixture
def split():
    return split_trips(700, seed=0)


def test_sets_are_100_20_20_and_follow_the_seed(split):
    assert [len(split.train), len(split.validation), len(split.test)] == [500, 100, 100]
    assert sorted([*split.train, *split.unseen]) == list(range(700))
    assert np.array_equal(split.train, split_trips(700, seed=0).train)
    assert not np.array_equal(split.train, split_trips(700, seed=1).train)


def test_users_are_forgotten_whole(trips, split):
    sets = forget_users(trips, split, 0.2, seed=0)
    forgotten = set(trips.user_ids[sets.forget])
    assert len(forgotten) == 4
    assert forgotten.isdisjoint(trips.user_ids[sets.retain])
    assert sorted([*sets.forget, *sets.retain]) == split.train.tolist()
    assert sets.unseen_alike.tolist() == [i for i in split.test if trips.user_ids[i] in forgotten]
    assert set(sets.forget) < set(forget_users(trips, split, 0.4, seed=0).forget)


def test_area_takes_the_nearest_trips_in_metres(trips, split):
    sets = forget_area(trips, split, 0.2, centre=(10.1, 60.05))
    centre = np.full(2800, 10.1), np.full(2800, 60.05)
    mean_m = Geod(ellps="WGS84").inv(*centre, trips.lon, trips.lat)[2].reshape(-1, 4).mean(axis=1)
    assert set(sets.forget) == set(sorted(split.train, key=lambda i: mean_m[i])[:100])
    reach_m = mean_m[sets.forget].max()
    assert sets.unseen_alike.tolist() == [i for i in split.test if mean_m[i] <= reach_m]


def test_default_centre_is_at_the_edge_whatever_the_seed_ratio_or_stray_fix(trips, split):
    centre = forget_area(trips, split, 0.2).centre
    assert centre == forget_area(trips, split_trips(700, seed=5), 0.5).centre
    assert centre[0] == pytest.approx(10, abs=0.01)
    trips.lon[0] = -70
    assert forget_area(trips, split, 0.2).centre == pytest.approx(centre, abs=0.005)


@pytest.mark.parametrize(
    ("ratio", "message"),
    [
        (0, "between 0 and 1"),
        (1, "between 0 and 1"),
        (float("nan"), "between 0 and 1"),
        (0.0001, "forget set empty"),
        (0.9999, "retain set empty"),
    ],
)
def test_bad_ratios_are_refused(trips, split, ratio, message):
    with pytest.raises(DataError, match=message):
        forget_users(trips, split, ratio, seed=0)
    with pytest.raises(DataError, match=message):
        forget_area(trips, split, ratio)


def test_other_refusals_name_their_cause(trips, split):
    with pytest.raises(DataError, match="needs user ids"):
        forget_users(replace(trips, user_ids=None), split, 0.2, seed=0)
    with pytest.raises(DataError, match="too few"):
        split_trips(3, seed=0)
    with pytest.raises(DataError, match="not a longitude and a latitude"):
        forget_area(trips, split, 0.2, centre=(40, 116))
