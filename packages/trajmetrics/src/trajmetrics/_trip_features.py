"""A fixed-length description of each trajectory, for the sample attack."""

from collections.abc import Iterable, Iterator

import numpy as np

from trajmetrics._arrays import Floats, Ints, reduce_trips

_WAYPOINTS = 5
_DAY_S = 86_400
# Where the landmarks stand along each axis, in standard deviations of the trips' centres.
_LANDMARKS = np.linspace(-1.5, 1.5, 5)


def describe(points: Floats, offsets: Ints) -> Floats:
    """One row per trip: where and when it runs, and how it moves from point to point.

    Points are ``(x, y, t)`` in time order, and every trip has at least one.
    """
    first, lengths = offsets[:-1], np.diff(offsets)
    start_s = points[first, 2]

    # Summaries leave out the first point, unless it is the only one.
    moves = np.ones(len(points), dtype=np.bool_)
    moves[first[lengths > 1]] = False
    move_offsets = np.concatenate([[0], np.cumsum(np.maximum(lengths - 1, 1))])

    places = np.rint((lengths[:, None] - 1) * np.linspace(0, 1, _WAYPOINTS)).astype(np.int64)
    waypoints = points[first[:, None] + places]
    legs = np.diff(waypoints, axis=1)
    whole = waypoints[:, -1] - waypoints[:, 0]
    place = _summarise(points.T[:2], offsets)
    hour_angle = 2 * np.pi * (start_s % _DAY_S) / _DAY_S
    return np.column_stack(
        [
            np.log(lengths),
            start_s,
            np.sin(hour_angle),
            np.cos(hour_angle),
            whole[:, :2],
            _compress(whole[:, 2]),
            _compress(np.hypot(whole[:, 0], whole[:, 1])),
            _compress(np.hypot(legs[..., 0], legs[..., 1])),
            _compress(legs[..., 2]),
            waypoints[..., 0],
            waypoints[..., 1],
            place,
            _nearness_to_landmarks(place[:, :2]),
            _summarise((values[moves] for values in _motion(points, first)), move_offsets),
        ]
    )


def _motion(points: Floats, first: Ints) -> Iterator[Floats]:
    """Measures of the step into each point, one at a time to spare memory."""
    east, north, gap = (np.diff(axis, prepend=0) for axis in points.T)
    east[first] = north[first] = gap[first] = 0  # A trip's first point has no step.
    distance = np.hypot(east, north)
    yield _compress(distance)
    yield _compress(gap)
    speed = distance / np.where(gap > 0, gap, np.inf)
    yield _compress(speed)
    yield _compress(np.abs(np.diff(speed, prepend=0)))

    distance[distance == 0] = np.inf
    east /= distance
    north /= distance
    del distance, gap, speed
    yield east * np.roll(east, 1) + north * np.roll(north, 1)  # The turn's cosine, then its sine.
    turn = np.roll(east, 1) * north - np.roll(north, 1) * east
    yield turn
    yield np.abs(turn)


def _summarise(columns: Iterable[Floats], offsets: Ints) -> Floats:
    """Per trip: the mean of each column, then the standard deviations, minima and maxima."""
    lengths = np.diff(offsets)

    def summary(values: Floats) -> list[Floats]:
        mean = reduce_trips(np.add, values, offsets) / lengths
        variance = reduce_trips(np.add, (values - np.repeat(mean, lengths)) ** 2, offsets) / lengths
        extremes = [reduce_trips(extreme, values, offsets) for extreme in (np.minimum, np.maximum)]
        return [mean, np.sqrt(variance), *extremes]

    return np.stack(list(map(summary, columns)), axis=1).reshape(-1, len(lengths)).T


def _nearness_to_landmarks(centres: Floats) -> Floats:
    """A soft grid cell for each trip, in which a district that one class lacks stands out."""
    spread = centres.std(axis=0)
    scaled = (centres - centres.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    along: Floats = np.exp(-((scaled[..., None] - _LANDMARKS) ** 2))
    return (along[:, 0, :, None] * along[:, 1, None, :]).reshape(len(centres), -1)


def _compress(sizes: Floats) -> Floats:
    """Tame a long tail, whatever the unit: linear below the mean and logarithmic above it."""
    return np.log1p(sizes / (float(sizes.mean()) or 1.0))
