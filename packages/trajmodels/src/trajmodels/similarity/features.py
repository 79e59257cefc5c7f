"""What BLUE reads of each point: six spatial and six time features, and the runs it belongs to."""

import numpy as np
from numpy.typing import NDArray

from trajdata import Box, Trajectories, ragged
from trajdata.arrays import Bools, Floats
from trajmodels.examples import steps_around

SPATIAL_FEATURES = 6
TIME_FEATURES = 6

_KM_PER_DEGREE = 111.195
# One far-off trip or one long gap must not swamp a squared error.
_LONGEST_STEP_KM = 5.0
_MARGIN_IN_BOXES = 1.0
_LEAST_EXTENT_DEGREES = 0.01


def thin(trips: Trajectories, max_points: int) -> Trajectories:
    """Cut longer trips down to ``max_points`` evenly spaced points, both ends among them."""
    counts = np.minimum(trips.lengths, max_points)
    offsets = ragged.offsets_of(counts)
    trip = ragged.owners(offsets)
    within = ragged.positions(offsets) * (trips.lengths - 1)[trip] // (counts - 1).clip(1)[trip]
    keep = np.zeros(trips.n_points, dtype=np.bool_)
    keep[trips.offsets[trip] + within] = True
    return trips.keep_points(keep)


def spatial_features(trips: Trajectories, box: Box) -> NDArray[np.float32]:
    """The place in the box, then distance in km and azimuth/180 to the next and previous point.

    Both are 0 where there is no such point, or where it lies on the same spot.
    """
    extent = np.maximum([box.east - box.west, box.north - box.south], _LEAST_EXTENT_DEGREES)
    place = (np.column_stack([trips.lon, trips.lat]) - box.centre) / extent + 0.5

    narrowing = np.cos(np.radians((trips.lat[1:] + trips.lat[:-1]) / 2))
    east, north = ((np.diff(trips.lon) + 180) % 360 - 180) * narrowing, np.diff(trips.lat)
    step_km = np.minimum(np.hypot(east, north) * _KM_PER_DEGREE, _LONGEST_STEP_KM)
    ahead = np.arctan2(east, north) / np.pi
    back = np.where(ahead > 0, ahead - 1, ahead + 1) * (step_km > 0)

    features = np.empty((trips.n_points, SPATIAL_FEATURES), dtype=np.float32)
    features[:, :2] = place.clip(-_MARGIN_IN_BOXES, 1 + _MARGIN_IN_BOXES)
    features[:, 4], features[:, 2] = steps_around(step_km, trips.offsets)
    features[:, 3] = steps_around(ahead, trips.offsets)[1]
    features[:, 5] = steps_around(back, trips.offsets)[0]
    return features


def time_features(time: Floats) -> NDArray[np.float32]:
    """Day of the year, month and week, then hour, minute and second: in UTC, from -0.5 to 0.5."""
    days, seconds = np.divmod(np.floor(time).astype(np.int64), 86_400)
    date = days.astype("datetime64[D]")
    counts = [
        (date - date.astype("datetime64[Y]")).astype(np.int64),
        (date - date.astype("datetime64[M]")).astype(np.int64),
        (days + 3) % 7,  # 1970 began on a Thursday.
        seconds // 3600,
        seconds // 60 % 60,
        seconds % 60,
    ]
    features = np.empty((len(time), TIME_FEATURES), dtype=np.float32)
    for column, count, greatest in zip(features.T, counts, [365, 30, 6, 23, 59, 59], strict=True):
        column[:] = count / greatest - 0.5
    return features


def run_starts(trips: Trajectories, decimals: int) -> Bools:
    """Whether a point is its trip's first, or rounds to another place than the one before it."""
    starts = np.zeros(trips.n_points, dtype=np.bool_)
    for degrees in (trips.lon, trips.lat):
        starts[1:] |= np.diff(degrees.round(decimals)) != 0
    starts[trips.offsets[:-1]] = True
    return starts
