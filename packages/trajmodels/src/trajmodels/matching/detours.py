"""Routes through dense trips, where one point on the wrong side of a road costs a lap."""

import numpy as np

from trajdata import RoadNetwork, Trajectories, ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.road_tasks import slots_of

# A step is a detour if it is this much longer than the straight line...
_EXCESS_M = 50.0
# ...and the excess alone would need this speed.
_EXCESS_M_S = 10.0
_ROUNDS = 6


def without_detours(
    trips: Trajectories, roads: RoadNetwork, edge: Ints, fraction: Floats, confidence: Floats
) -> Bools:
    """The points that a route should pass. Of a detour's two ends the less confident one goes.

    A trip's ends always stay.
    """
    xy = roads.projection.to_metres(trips.lon, trips.lat)
    is_end = ragged.ends(trips.offsets)
    confidence = np.where(is_end, np.inf, confidence)
    kept = np.ones(trips.n_points, dtype=np.bool_)
    for _ in range(_ROUNDS):
        points, offsets = np.flatnonzero(kept), ragged.compress(trips.offsets, kept)
        routes = roads.routes(edge[points], fraction[points], offsets)
        slot = slots_of(routes, offsets)
        length_m = roads.length_m[routes.edges]
        along_m = np.cumsum(length_m)[slot] - (1 - fraction[points]) * length_m[slot]
        excess_m = np.diff(along_m) - np.hypot(*np.diff(xy[points], axis=0).T)
        allowed_m = np.maximum(_EXCESS_M, _EXCESS_M_S * np.diff(trips.time[points]))
        is_detour = (excess_m > allowed_m) & (ragged.positions(offsets)[1:] > 0)
        before, after = points[:-1][is_detour], points[1:][is_detour]
        kept[np.where(confidence[before] < confidence[after], before, after)] = False
        kept |= is_end
    return kept
