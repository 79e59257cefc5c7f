from dataclasses import replace

import pytest

from trajdata import DataError, Projection, Trajectories, check_fit, wgs84_to_gcj02

XIAN = Projection(108.95, 34.25)


@pytest.fixture(scope="module")
def xian(city):
    """The generated city's trips and roads, moved to China."""
    trips, roads = city.trips, city.roads
    lon, lat = XIAN.to_degrees(roads.projection.to_metres(trips.lon, trips.lat))
    moved = Trajectories(
        lon=lon, lat=lat, time=trips.time, offsets=trips.offsets, trip_ids=trips.trip_ids
    )
    lon, lat = XIAN.to_degrees(roads.xy)
    return moved, replace(roads, lon=lon, lat=lat)


def shifted(places):
    lon, lat = wgs84_to_gcj02(places.lon, places.lat)
    return replace(places, lon=lon, lat=lat)


def test_a_datum_is_refused_only_where_trips_and_roads_differ_in_it(xian):
    trips, roads = xian
    check_fit(trips, roads)
    check_fit(shifted(trips), shifted(roads))
    with pytest.raises(DataError, match="--datum gcj02"):
        check_fit(shifted(trips), roads)
    with pytest.raises(DataError, match="--datum wgs84"):
        check_fit(trips, shifted(roads))


def test_swapping_is_suggested_only_where_it_would_fit(city, xian):
    trips, _ = xian
    with pytest.raises(DataError, match="--swap-axes"):
        check_fit(replace(trips, lon=city.trips.lat, lat=city.trips.lon), city.roads)
    with pytest.raises(DataError, match="lie elsewhere") as refusal:
        check_fit(trips, city.roads)
    assert "swap" not in str(refusal.value)
