"""A generated city as ordinary files."""

from pathlib import Path

import numpy as np

from trajdata import ragged
from trajdata.atomic import replacing
from trajdata.city.generate import City
from trajdata.database import connect
from trajdata.errors import DataError
from trajdata.network import ROAD_CLASSES

_README = """\
Generated data: no real street, person or trip. Made by trajmu with the seed {seed}.

trips.csv  {n_trips:,} trips, {n_points:,} points, one a row. Times are UTC. lon and lat carry GPS
           noise; edge_id and fraction (the share of that edge that lies behind) are the truth.
roads.csv  {n_edges:,} directed edges from node u to node v, with WKT geometry in WGS-84 degrees.
"""

_TRIPS = """
SELECT trip_id, user_id, replace(make_timestamp(time_us)::VARCHAR, ' ', 'T') || 'Z' AS time,
       lon, lat, edge_id, fraction
FROM points
"""

_ROADS = """
SELECT edge_id, u, v, highway, 'LINESTRING (' || vertices || ')' AS geometry
FROM edges JOIN (
    SELECT edge, string_agg(lon || ' ' || lat, ', ' ORDER BY vertex) AS vertices
    FROM vertices GROUP BY edge
) USING (edge)
ORDER BY edge
"""


def write_city(city: City, folder: str | Path, *, overwrite: bool = False) -> None:
    """Write ``trips.csv``, ``roads.csv`` and ``README.txt`` into the folder, making it if need be.

    Raises:
        DataError: If one of them exists and ``overwrite`` is not set. Nothing is written then.
    """
    folder = Path(folder).absolute()
    trips_path, roads_path, readme_path = paths = [
        folder / name for name in ("trips.csv", "roads.csv", "README.txt")
    ]
    if folder.is_file():
        raise DataError(f"{folder} is a file: name a folder")
    if not overwrite and (existing := [path.name for path in paths if path.exists()]):
        raise DataError(f"{folder} already holds {', '.join(existing)}: choose another folder")

    trips, roads = city.trips, city.roads
    trip = ragged.owners(trips.offsets)
    tables = {
        "points": {
            "trip_id": trips.trip_ids[trip],
            "user_id": np.asarray(trips.user_ids)[trip],
            "time_us": np.rint(trips.time * 1e6).astype(np.int64),
            "lon": trips.lon,
            "lat": trips.lat,
            "edge_id": roads.edge_ids[trips.edge],
            "fraction": trips.fraction,
        },
        "edges": {
            "edge": np.arange(len(roads)),
            "edge_id": roads.edge_ids,
            "u": roads.source,
            "v": roads.target,
            "highway": np.array(ROAD_CLASSES, dtype=object)[roads.road_class],
        },
        "vertices": {
            "edge": ragged.owners(roads.offsets),
            "vertex": np.arange(len(roads.lon)),
            "lon": roads.lon,
            "lat": roads.lat,
        },
    }
    with (
        replacing(trips_path) as trips_file,
        replacing(roads_path) as roads_file,
        connect(folder) as database,
    ):
        for name, columns in tables.items():
            database.register(name, columns)
        database.sql(_TRIPS).write_csv(str(trips_file))
        database.sql(_ROADS).write_csv(str(roads_file))
    readme_path.write_text(
        _README.format(
            seed=city.seed, n_trips=len(trips), n_points=trips.n_points, n_edges=len(roads)
        ),
        encoding="utf-8",
    )
