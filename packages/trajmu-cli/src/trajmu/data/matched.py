"""From a file of trips and a file of roads to a table of matched points."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import trajdata
from trajdata.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Matched:
    """What was read, and where each of its points lies."""

    loaded: trajdata.Loaded
    loaded_roads: trajdata.LoadedRoads
    matches: trajdata.Matches

    @property
    def counts(self) -> dict[str, int]:
        """The number of points with each status."""
        return {name: int((self.matches.status == name).sum()) for name in trajdata.MATCH_STATUSES}

    def write(self, path: str | Path) -> None:
        """A row per point. ``lon`` and ``lat`` are on the road or, if unmatched, the GPS fix."""
        trips, roads, found = self.loaded.trips, self.loaded_roads, self.matches
        columns = road_columns(trips, roads.roads, roads.backward, found.edge, found.fraction)
        columns |= {"status": found.status, "gps_lon": trips.lon, "gps_lat": trips.lat}
        trajdata.write_trips(trips, path, columns)


def road_columns(
    trips: trajdata.Trajectories,
    roads: trajdata.RoadNetwork,
    backward: Bools,
    edge: Ints,
    fraction: Floats,
) -> dict[str, NDArray[Any]]:
    """Each point's place in the road file's terms. One whose edge is -1 stays where it is."""
    placed = edge >= 0
    lon, lat = trips.lon.copy(), trips.lat.copy()
    xy = roads.position(edge[placed], fraction[placed])
    lon[placed], lat[placed] = np.round(roads.projection.to_degrees(xy), 7)
    direction = np.array(["forward", "backward"], dtype=object)[backward.astype(np.int64)]
    nothing = np.array([None])
    return {
        "lon": lon,
        "lat": lat,
        # An unmatched point's edge is -1, and so the value that is added last.
        "edge_id": np.append(roads.edge_ids, nothing)[edge],
        "direction": np.append(direction, nothing)[edge],
        "fraction": fraction.round(6),
    }


def match_files(
    trips: object,
    roads: object,
    out: str | Path | None = None,
    *,
    radius_m: float = 50,
    noise_m: float = 10,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Matched:
    """Match every point that can be read, with no cleaning, and write the table to ``out``.

    ``reading`` holds the options of :func:`trajdata.read_trips`.
    """
    if out is not None:
        trajdata.check_writable(out, trips, roads)
    loaded_roads = trajdata.load_roads(roads)
    loaded = trajdata.read_trips(trips, **reading)
    trajdata.check_fit(loaded.trips, loaded_roads.roads)
    matches = trajdata.match(
        loaded.trips, loaded_roads.roads, radius_m=radius_m, noise_m=noise_m, progress=progress
    )
    matched = Matched(loaded, loaded_roads, matches)
    if out is not None:
        matched.write(out)
    return matched
