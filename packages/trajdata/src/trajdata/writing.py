"""Trips and roads as ordinary tables, which the readers read back."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajdata import ragged
from trajdata.atomic import replacing
from trajdata.database import Database, connect, identifier, literal
from trajdata.errors import DataError
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.reading.sources import check_not_input
from trajdata.trajectories import Trajectories

_FORMATS = {
    ".csv": "FORMAT csv",
    ".csv.gz": "FORMAT csv, COMPRESSION gzip",
    ".tsv": r"FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
    ".jsonl": "FORMAT json",
}

_TRIPS = """
SELECT * REPLACE (replace(make_timestamp(time)::TEXT, ' ', 'T') || 'Z' AS time) FROM points"""

_ROADS = """
SELECT edge_id, u, v, highway, 'LINESTRING (' || line || ')' AS geometry
FROM edges JOIN (
    SELECT edge, string_agg(lon || ' ' || lat, ', ' ORDER BY vertex) AS line
    FROM vertices GROUP BY edge
) USING (edge)
ORDER BY edge"""

# A spreadsheet runs a cell that starts like a formula, even in quotes, unless it starts with '.
_AS_TEXT = r"""CASE
    WHEN regexp_matches({0}, '^[=+@\t\r-]') AND NOT regexp_full_match({0}, '-[\d.]+')
    THEN chr(39) || {0} ELSE {0} END"""


def write_trips(
    trips: Trajectories, path: str | Path, extra: Mapping[str, NDArray[Any]] | None = None
) -> None:
    """Write a row per point: ``trip_id``, ``user_id``, ``time`` in UTC, ``lon``, ``lat``.

    The suffix chooses the format, as for `check_writable`. The file appears whole or not at all.

    Args:
        extra: More columns, a value per point. NaN and ``None`` become empty cells.
    """
    trip = ragged.owners(trips.offsets)
    points = {
        "trip_id": trips.trip_ids[trip],
        **({} if trips.user_ids is None else {"user_id": trips.user_ids[trip]}),
        "time": np.rint(trips.time * 1e6).astype(np.int64),
        "lon": trips.lon,
        "lat": trips.lat,
        **(extra or {}),
    }
    _write(_TRIPS, {"points": points}, path)


def write_table(columns: Mapping[str, NDArray[Any]], path: str | Path) -> None:
    """Write any columns of equal length, one of them text, in the formats of `write_trips`."""
    _write("FROM given", {"given": columns}, path)


def write_roads(roads: RoadNetwork, path: str | Path) -> None:
    """Write a row per directed edge: ``edge_id``, ``u``, ``v``, ``highway``, WKT ``geometry``."""
    edges = {
        "edge": np.arange(len(roads)),
        "edge_id": roads.edge_ids,
        "u": roads.source,
        "v": roads.target,
        "highway": np.array(ROAD_CLASSES, dtype=object)[roads.road_class],
    }
    vertices = {
        "edge": ragged.owners(roads.offsets),
        "vertex": np.arange(len(roads.lon)),
        "lon": roads.lon,
        "lat": roads.lat,
    }
    _write(_ROADS, {"edges": edges, "vertices": vertices}, path)


def check_writable(path: str | Path, *inputs: object) -> None:
    """Refuse, before any work, a name with no known format or one that would replace an input."""
    _format_of(path)
    check_not_input(path, *inputs)


def _format_of(path: str | Path) -> str:
    for suffix, options in _FORMATS.items():
        if str(path).lower().endswith(suffix):
            return options
    raise DataError(f"{path} must end in one of {', '.join(_FORMATS)}")


def _write(query: str, tables: Mapping[str, Mapping[str, NDArray[Any]]], path: str | Path) -> None:
    options = _format_of(path)
    with replacing(path) as partial, connect(path) as database:
        for name, columns in tables.items():
            database.register(name, {key: np.ascontiguousarray(v) for key, v in columns.items()})
        if "csv" in options:
            query = _safe_in_spreadsheets(database, query)
        database.execute(f"COPY ({query}) TO {literal(partial)} ({options})")


def _safe_in_spreadsheets(database: Database, query: str) -> str:
    table = database.sql(query)
    texts = [
        identifier(name)
        for name, kind in zip(table.columns, table.types, strict=True)
        if str(kind) == "VARCHAR"
    ]
    guarded = ", ".join(f"{_AS_TEXT.format(name)} AS {name}" for name in texts)
    return f"SELECT * REPLACE ({guarded}) FROM ({query})"
