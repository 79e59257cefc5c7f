"""One small network in every form gives the same directed edges."""

import bz2
import gzip
import json
import shutil
import struct
import sys

import networkx as nx
import numpy as np
import osmium
import pyogrio
import pytest
from pyproj import Transformer

from trajdata import ROAD_CLASSES, DataError, load_roads, read_roads

NODES = {1: (10.0, 50.0), 2: (10.01, 50.0), 3: (10.01, 50.01), 4: (10.02, 50.0)}
# From, to, bends, class, one-way. The second and third are parallel; the last is a loop.
STREETS = [
    (1, 2, [], "primary", False),
    (2, 3, [(10.012, 50.005)], "residential", False),
    (2, 3, [(10.008, 50.005)], "residential", True),
    (2, 4, [(10.015, 50.001)], "secondary", True),
    (4, 4, [(10.03, 50.0), (10.03, 50.002)], "tertiary", False),
]
ONCE = [(u, v, [NODES[u], *bends, NODES[v]], kind, one) for u, v, bends, kind, one in STREETS]
DIRECTED = ONCE + [(v, u, line[::-1], kind, one) for u, v, line, kind, one in ONCE if not one]
EXPECTED = sorted((line, kind) for _, _, line, kind, _ in DIRECTED)


def edges_of(roads):
    """Each edge's line and class, once it is checked that nodes join exactly the ends that meet."""
    vertices = list(zip(roads.lon.round(7).tolist(), roads.lat.round(7).tolist(), strict=True))
    lines = [vertices[a:b] for a, b in zip(roads.offsets, roads.offsets[1:], strict=False)]
    ends = {(u, line[0]) for u, line in zip(roads.source, lines, strict=True)}
    ends |= {(v, line[-1]) for v, line in zip(roads.target, lines, strict=True)}
    assert len(ends) == roads.n_nodes == len({place for _, place in ends})
    return sorted(zip(lines, (ROAD_CLASSES[i] for i in roads.road_class), strict=True))


def wkt(line):
    return "LINESTRING (" + ", ".join(f"{x} {y}" for x, y in line) + ")"


def table(header, row, streets):
    return "\n".join([header, *(row(*street) for street in streets)]) + "\n"


TABLES = {
    "WKT": table(
        "u,v,highway,geometry", lambda u, v, line, k, _: f'{u},{v},{k},"{wkt(line)}"', DIRECTED
    ),
    "lists with no nodes": table(
        "highway;coordinates", lambda u, v, line, k, _: f"{k};{json.dumps(line)}", DIRECTED
    ),
    "stored once": table(
        "Source,Target,Highway,One way,WKT",
        lambda u, v, line, k, one: f'{u},{v}.0,{k},{one},"{wkt(line)}"',
        ONCE,
    ),
    "node ids with an exponent": table(
        "u,v,highway,geometry",
        lambda u, v, line, k, _: f'{u}e+05,{v}00000,{k},"{wkt(line)}"',
        DIRECTED,
    ),
    "both directions and a one-way column": table(
        "u,v,highway,oneway,geometry",
        lambda u, v, line, k, one: f'{u},{v},{k},{one},"{wkt(line)}"',
        DIRECTED,
    ),
    "drawn against the nodes": table(
        "u,v,highway,oneway,geometry",
        lambda u, v, line, k, one: f'{u},{v},{k},{one},"{wkt(line[::-1])}"',
        ONCE,
    ),
    "one-way against the line": table(
        "fclass,oneway,geometry",
        lambda u, v, line, k, one: f'{k},{"T" if one else "B"},"{wkt(line[::-1])}"',
        ONCE,
    ),
    "list-valued attributes": table(
        "Roads of 2021\nu,v,highway,geometry",
        lambda u, v, line, k, _: f'''{u},{v},"['{k}_link', 'trunk']","{wkt(line)}"''',
        DIRECTED,
    ),
}


@pytest.mark.parametrize("variant", TABLES)
def test_tables(saved, variant):
    loaded = load_roads(saved(TABLES[variant]))
    assert edges_of(loaded.roads) == EXPECTED
    assert (loaded.dropped, loaded.notes) == ({}, [])


def test_both_directions_of_a_street_have_its_id(saved):
    loaded = load_roads(saved('id,oneway,wkt\n007,no,"LINESTRING (1 2, 3 4)"\n'))
    assert loaded.roads.edge_ids.tolist() == ["007", "007"]
    assert loaded.backward.tolist() == [False, True]


def test_with_no_word_on_direction_the_choice_is_noted(saved):
    bare = load_roads(saved('wkt\n"LINESTRING (1 2, 3 4)"\n'))
    assert (len(bare.roads), "two-way" in bare.notes[0]) == (2, True)
    with_nodes = load_roads(saved('u,v,wkt\na,b,"LINESTRING (1 2, 3 4)"\n'))
    assert (len(with_nodes.roads), "one-way" in with_nodes.notes[0]) == (1, True)


def test_node_ids_that_contradict_the_geometry_are_noted(saved):
    loaded = load_roads(saved(TABLES["WKT"] + '1,2,primary,"LINESTRING (11 50, 12 50)"\n'))
    assert "end far from" in loaded.notes[0]


@pytest.mark.parametrize("kind", ["footway", "Cycleway", "track_grade2", "['steps', 'path']"])
def test_ways_that_cars_cannot_use_are_left_out(saved, kind):
    row = f'1,3,"{kind}","{wkt([NODES[1], NODES[3]])}"\n'
    loaded = load_roads(saved(TABLES["WKT"] + row))
    assert edges_of(loaded.roads) == EXPECTED
    assert loaded.dropped == {"ways that cars can't use": 1}
    with pytest.raises(DataError, match="no drivable ways"):
        load_roads(saved("u,v,highway,wkt\n" + row))


@pytest.mark.parametrize("kind", ["service", "7", "Local", "['footway', 'residential']"])
def test_other_classes_are_roads(saved, kind):
    assert len(read_roads(saved(f'highway,wkt\n"{kind}","LINESTRING (1 2, 3 4)"\n'))) == 2


@pytest.mark.parametrize(
    "row",
    [
        "1,2,primary,POINT (1 2)",
        "1,2,,LINESTRING ()",
        '1,2,,"MULTILINESTRING ((1 2, 3 4), (5 6, 7 8))"',
        "Total,99,,",
        '1,2,,"[[1,400],[1,2]]"',
        '1,NA,,"[[1,4],[1,2]]"',
    ],
)
def test_a_bad_row_is_counted(saved, row):
    loaded = load_roads(saved(TABLES["WKT"] + row))
    assert edges_of(loaded.roads) == EXPECTED
    [(reason, count)] = loaded.dropped.items()
    assert (count, reason.endswith("row 10)")) == (1, True)


def test_the_edge_osm_folder(saved, tmp_path):
    edges = [
        [i, u, v, len(line), *(number for x, y in line for number in (y, x))]
        for i, (u, v, line, _, _) in enumerate(DIRECTED)
    ]
    saved("".join("\t".join(map(str, edge)) + "\n" for edge in edges), "edgeOSM.txt")
    kinds = [f"{i}\t{street[3]}\t1\n" for i, street in enumerate(DIRECTED)]
    saved("".join(reversed(kinds)), "wayTypeOSM.txt")
    roads = read_roads(tmp_path)
    assert edges_of(roads) == EXPECTED
    assert roads.edge_ids.tolist() == list("01234567")


def test_arcs_and_nodes(saved):
    saved("10\t50\n11\t51\n", "city.nodes")
    assert read_roads(saved("1\t0\n", "city.arcs")).lon.tolist() == [11, 10]


def projected(line):
    return list(Transformer.from_crs(4326, 32632, always_xy=True).itransform(line))


@pytest.mark.parametrize("directed", [True, False])
def test_graphs_and_graphml_in_any_crs(tmp_path, directed):
    graph = (nx.MultiDiGraph if directed else nx.MultiGraph)(crs="EPSG:32632")
    for node, place in reversed(NODES.items()):
        graph.add_node(node, **dict(zip("xy", *projected([place]), strict=True)))
    for u, v, line, kind, one in DIRECTED if directed else ONCE:
        shape = {"geometry": wkt(projected(line))} if len(line) > 2 else {}
        graph.add_edge(u, v, highway=kind, oneway=one, **{"from": u, "to": v}, **shape)
    nx.write_graphml(graph, tmp_path / "city.graphml")
    assert edges_of(read_roads(graph)) == EXPECTED
    assert edges_of(read_roads(tmp_path / "city.graphml")) == EXPECTED


def test_a_node_with_no_position_is_put_between_its_neighbours_and_noted():
    graph = nx.path_graph(20)
    for node in set(graph) - {5}:
        graph.add_node(node, x=node / 100, y=1)
    loaded = load_roads(graph)
    assert (loaded.roads.lon == 0.05).sum() == 4
    assert "2 edges are only roughly placed" in loaded.notes[0]


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".zip"])
def test_gis_files_in_any_crs(tmp_path, suffix):
    shapes = [
        struct.pack("<BII", 1, 2, len(line)) + np.array(projected(line)).tobytes()
        for _, _, line, _, _ in ONCE
    ]
    (tmp_path / "gis").mkdir()
    path = tmp_path / "gis" / f"roads{suffix.replace('zip', 'shp')}"
    pyogrio.raw.write(
        path,
        np.array(shapes, dtype=object),
        [np.array([s[3] for s in ONCE], dtype=object), np.array([s[4] for s in ONCE])],
        ["highway", "oneway"],
        geometry_type="LineString",
        crs="EPSG:32632",
    )
    if suffix == ".zip":
        for sidecar in (".shp.xml", ".shp.iso.xml"):
            path.with_suffix(sidecar).write_text("<metadata/>")
        path = shutil.make_archive(tmp_path / "streets", "zip", path.parent)
    assert edges_of(read_roads(path)) == EXPECTED


def test_gis_lines_are_cut_where_they_meet(saved):
    shapes = [
        ("LineString", [[1, 1], [2, 1], [3, 1], [4, 1]]),
        ("MultiLineString", [[[2, 1], [2, 2]], [[8, 8], [9, 9]]]),
        ("Point", [1, 1]),
    ]
    features = [
        {
            "type": "Feature",
            "properties": {"oneway": "yes"},
            "geometry": {"type": t, "coordinates": c},
        }
        for t, c in shapes
    ]
    steps = {"type": "LineString", "coordinates": [[3, 1], [3, 2]]}
    features.append({"type": "Feature", "properties": {"highway": "steps"}, "geometry": steps})
    text = json.dumps({"type": "FeatureCollection", "features": features})
    loaded = load_roads(saved(text, "streets.geojson"))
    assert [line for line, _ in edges_of(loaded.roads)] == [
        [(1, 1), (2, 1)],
        [(2, 1), (2, 2)],
        [(2, 1), (3, 1), (4, 1)],
        [(8, 8), (9, 9)],
    ]
    assert loaded.dropped == {"features that are not lines": 1, "ways that cars can't use": 1}


def osm(*ways):
    """Node n lies at longitude n; those from 90 up are missing."""
    nodes = sorted({n for refs, _ in ways for n in refs if n < 90})
    text = "".join(f'<node id="{n}" lon="{n}" lat="1"/>' for n in nodes)
    for i, (refs, tags) in enumerate(ways, start=1):
        text += f'<way id="{i}">' + "".join(f'<nd ref="{n}"/>' for n in refs)
        text += "".join(
            f'<tag k="{k}" v="{v}"/>' for k, v in ({"highway": "primary"} | tags).items()
        )
        text += "</way>"
    return f'<?xml version="1.0"?><osm version="0.6">{text}</osm>'


@pytest.mark.parametrize("suffix", [".osm", ".osm.gz", ".osm.bz2", ".osm.pbf"])
def test_openstreetmap(saved, tmp_path, suffix):
    text = osm(
        ([1, 2], {}),
        ([4, 3, 2], {}),
        ([3, 5, 6], {"oneway": "yes"}),
        ([6, 7, 8, 6], {"junction": "roundabout"}),
        ([4, 9], {"oneway": "-1"}),
        ([10, 11, 99, 12, 13], {"highway": "motorway"}),
        ([20, 21, 22, 20], {"oneway": "yes"}),
        ([2, 30], {"highway": "footway"}),
        ([2, 31], {"access": "private"}),
    ).encode()
    if suffix == ".osm.pbf":
        path = tmp_path / "city.osm.pbf"
        with osmium.SimpleWriter(str(path)) as writer:
            osmium.apply(str(saved(text, "city.osm")), writer)
    else:
        pack = {".osm": bytes, ".osm.gz": gzip.compress, ".osm.bz2": bz2.compress}[suffix]
        path = saved(pack(text), "city" + suffix)
    loaded = load_roads(path)
    assert [[lon for lon, _ in line] for line, _ in edges_of(loaded.roads)] == [
        [1, 2, 3],
        [3, 2, 1],
        [3, 4],
        [3, 5, 6],
        [4, 3],
        [6, 7, 8, 6],
        [9, 4],
        [10, 11],
        [12, 13],
        [20, 21, 22, 20],
    ]
    assert "3:3:6" in loaded.roads.edge_ids
    assert len(set(loaded.roads.graph.piece)) == 4
    assert loaded.dropped == {
        "ways that cars can't use": 2,
        "ways cut where they cite missing nodes": 1,
    }


ENTITY = '<!DOCTYPE x [<!ENTITY e SYSTEM "other.txt">]><x>&e;</x>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "u,v\n1,2\n", "no column of road geometry"),
        ("a.csv", "u,v,wkt\n", "no rows of roads"),
        ("a.csv", 'wkt\n"LINESTRING (532000 4556000, 532100 4556000)"\n', "not degrees"),
        ("a.csv", 'u,v,wkt\n1,1.2E+11,"LINESTRING (1 2, 3 4)"\n', "rounded the node ids"),
        ("a.osm", ENTITY, "declares XML entities"),
        ("a.graphml", ENTITY, "declares XML entities"),
        ("a.graphml", "<x/>", "not readable GraphML"),
        ("a.osm", osm(([1, 2], {"highway": "path"})), "no drivable ways"),
        ("a.osm", '<osm><node id="1" lat="north" lon="1"/></osm>', "line 1"),
        ("a.osm.pbf", "text", "not a readable PBF"),
        ("a.shp", "text", "not a readable GIS file"),
        ("a.arcs", "0\t1\n", "needs a.nodes"),
    ],
)
def test_refusals(saved, name, content, message):
    with pytest.raises(DataError, match=message):
        read_roads(saved(content, name))


def test_a_folder_must_show_which_file_is_meant(saved, tmp_path):
    saved(TABLES["WKT"], "a.csv")
    saved(TABLES["WKT"], "b.csv")
    with pytest.raises(DataError, match="name one"):
        read_roads(tmp_path)


@pytest.mark.parametrize(("name", "module"), [("a.gpkg", "pyogrio"), ("a.osm.pbf", "osmium")])
def test_a_missing_extra_says_what_to_install(saved, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(DataError, match=f"pip install {module}"):
        read_roads(saved("text", name))
