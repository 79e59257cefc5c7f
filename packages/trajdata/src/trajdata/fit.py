"""Whether trips and roads belong together."""

import numpy as np

from trajdata.arrays import Floats
from trajdata.errors import DataError
from trajdata.geometry import Box
from trajdata.network import RoadNetwork
from trajdata.trajectories import Trajectories

_SAMPLE_POINTS = 2_000
_NEAR_M = 200
_MIN_SHARE = 0.05


def check_fit(trips: Trajectories, roads: RoadNetwork) -> None:
    """Raise a ``DataError`` that names the cause if the roads lie elsewhere than the trips."""
    if trips.n_points == 0:
        raise DataError("there are no points to place on the roads")
    sample = np.linspace(0, trips.n_points - 1, min(trips.n_points, _SAMPLE_POINTS), dtype=np.int64)
    lon, lat = trips.lon[sample], trips.lat[sample]
    share = _share_near(roads, lon, lat)
    if share >= _MIN_SHARE:
        return
    message = (
        f"the roads lie elsewhere than the trips: {share:.0%} of the points are within {_NEAR_M} m "
        f"of a road. The trips span {_span(Box.of(lon, lat, trim=0.01))}; "
        f"the roads span {_span(roads.bounds)}."
    )
    if _share_near(roads, lat, lon) >= _MIN_SHARE:
        message += " They would fit with longitude and latitude swapped in one of the two."
    raise DataError(message)


def _share_near(roads: RoadNetwork, lon: Floats, lat: Floats) -> float:
    found = roads.candidates(roads.projection.to_metres(lon, lat), k=1, radius_m=_NEAR_M)
    return float(np.mean(found.edge >= 0))


def _span(box: Box) -> str:
    return f"lon {box.west:.3f} to {box.east:.3f}, lat {box.south:.3f} to {box.north:.3f}"
