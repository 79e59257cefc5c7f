"""The way in for trips and the way in for roads."""

from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np

from trajdata import ragged
from trajdata.errors import DataError, Dropped
from trajdata.network import ROAD_CLASSES, RoadNetwork
from trajdata.trajectories import Trajectories


@dataclass(frozen=True)
class Loaded:
    trips: Trajectories
    dropped: Dropped


def _connect(path: Path) -> duckdb.DuckDBPyConnection:
    if not path.exists():
        raise DataError(f"{path} does not exist")
    if path.stat().st_size == 0:
        raise DataError(f"{path} is empty")
    return duckdb.connect(config={"autoinstall_known_extensions": False})


def read_trips(source: str | Path) -> Loaded:
    """Trips from the Porto CSV, or from a CSV with a point a row."""
    table = _connect(Path(source)).read_csv(str(source), all_varchar=True)
    if "POLYLINE" in table.columns:
        rows = table.select(
            "TRIP_ID trip_id, TAXI_ID user_id, TIMESTAMP::DOUBLE t, POLYLINE::DOUBLE[][] p"
        ).fetchnumpy()
        filled = np.array([len(p) > 0 for p in rows["p"]])
        offsets = ragged.offsets_of([len(p) for p in rows["p"][filled]])
        lon, lat = np.stack(np.concatenate(rows["p"][filled])).T.copy()
        time = rows["t"][filled][ragged.owners(offsets)] + 15 * ragged.positions(offsets)
        first, dropped = np.flatnonzero(filled), {"trips with no points": int((~filled).sum())}
    else:
        rows = table.select(
            "trip_id, user_id, lon::DOUBLE lon, lat::DOUBLE lat, "
            "coalesce(try_cast(time AS DOUBLE), epoch(try_cast(time AS TIMESTAMP))) t"
        ).fetchnumpy()
        first = np.flatnonzero(np.r_[True, rows["trip_id"][1:] != rows["trip_id"][:-1]])
        lon, lat, time, dropped = rows["lon"], rows["lat"], rows["t"], {}
        offsets = np.r_[first, len(lon)]
    ids = {"trip_ids": rows["trip_id"][first], "user_ids": rows["user_id"][first]}
    return Loaded(Trajectories(lon=lon, lat=lat, time=time, offsets=offsets, **ids), dropped)


def read_roads(source: str | Path) -> RoadNetwork:
    """Roads from an ``edgeOSM.txt`` folder, or from a CSV with WKT geometry."""
    path = Path(source)
    db = _connect(path)
    if path.is_dir():
        cells = [line.split() for line in (path / "edgeOSM.txt").read_text().splitlines()]
        kinds = [line.split()[1] for line in (path / "wayTypeOSM.txt").read_text().splitlines()]
        rows = [(*c[:3], kind, c[:3:-1]) for c, kind in zip(cells, kinds, strict=True)]
        lines = [np.array(row[4], dtype=float).reshape(-1, 2)[::-1] for row in rows]
    else:
        table = db.read_csv(str(path), all_varchar=True)
        u, v = (
            next(c for c in table.columns if c in names)
            for names in (("u", "source", "from_node_id"), ("v", "target", "to_node_id"))
        )
        edge = "edge_id" if "edge_id" in table.columns else "(row_number() OVER () - 1)::TEXT"
        kind = "highway" if "highway" in table.columns else "''"
        numbers = "regexp_extract_all(geometry, '-?[0-9.]+')"
        rows = table.select(f"{edge}, {u}, {v}, {kind}, {numbers}").fetchall()
        lines = [np.array(row[4], dtype=float).reshape(-1, 2) for row in rows]
    classes = {name: code for code, name in enumerate(ROAD_CLASSES)}
    lon, lat = np.concatenate(lines).T.copy()
    return RoadNetwork(
        edge_ids=np.array([row[0] for row in rows], dtype=object),
        source=np.array([int(row[1]) for row in rows]),
        target=np.array([int(row[2]) for row in rows]),
        lon=lon,
        lat=lat,
        offsets=ragged.offsets_of([len(line) for line in lines]),
        road_class=np.array([classes.get(row[3].removesuffix("_link"), 7) for row in rows]),
    )
