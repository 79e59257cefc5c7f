"""A generated city as ordinary files."""

from pathlib import Path

from trajdata.city.generate import City
from trajdata.errors import DataError
from trajdata.writing import write_roads, write_trips

_README = """\
Generated data: no real street, person or trip. Made by trajmu with the seed {seed}.

trips.csv  {n_trips:,} trips, {n_points:,} points, one a row. Times are UTC. lon and lat carry GPS
           noise; edge_id and fraction (the share of that edge that lies behind) are the truth.
roads.csv  {n_edges:,} directed edges from node u to node v, with WKT geometry in WGS-84 degrees.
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
    write_trips(
        trips, trips_path, {"edge_id": roads.edge_ids[trips.edge], "fraction": trips.fraction}
    )
    write_roads(roads, roads_path)
    readme_path.write_text(
        _README.format(
            seed=city.seed, n_trips=len(trips), n_points=trips.n_points, n_edges=len(roads)
        ),
        encoding="utf-8",
    )
