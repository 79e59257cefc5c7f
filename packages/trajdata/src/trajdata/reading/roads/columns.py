"""The roles that a road table's columns play, whichever format holds the table."""

from collections.abc import Callable, Mapping

import numpy as np

from trajdata.arrays import Floats, Ints, Texts
from trajdata.reading.account import Account
from trajdata.reading.ids import MISSING
from trajdata.reading.roads.lines import Lines
from trajdata.reading.tables import Layout

VOCABULARY = {
    role: names.split()
    for role, names in {
        "geometry": "geometry geom wkt coordinates coords polyline thegeom geometrywkt linestring",
        "id": "edgeid linkid roadid segmentid geoid id fid gid osmid wayid",
        # Where OSMnx stores a street once, from and to hold its direction, and u and v don't.
        "source": "from u source fromnodeid fromnode sourcenode startnode src",
        "target": "to v target tonodeid tonode targetnode endnode dst",
        "key": "key",
        "highway": "highway fclass roadclass highwaytype roadtype class",
        "oneway": "oneway isoneway",
    }.items()
}


def roles_of(layout: Layout, account: Account) -> dict[str, int]:
    found = layout.find(VOCABULARY)
    if not {"source", "target"} <= set(found):
        found = {role: i for role, i in found.items() if role not in ("source", "target", "key")}
    if "key" in found and "id" in found and layout.names[found["id"]] == "osmid":
        # OSMnx names an edge by its nodes and key; a way's id is shared by many.
        del found["id"]
    account.understood.update({f"{role} column": layout.names[i] for role, i in found.items()})
    return found


def lines_of(
    cells: Mapping[str, Texts],
    lon: Floats,
    lat: Floats,
    offsets: Ints,
    locate: Callable[[int], str],
) -> Lines:
    """Lines from the text of each role's column. With no id, a line is its row's number from 0."""
    n_lines = len(offsets) - 1
    cells = {role: np.where(np.isin(cell, MISSING), "", cell) for role, cell in cells.items()}
    cells = {role: column for role, column in cells.items() if column.astype(bool).any()}
    has_nodes = "source" in cells and "target" in cells
    if "id" in cells:
        ids = cells["id"]
    elif "key" in cells and has_nodes:
        ids = cells["source"] + "-" + cells["target"] + "-" + cells["key"]
    else:
        ids = np.full(n_lines, "", dtype=object)
    return Lines(
        ids=np.where(ids == "", np.arange(n_lines).astype(str).astype(object), ids),
        lon=lon,
        lat=lat,
        offsets=offsets,
        ends=np.stack([cells["source"], cells["target"]], axis=1) if has_nodes else None,
        highway=cells.get("highway", np.full(n_lines, "", dtype=object)),
        oneway=cells.get("oneway"),
        locate=locate,
    )
