"""The one place where implausible points and trips are removed."""

import math

import numba
import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints
from trajdata.errors import DataError, Dropped
from trajdata.geometry import Box
from trajdata.trajectories import Trajectories

_METRES_PER_DEGREE = 111_195.0
# The longest run of stray points that is bridged. It keeps the work linear on pure noise.
_LONGEST_BRIDGE = 256


def clean(
    trips: Trajectories,
    *,
    min_points: int = 10,
    max_speed_m_s: float = 50.0,
    min_length_m: float = 0.0,
    box: Box | None = None,
) -> tuple[Trajectories, Dropped]:
    """The plausible trips, and counts of what was removed.

    A GPS jump costs points, not the trip: the fewest points are removed that leave time rising
    and no step faster than ``max_speed_m_s``. Then trips are dropped that leave ``box``, or
    have fewer than ``min_points`` points, or are shorter than ``min_length_m``.
    """
    if not max_speed_m_s > 0:
        raise DataError(f"max_speed_m_s must be above 0, not {max_speed_m_s}")
    keep, length_m = _plausible(trips.lon, trips.lat, trips.time, trips.offsets, max_speed_m_s)
    jumps = trips.n_points - int(keep.sum())
    dropped = {f"points that repeat a time or jump faster than {max_speed_m_s:g} m/s": jumps}

    lengths = np.diff(ragged.compress(trips.offsets, keep))
    rules = {
        f"trips with fewer than {min_points} points": lengths < min_points,
        f"trips shorter than {min_length_m:g} m": length_m < min_length_m,
    }
    if box is not None:
        outside = keep & ~box.contains(trips.lon, trips.lat)
        rules["trips that leave the box"] = np.diff(ragged.compress(trips.offsets, outside)) > 0
    good = np.ones(len(trips), dtype=np.bool_)
    for reason, broken in rules.items():
        dropped[reason] = int((good & broken).sum())
        good &= ~broken

    keep &= np.repeat(good, trips.lengths)
    cleaned = Trajectories(
        lon=trips.lon[keep],
        lat=trips.lat[keep],
        time=trips.time[keep],
        offsets=ragged.offsets_of(lengths[good]),
        trip_ids=trips.trip_ids[good],
        user_ids=None if trips.user_ids is None else trips.user_ids[good],
    )
    return cleaned, {reason: count for reason, count in dropped.items() if count}


@numba.njit(cache=True)
def _plausible(
    lon: Floats, lat: Floats, time: Floats, offsets: Ints, max_speed_m_s: float
) -> tuple[Bools, Floats]:
    """Each trip's largest chain of points that is feasible at this speed, and its length.

    Among equally large chains the shortest wins, which removes a spike and not its neighbour.
    """
    keep = np.zeros(len(lon), dtype=np.bool_)
    length_m = np.zeros(len(offsets) - 1)
    for trip in range(len(offsets) - 1):
        start, n = offsets[trip], offsets[trip + 1] - offsets[trip]
        if n == 0:
            continue
        # Of the best chain that ends at each point: its size, length and last point but one.
        size, metres, previous = np.ones(n, np.int64), np.zeros(n), np.full(n, -1)
        largest_so_far = np.ones(n, np.int64)
        last = 0
        for i in range(1, n):
            here = start + i
            narrowing = math.cos(math.radians(lat[here]))
            for j in range(i - 1, max(i - 2 - _LONGEST_BRIDGE, -1), -1):
                if largest_so_far[j] + 1 < size[i]:
                    break
                east = ((lon[here] - lon[start + j] + 180) % 360 - 180) * narrowing
                north = lat[here] - lat[start + j]
                step_m = _METRES_PER_DEGREE * math.sqrt(east * east + north * north)
                step_s = time[here] - time[start + j]
                feasible = step_s > 0 and step_m <= max_speed_m_s * step_s
                if feasible and (size[j] + 1, -metres[j] - step_m) > (size[i], -metres[i]):
                    size[i], metres[i], previous[i] = size[j] + 1, metres[j] + step_m, j
            if (size[i], -metres[i]) > (size[last], -metres[last]):
                last = i
            largest_so_far[i] = size[last]
        length_m[trip] = metres[last]
        while last >= 0:
            keep[start + last] = True
            last = previous[last]
    return keep, length_m
