"""Drive the routes and record them as a GPS receiver would."""

import math
from dataclasses import dataclass

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Ints, Texts
from trajdata.city import drivers
from trajdata.city.streets import generate_streets
from trajdata.errors import DataError
from trajdata.labels import LabelledTrips
from trajdata.network import RoadNetwork
from trajdata.routes import Routes

_STOP_CHANCE = 0.2
_MEAN_WAIT_S = 18.0
_DRIFT_S = 30.0


@dataclass(frozen=True, eq=False)
class City:
    """Generated data. The trips' edges, fractions and routes are the true ones."""

    trips: LabelledTrips
    seed: int

    @property
    def roads(self) -> RoadNetwork:
        return self.trips.roads


def generate_city(
    n_trips: int = 1_200,
    *,
    n_drivers: int | None = None,
    seed: int = 0,
    interval_s: float = 15,
    size_m: float = 5_000,
    trip_m: float = 4_500,
    noise_m: float = 7,
) -> City:
    """A city and four weeks of trips in it. The streets depend only on ``seed`` and ``size_m``.

    Args:
        n_drivers: By default one for every 15 trips, up to 500.
        interval_s: The time between points.
        size_m: The city's width, at least 1,000.
        trip_m: Roughly the mean length of a trip, at least 500. It may exceed the city's width.
        noise_m: The typical standard deviation of the GPS error along each axis.
    """
    if n_drivers is None:
        n_drivers = min(math.ceil(n_trips / 15), 500)
    for name, value, least in (
        ("n_trips", n_trips, 1),
        ("n_drivers", n_drivers, 1),
        ("seed", seed, 0),
        ("interval_s", interval_s, 0.1),
        ("size_m", size_m, 1_000),
        ("trip_m", trip_m, 500),
        ("noise_m", noise_m, 0),
    ):
        if not least <= value < math.inf:
            raise DataError(f"{name} must be at least {least:,}, not {value}")
    if n_drivers > n_trips:
        raise DataError(f"{n_drivers:,} drivers need at least as many trips, not {n_trips:,}")

    rng = np.random.default_rng(seed)
    roads = generate_streets(size_m, rng)
    driver = drivers.assign_drivers(n_trips, n_drivers, rng)
    stops = drivers.choose_stops(roads, driver, trip_m, size_m, rng)
    edges, route_offsets = drivers.choose_routes(roads, driver, stops, rng)
    departure = drivers.choose_departures(driver, rng)
    pace = rng.lognormal(0, 0.1, n_drivers)[driver]
    offsets, visit, fraction = _drive(
        roads, edges, route_offsets, pace, drivers.congestion(departure), interval_s, rng
    )

    trip = ragged.owners(offsets)
    xy = roads.position(edges[visit], fraction) + noise_m * _gps_error(trip, interval_s, rng)
    lon, lat = roads.projection.to_degrees(xy)
    trips = LabelledTrips(
        lon=lon.round(6),
        lat=lat.round(6),
        time=departure[trip] + interval_s * ragged.positions(offsets),
        offsets=offsets,
        trip_ids=_names("trip", n_trips)[np.argsort(np.argsort(departure, kind="stable"))],
        user_ids=_names("driver", n_drivers)[driver],
        edge=edges[visit],
        fraction=fraction.round(4),
        routes=Routes(edges, route_offsets, visit - route_offsets[trip], np.ones_like(trip, bool)),
        roads=roads,
    )
    return City(trips.take(np.argsort(departure, kind="stable")), seed)


def _drive(
    roads: RoadNetwork,
    edges: Ints,
    route_offsets: Ints,
    pace: Floats,
    congestion: Floats,
    interval_s: float,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Floats]:
    """The points' offsets, and for each point its index into ``edges`` and its fraction."""
    trip = ragged.owners(route_offsets)
    first, last = route_offsets[:-1], route_offsets[1:] - 1
    enter, leave = np.zeros(len(edges)), np.ones(len(edges))
    enter[first], leave[last] = rng.uniform(0.1, 0.9, (2, len(first)))
    speed_m_s = drivers.SPEED_M_S[roads.road_class[edges]] * rng.lognormal(0, 0.15, len(edges))
    speed_m_s *= (pace * (1 - 0.35 * congestion))[trip]
    moving_s = (leave - enter) * roads.length_m[edges] / speed_m_s

    # Cars wait a few metres short of a junction, more often in a rush hour.
    waits = rng.random(len(edges)) < (_STOP_CHANCE * (1 + 0.5 * congestion))[trip]
    wait_s = waits * rng.exponential(_MEAN_WAIT_S, len(edges))
    wait_after_s = np.maximum(moving_s - rng.uniform(6, 25, len(edges)) / speed_m_s, 0)

    # One clock runs through all trips. Each trip's last point finds the car parked at its goal.
    clock_s = np.concatenate([[0], np.cumsum(moving_s + wait_s)])
    duration_s = np.diff(clock_s[route_offsets])
    offsets = ragged.offsets_of(np.ceil(duration_s / interval_s).astype(np.int64) + 1)
    owner = ragged.owners(offsets)
    now_s = clock_s[first][owner] + interval_s * ragged.positions(offsets)
    visit = np.minimum(np.searchsorted(clock_s, now_s, side="right") - 1, last[owner])
    on_edge_s = now_s - clock_s[visit]
    moved_s = on_edge_s - np.clip(on_edge_s - wait_after_s[visit], 0, wait_s[visit])
    share = np.minimum(moved_s / moving_s[visit], 1)
    return offsets, visit, enter[visit] + share * (leave - enter)[visit]


def _gps_error(trip: Ints, interval_s: float, rng: np.random.Generator) -> Floats:
    """Errors of about unit size: slow drift, jitter, rare reflections, and better or worse days."""
    n_points = len(trip)
    ticks = np.arange(n_points) * min(interval_s / _DRIFT_S, 1)
    knots = rng.normal(size=(2, int(ticks[-1]) + 2))
    drift = np.column_stack([np.interp(ticks, np.arange(len(axis)), axis) for axis in knots])
    jitter = rng.normal(size=(n_points, 2)) * np.where(rng.random((n_points, 1)) < 0.02, 2.5, 0.5)
    reception = rng.lognormal(0, 0.25, (trip[-1] + 1, 1))[trip]
    return np.asarray(reception * (drift + jitter))


def _names(prefix: str, n: int) -> Texts:
    """Padded with zeros, so that they sort as text in the order of their numbers."""
    return np.array([f"{prefix}-{i:0{len(str(n))}}" for i in range(1, n + 1)], dtype=object)
