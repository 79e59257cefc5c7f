"""The same trips or roads in each form that the readers take."""

import json
from datetime import UTC, datetime

import networkx
import numpy as np

import trajdata

PORTO_HEADER = (
    '"TRIP_ID","CALL_TYPE","ORIGIN_CALL","ORIGIN_STAND","TAXI_ID","TIMESTAMP","DAY_TYPE",'
    '"MISSING_DATA","POLYLINE"\n'
)


def porto_line(number, start, polyline):
    taxi = 20_000_000 + number % 442
    return f'"{number}","C","","","{taxi}","{start:.0f}","A","False","{polyline}"\n'


def polyline(points):
    return json.dumps(np.round(points, 6).tolist(), separators=(",", ":"))


def _each(trips):
    """Each trip's number, and its rows of time, longitude and latitude."""
    points = np.column_stack([trips.time, trips.lon, trips.lat]).round(6)
    return enumerate(np.split(points, trips.offsets[1:-1]))


def _clock(time, layout="%Y-%m-%d %H:%M:%S"):
    return datetime.fromtimestamp(time, UTC).strftime(layout)


def _porto(trips, path):
    lines = (porto_line(n, rows[0, 0], polyline(rows[:, 1:])) for n, rows in _each(trips))
    path.write_text(PORTO_HEADER + "".join(lines))


def _beijing(trips, path):
    lines = (";".join(f"{n},{t:.0f},{x},{y}" for t, x, y in rows) for n, rows in _each(trips))
    path.write_text("\n".join(lines))


def _didi(trips, path):
    lines = (f"d{n},o{n},{t:.0f},{x},{y}" for n, rows in _each(trips) for t, x, y in rows)
    path.write_text("\n".join(lines))


def _tdrive(trips, path):
    lines = (f"{n},{_clock(t)},{x},{y}" for n, rows in _each(trips) for t, x, y in rows)
    path.write_text("\n".join(lines))


def _geolife(trips, folder):
    header = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track\n0\n"
    for n, rows in _each(trips):
        path = folder / f"{n % 100:03}" / "Trajectory" / f"{n}.plt"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (f"{y},{x},0,0,0,{_clock(t, '%Y-%m-%d,%H:%M:%S')}\n" for t, x, y in rows)
        path.write_text(header + "".join(lines))


def _track(trips, folder):
    folder.mkdir()
    for n, rows in _each(trips):
        lines = (f"{x}\t{y}\t{t - rows[0, 0]}\n" for t, x, y in rows)
        (folder / f"{n}.track").write_text("".join(lines))


def _gpx(trips, path):
    point = '<trkpt lon="{1}" lat="{2}"><time>{0}Z</time></trkpt>'.format
    segments = (
        "".join(point(_clock(t, "%Y-%m-%dT%H:%M:%S"), x, y) for t, x, y in rows)
        for _, rows in _each(trips)
    )
    body = "".join(f"<trk><trkseg>{segment}</trkseg></trk>" for segment in segments)
    path.write_text(f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>')


#: Form → a file's name, and how to write it.
TRIP_FORMS = {
    "Porto": ("porto.csv", _porto),
    "CSV, a point a row": ("trips.csv", trajdata.write_trips),
    "Parquet": ("trips.parquet", trajdata.write_trips),
    "JSON Lines": ("trips.jsonl", trajdata.write_trips),
    "Beijing": ("beijing.txt", _beijing),
    "DiDi": ("didi.csv", _didi),
    "T-Drive": ("tdrive.txt", _tdrive),
    "GeoLife": ("geolife", _geolife),
    ".track": ("tracks", _track),
    "GPX": ("trips.gpx", _gpx),
}


def _edges(roads):
    """Each edge's number, nodes and vertices."""
    lines = np.split(np.column_stack([roads.lon, roads.lat]).round(7), roads.offsets[1:-1])
    return zip(range(len(roads)), roads.source, roads.target, lines, strict=True)


def _edge_osm(roads, folder):
    folder.mkdir()
    lines = (
        "\t".join(map(str, [n, u, v, len(line), *line[:, ::-1].ravel()]))
        for n, u, v, line in _edges(roads)
    )
    (folder / "edgeOSM.txt").write_text("\n".join(lines))


def _geojson(roads, path):
    features = [
        {
            "type": "Feature",
            "properties": {"u": int(u), "v": int(v)},
            "geometry": {"type": "LineString", "coordinates": line.tolist()},
        }
        for _, u, v, line in _edges(roads)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _graphml(roads, path):
    graph = networkx.MultiDiGraph(crs="epsg:4326")
    for _, u, v, line in _edges(roads):
        for node, (x, y) in ((u, line[0]), (v, line[-1])):
            graph.add_node(int(node), x=str(x), y=str(y))
        wkt = f"LINESTRING ({', '.join(f'{x} {y}' for x, y in line)})"
        graph.add_edge(int(u), int(v), geometry=wkt)
    networkx.write_graphml(graph, path)


def _osm(roads, path):
    nodes, ways = {}, []
    tags = '<tag k="highway" v="residential"/><tag k="oneway" v="yes"/>'
    for n, _, _, line in _edges(roads):
        ids = [nodes.setdefault(tuple(vertex), len(nodes) + 1) for vertex in line]
        ways.append(f'<way id="{n + 1}">{"".join(map(_NODE_REFERENCE, ids))}{tags}</way>')
    placed = (f'<node id="{i}" lon="{x}" lat="{y}"/>' for (x, y), i in nodes.items())
    path.write_text(f'<osm version="0.6">{"".join(placed)}{"".join(ways)}</osm>')


_NODE_REFERENCE = '<nd ref="{}"/>'.format

ROAD_FORMS = {
    "CSV with WKT": ("roads.csv", trajdata.write_roads),
    "edgeOSM.txt": ("roads", _edge_osm),
    "GeoJSON": ("roads.geojson", _geojson),
    "GraphML": ("roads.graphml", _graphml),
    "OpenStreetMap XML": ("roads.osm", _osm),
}
