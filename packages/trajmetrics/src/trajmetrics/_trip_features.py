"""A fixed-length description of each trajectory, for the sample attack."""

import numpy as np

from trajmetrics._arrays import Floats, Ints, reduce_trips, trip_of_each

_WAYPOINTS = 5
_DAY_S = 86_400
# Where the landmarks stand along each axis, in standard deviations of the trips' centres.
_LANDMARKS = np.linspace(-1.5, 1.5, 5)


def describe(points: Floats, offsets: Ints) -> Floats:
    """One row per trip: where and when it runs, and how it moves from point to point.

    Points are ``(x, y, t)`` in time order, and every trip has at least one.
    """
    first, lengths = offsets[:-1], np.diff(offsets)
    xy, time = points[:, :2], points[:, 2]

    # The step into each point; a trip's first point has none.
    step = np.diff(points, axis=0, prepend=points[:1])
    step[first] = 0
    distance, gap = np.hypot(step[:, 0], step[:, 1]), step[:, 2]
    speed = distance / np.where(gap > 0, gap, np.inf)
    heading = step[:, :2] / np.where(distance > 0, distance, np.inf)[:, None]
    previous = np.roll(heading, 1, axis=0)
    straightness = np.einsum("ij,ij->i", heading, previous)
    turn = previous[:, 0] * heading[:, 1] - previous[:, 1] * heading[:, 0]
    speed_change = np.abs(np.diff(speed, prepend=0))
    motion = np.column_stack(
        [*map(_compress, (distance, gap, speed, speed_change)), straightness, turn, np.abs(turn)]
    )

    # Summaries leave out the first point, unless it is the only one.
    moves = np.ones(len(points), dtype=np.bool_)
    moves[first[lengths > 1]] = False
    move_offsets = np.concatenate([[0], np.cumsum(np.maximum(lengths - 1, 1))])

    places = np.rint((lengths[:, None] - 1) * np.linspace(0, 1, _WAYPOINTS)).astype(np.int64)
    waypoints = points[first[:, None] + places]
    legs = np.diff(waypoints, axis=1)
    whole = waypoints[:, -1] - waypoints[:, 0]
    place = _summarise(xy, offsets)
    hour_angle = 2 * np.pi * (time[first] % _DAY_S) / _DAY_S
    return np.column_stack(
        [
            np.log(lengths),
            time[first],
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
            _summarise(motion[moves], move_offsets),
        ]
    )


def _summarise(values: Floats, offsets: Ints) -> Floats:
    """The mean, standard deviation, least and greatest of each column within each trip."""
    lengths = np.diff(offsets)[:, None]
    mean = reduce_trips(np.add, values, offsets) / lengths
    variance = reduce_trips(np.add, (values - mean[trip_of_each(offsets)]) ** 2, offsets) / lengths
    extremes = [reduce_trips(extreme, values, offsets) for extreme in (np.minimum, np.maximum)]
    return np.hstack([mean, np.sqrt(variance), *extremes])


def _nearness_to_landmarks(centres: Floats) -> Floats:
    """A soft grid cell for each trip, in which a district that one class lacks stands out."""
    spread = centres.std(axis=0)
    scaled = (centres - centres.mean(axis=0)) / np.where(spread > 0, spread, np.inf)
    along: Floats = np.exp(-((scaled[..., None] - _LANDMARKS) ** 2))
    return (along[:, 0, :, None] * along[:, 1, None, :]).reshape(len(centres), -1)


def _compress(sizes: Floats) -> Floats:
    """Tame a long tail, whatever the unit: linear below the mean and logarithmic above it."""
    return np.log1p(sizes / (float(sizes.mean()) or 1.0))
