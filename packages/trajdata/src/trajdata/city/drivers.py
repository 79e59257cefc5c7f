"""Who drives where, by which streets, and when."""

import math

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Ints
from trajdata.graph import shortest_paths
from trajdata.network import RoadNetwork

# Free-flow speed by road class.
SPEED_M_S = np.array([100, 80, 55, 45, 38, 28, 15, 30]) / 3.6

_FIRST_MONDAY = 1_709_510_400  # 2024-03-04T00:00:00Z
_DAYS = 28
_PLACES = 8
_HABIT_SHARE = 0.7
# How much longer a route turns out than the straight line that was aimed for.
_DETOUR = 1.15


def assign_drivers(n_trips: int, n_drivers: int, rng: np.random.Generator) -> Ints:
    """Each trip's driver, in order. Some drive more than others, and each drives at least once."""
    activity = rng.gamma(4, size=n_drivers)
    counts = 1 + rng.multinomial(n_trips - n_drivers, activity / activity.sum())
    return np.repeat(np.arange(n_drivers), counts)


def choose_stops(
    roads: RoadNetwork, driver: Ints, trip_m: float, size_m: float, rng: np.random.Generator
) -> Ints:
    """The edges that each trip calls at. A trip too long for the city has several legs."""
    n_legs = math.ceil(trip_m / size_m)
    leg_m = trip_m / n_legs / _DETOUR
    n_drivers, trips = driver[-1] + 1, np.arange(len(driver))
    homes = rng.integers(len(roads), size=n_drivers)
    places = _edges_around(roads, homes, leg_m, _PLACES, rng)
    places[:, 0] = homes
    liking = 1 / np.arange(1, _PLACES + 1)

    def draw(n: int) -> Ints:
        habitual = places[
            driver[:, None], rng.choice(_PLACES, (len(trips), n), p=liking / liking.sum())
        ]
        one_off = _edges_around(roads, homes[driver], leg_m, n, rng)
        return np.where(rng.random((len(trips), 1)) < _HABIT_SHARE, habitual, one_off)

    stops = [draw(1)[:, 0]]
    for _ in range(n_legs):
        options = draw(6)
        away_m = np.linalg.norm(roads.start_xy[options] - roads.end_xy[stops[-1], None], axis=-1)
        wanted_m = leg_m * rng.uniform(0.6, 1.5, (len(trips), 1))
        misfit = np.abs(np.log((away_m + 1) / wanted_m))
        stops.append(options[trips, misfit.argmin(axis=1)])
    return np.column_stack(stops)


def choose_routes(
    roads: RoadNetwork, driver: Ints, stops: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Each trip's edges and their offsets: the best way between its stops, to its driver's mind."""
    graph = roads.graph.with_u_turn_cost(400)
    slowness = SPEED_M_S[roads.road_class].max() / SPEED_M_S[roads.road_class]
    edges, lengths = [], []
    for own in np.split(stops, np.flatnonzero(np.diff(driver)) + 1):
        # Drivers differ in how far they go for a fast road, and each dislikes some streets.
        taste = slowness ** rng.uniform(0.3, 1.2) * (1 + rng.exponential(0.2, len(roads)))
        paths, offsets = shortest_paths(
            graph._replace(cost_m=graph.cost_m * taste), own[:, :-1].ravel(), own[:, 1:].ravel()
        )
        offsets = offsets[:: stops.shape[1] - 1]
        edges.append(np.insert(paths, offsets[:-1], own[:, 0]))
        lengths.append(np.diff(offsets) + 1)
    return np.concatenate(edges), ragged.offsets_of(np.concatenate(lengths))


def choose_departures(driver: Ints, rng: np.random.Generator) -> Floats:
    """Whole seconds since 1970. On weekdays most trips start at their driver's own rush hours."""
    n_trips = len(driver)
    day = rng.integers(_DAYS, size=n_trips)
    usual_hours = rng.normal([8.0, 17.5], 0.6, (driver[-1] + 1, 2))
    commute = rng.normal(usual_hours[driver, rng.integers(2, size=n_trips)], 0.4)
    other = rng.normal(14, 4.5, n_trips) % 24
    hour = np.where((day % 7 < 5) & (rng.random(n_trips) < 0.6), commute, other)
    return np.asarray(np.floor(_FIRST_MONDAY + 86_400 * day + 3_600 * hour))


def congestion(time: Floats) -> Floats:
    """From 0 on empty streets to 1 at the height of a weekday's rush hour."""
    day, second = np.divmod(time - _FIRST_MONDAY, 86_400)
    hour = second / 3_600
    peaks = np.exp(-0.5 * (hour - 8) ** 2) + np.exp(-0.5 * (hour - 17.5) ** 2)
    return np.where(day % 7 < 5, peaks, 0.0)


def _edges_around(
    roads: RoadNetwork, edges: Ints, spread_m: float, n: int, rng: np.random.Generator
) -> Ints:
    """``n`` random edges for each of these, at about ``spread_m`` from it."""
    low, high = roads.xy.min(axis=0), roads.xy.max(axis=0)
    xy = rng.normal(roads.start_xy[edges, None], 0.8 * spread_m, (len(edges), n, 2))
    # Folded back into the city, or all that falls outside would crowd its last streets.
    xy = high - np.abs((xy - low) % (2 * (high - low)) - (high - low))
    return roads.candidates(xy.reshape(-1, 2), k=1, grow=True).edge.reshape(-1, n)
