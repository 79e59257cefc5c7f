from dataclasses import replace

import numpy as np
import pytest

import trajdata
from trajmodels import Role, Roster
from trajmodels.roster import fingerprints


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(400, size_m=1000, trip_m=1500).trips


@pytest.fixture(scope="module")
def listed(trips):
    """The roster of the first 300 trips, and the entry of each of the 400."""
    seen = trips.take(np.arange(300))
    roster = Roster.of(seen, trajdata.split_trips(300, seed=0))
    return roster, np.append(fingerprints(seen).argsort().argsort(), np.full(100, -1))


@pytest.mark.parametrize(
    ("degrees", "seconds"),
    [
        (lambda x: x, lambda t: t),
        (lambda x: x.round(5), np.rint),
        (lambda x: x.astype(np.float32).astype(float), lambda t: np.floor(t + 0.37)),
    ],
    ids=["unchanged", "five decimals", "float32"],
)
def test_trips_are_found_in_a_file_that_was_saved_again(trips, listed, degrees, seconds):
    roster, entries = listed
    order = np.random.default_rng(0).integers(400, size=900)
    saved = replace(trips, lon=degrees(trips.lon), lat=degrees(trips.lat), time=seconds(trips.time))
    saved = replace(saved.take(order), trip_ids=order.astype(str).astype(object), user_ids=None)
    assert np.array_equal(roster.locate(saved), entries[order])


def test_the_same_drive_a_minute_later_is_another_trip(trips, listed):
    assert (listed[0].locate(replace(trips, time=trips.time + 60)) == -1).all()


def test_roles_and_owners_follow_their_trips(trips, listed):
    roster, entries = listed[0], listed[1][:300]
    test = trajdata.split_trips(300, seed=0).test
    assert np.array_equal(np.flatnonzero(roster.role[entries] == Role.TEST), test)
    owner, user = roster.owner[entries], trips.user_ids[:300]
    assert np.array_equal(owner[:, None] == owner, user[:, None] == user)


def test_owners_say_nothing_of_ids_or_of_who_has_left(trips, listed):
    seen = trips.take(np.arange(300))
    renamed = replace(seen, user_ids=np.array([name[::-1] for name in seen.user_ids], dtype=object))
    roster = Roster.of(renamed, trajdata.split_trips(300, seed=0))
    assert np.array_equal(roster.owner, listed[0].owner)
    rest = roster.take(np.flatnonzero(roster.owner != 3)).owner
    assert set(rest) == set(range(roster.owner.max()))
