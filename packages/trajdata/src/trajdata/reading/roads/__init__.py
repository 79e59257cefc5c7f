"""The one way in for roads."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from trajdata.arrays import Bools
from trajdata.database import Database, connect
from trajdata.errors import DataError
from trajdata.network import RoadNetwork
from trajdata.reading.account import Account
from trajdata.reading.roads import text
from trajdata.reading.roads.gis import gis_lines
from trajdata.reading.roads.graphs import graph_lines, read_graphml
from trajdata.reading.roads.lines import Lines, network_of, usable
from trajdata.reading.roads.osm import osm_lines
from trajdata.reading.sources import File, find_files

_TABLE = "an edge a row"
_SIDECAR = re.compile(r"\.(shp|aux)\.(.+\.)?xml$", re.IGNORECASE)
_FORMS = {
    **dict.fromkeys([".osm", ".xml", ".pbf"], "OpenStreetMap"),
    **dict.fromkeys([".geojson", ".json", ".shp", ".gpkg", ".fgb"], "GIS"),
    **dict.fromkeys([".csv", ".tsv", ".geo", ".parquet", ".jsonl"], _TABLE),
    ".graphml": "GraphML",
    ".arcs": "arcs and nodes",
    "edgeosm.txt": "edgeOSM.txt",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class LoadedRoads(Account):
    """Roads, with an account of how they were read.

    Attributes:
        backward: Per edge: whether it runs against its row in the file, as the second direction
            of a street that is stored once does. Both directions have that row's id.
    """

    roads: RoadNetwork
    backward: Bools


def load_roads(source: object) -> LoadedRoads:
    """Roads from a file, a folder, an archive or a networkx graph, and what was left out."""
    account = Account()
    is_path = isinstance(source, str | PathLike)
    name = str(source) if is_path else "the graph"
    with TemporaryDirectory(prefix="trajdata-") as folder, connect(name) as database:
        scratch = Path(folder)
        if is_path:
            lines = _read(database, _road_file(find_files(name, scratch), name), account, scratch)
        else:
            account.understood["form"] = "a graph"
            lines = graph_lines(database, source, name, scratch)
    roads, backward = network_of(usable(lines, account), account)
    return LoadedRoads(roads=roads, backward=backward, **vars(account))


def read_roads(source: object) -> RoadNetwork:
    """The network that `load_roads` gives, without the account."""
    return load_roads(source).roads


def _form_of(file: File) -> str | None:
    return _FORMS.get(file.path.name.lower()) or _FORMS.get(file.suffix)


def _road_file(files: list[File], source: str) -> File:
    if len(files) == 1:
        return files[0]
    files = [file for file in files if _form_of(file) and not file.is_empty]
    files = [file for file in files if not _SIDECAR.search(file.path.name)]
    likely = [file for file in files if any(w in file.path.name.lower() for w in ("edge", "road"))]
    files = likely or files
    if not files:
        raise DataError(f"{source} holds no file of roads")
    if len(files) > 1:
        names = ", ".join(file.name for file in files[:3]) + (", ..." if files[3:] else "")
        raise DataError(f"{source} holds several files that may be roads; name one: {names}")
    return files[0]


def _read(database: Database, file: File, account: Account, scratch: Path) -> Lines:
    form = account.understood["form"] = _form_of(file) or _TABLE
    match form:
        case "OpenStreetMap":
            return osm_lines(file, account)
        case "GIS":
            return gis_lines(file, account)
        case "GraphML":
            return graph_lines(database, read_graphml(file), file.name, scratch)
        case "arcs and nodes":
            return text.arc_lines(database, file)
        case "edgeOSM.txt":
            return text.edge_osm_lines(database, file)
    return text.table_lines(database, file, account)
