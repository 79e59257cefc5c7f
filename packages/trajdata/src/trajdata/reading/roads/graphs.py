"""Roads as a networkx graph or its GraphML file, such as OSMnx makes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from trajdata.database import Database
from trajdata.errors import DataError
from trajdata.geometry import to_wgs84
from trajdata.reading import tables
from trajdata.reading.account import Account
from trajdata.reading.markup import parse_xml
from trajdata.reading.roads.lines import Lines
from trajdata.reading.roads.text import table_lines
from trajdata.reading.sources import File


def read_graphml(file: File) -> Any:
    # Here, because every process that imports the package would pay for it.
    import networkx as nx

    parse_xml(file)
    try:
        return nx.read_graphml(file.path, force_multigraph=True)
    except (nx.NetworkXError, ValueError, KeyError) as error:
        raise DataError(f"{file.name} is not readable GraphML: {error}") from error


def graph_lines(database: Database, graph: Any, name: str, scratch: Path) -> Lines:
    if not hasattr(graph, "is_multigraph"):
        raise TypeError(f"roads must be a path or a networkx graph, not {type(graph).__name__}")
    lines = table_lines(database, tables.as_csv(_rows(graph), name, scratch), Account())
    if crs := graph.graph.get("crs"):
        lon, lat = to_wgs84(lines.lon, lines.lat, str(crs))
        lines = replace(lines, lon=lon, lat=lat)
    return replace(lines, is_directed=graph.is_directed(), locate=lambda i: f"{name}, edge {i + 1}")


def _rows(graph: Any) -> Iterator[list[object]]:
    yield ["edge_id", "u", "v", "key", "highway", "oneway", "geometry"]
    keyed = graph.is_multigraph()
    for u, v, *key, edge in graph.edges(keys=True, data=True) if keyed else graph.edges(data=True):
        # An undirected OSMnx graph keeps each street's direction in these two.
        drawn = str(edge.get("from")), str(edge.get("to"))
        if not graph.is_directed() and drawn == (str(v), str(u)):
            u, v = v, u
        ends = [graph.nodes[u], graph.nodes[v]]
        places = [(end.get("x", end.get("lon")), end.get("y", end.get("lat"))) for end in ends]
        straight = "LINESTRING ({} {}, {} {})".format(*places[0], *places[1])
        yield [
            edge.get("edge_id"),
            u,
            v,
            key[0] if keyed else 0,
            edge.get("highway"),
            edge.get("oneway", False),
            edge.get("geometry", None if None in places[0] + places[1] else straight),
        ]
