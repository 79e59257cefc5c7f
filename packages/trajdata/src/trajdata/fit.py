"""Whether trips and roads belong together."""

import numpy as np

from trajdata.arrays import Floats
from trajdata.datum import gcj02_to_wgs84, wgs84_to_gcj02
from trajdata.errors import DataError
from trajdata.geometry import Box
from trajdata.network import RoadNetwork
from trajdata.trajectories import Trajectories

_SAMPLE_POINTS = 2_000
_NEAR_M = 200
_MIN_SHARE = 0.05
# In a dense grid a point that is 500 m off is still near some road, but seldom on one.
_ON_ROAD_M = 15
_DATUM_MISTAKES = {
    "the trips seem to be in GCJ-02: read them with --datum gcj02": gcj02_to_wgs84,
    "the roads seem to be in GCJ-02, or the trips were converted needlessly: use WGS-84 roads, "
    "or read the trips with --datum wgs84": wgs84_to_gcj02,
}


def check_fit(trips: Trajectories, roads: RoadNetwork) -> None:
    """Raise a ``DataError`` that names the cause if the trips don't lie on these roads.

    They may lie elsewhere, have their axes swapped, or be in another datum.
    """
    if trips.n_points == 0:
        raise DataError("there are no points to place on the roads")
    sample = np.linspace(0, trips.n_points - 1, min(trips.n_points, _SAMPLE_POINTS), dtype=np.int64)
    lon, lat = trips.lon[sample], trips.lat[sample]
    _check_datum(roads, lon, lat)
    share = _share_within(_NEAR_M, roads, lon, lat)
    if share >= _MIN_SHARE:
        return
    message = (
        f"the roads lie elsewhere than the trips: {share:.0%} of the points are within {_NEAR_M} m "
        f"of a road. The trips span {_span(Box.of(lon, lat, trim=0.01))}; "
        f"the roads span {_span(roads.bounds)}."
    )
    could_swap = np.abs(lon) <= 90
    if could_swap.any() and (
        _share_within(_NEAR_M, roads, lat[could_swap], lon[could_swap]) >= _MIN_SHARE
    ):
        message += " They would fit with longitude and latitude swapped: see --swap-axes."
    raise DataError(message)


def _check_datum(roads: RoadNetwork, lon: Floats, lat: Floats) -> None:
    share = _share_within(_ON_ROAD_M, roads, lon, lat)
    # A few points can land on a road by chance.
    far_better = 1.5 * share + 0.1 + 3 / np.sqrt(len(lon))
    for mistake, convert in _DATUM_MISTAKES.items():
        converted = _share_within(_ON_ROAD_M, roads, *convert(lon, lat))
        if converted > far_better:
            raise DataError(
                f"{mistake}. Then {converted:.0%} of the points lie within {_ON_ROAD_M} m of a "
                f"road, against {share:.0%} now."
            )


def _share_within(radius_m: float, roads: RoadNetwork, lon: Floats, lat: Floats) -> float:
    found = roads.candidates(roads.projection.to_metres(lon, lat), k=1, radius_m=radius_m)
    return float(np.mean(found.edge >= 0))


def _span(box: Box) -> str:
    return f"lon {box.west:.3f} to {box.east:.3f}, lat {box.south:.3f} to {box.north:.3f}"
