"""OpenStreetMap XML and PBF: the drivable ways, as edges from junction to junction."""

from array import array
from collections.abc import Mapping, Sequence

import numba
import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Ints
from trajdata.errors import DataError
from trajdata.reading.account import Account
from trajdata.reading.ids import distinct
from trajdata.reading.markup import parse_xml
from trajdata.reading.roads.extras import extra
from trajdata.reading.roads.lines import Lines
from trajdata.reading.roads.tags import DRIVABLE, NOT_FOR_CARS, allowed_directions, road_classes
from trajdata.reading.sources import File

_MINOR_SERVICE = {"parking_aisle", "driveway", "drive-through", "emergency_access"}


class _Extract:
    """A file's nodes and drivable ways."""

    def __init__(self) -> None:
        self.node_ids, self.lon, self.lat = array("q"), array("d"), array("d")
        self.refs, self.lengths = array("q"), array("q")
        self.ways: list[tuple[str, str, str]] = []
        self.not_drivable = 0

    def add_node(self, node_id: int, lon: float, lat: float) -> None:
        self.node_ids.append(node_id)
        self.lon.append(lon)
        self.lat.append(lat)

    def add_way(self, way_id: str, refs: Sequence[int], tags: Mapping[str, str]) -> bool:
        """Whether the way was taken."""
        highway = tags.get("highway", "")
        access = tags.get("motorcar") or tags.get("motor_vehicle") or tags.get("access")
        closed = access in ("no", "private") or tags.get("area") == "yes"
        if highway not in DRIVABLE or closed or tags.get("service") in _MINOR_SERVICE:
            self.not_drivable += bool(highway)
            return False
        implied = highway == "motorway" or tags.get("junction") in ("roundabout", "circular")
        self.ways.append((way_id, highway, tags.get("oneway", "yes" if implied else "no")))
        self.refs.extend(refs)
        self.lengths.append(len(refs))
        return True


def osm_lines(file: File, account: Account) -> Lines:
    extract = _from_pbf(file) if file.suffix == ".pbf" else _from_xml(file)
    account.count(NOT_FOR_CARS, extract.not_drivable)
    if not (extract.ways and extract.node_ids):
        raise DataError(f"{file.name} holds no drivable ways with their nodes")
    way_ids, highway, oneway = np.array(extract.ways, dtype=object).T
    node_ids, first = np.unique(extract.node_ids, return_index=True)
    refs = np.asarray(extract.refs)
    node = np.minimum(node_ids.searchsorted(refs), len(node_ids) - 1)
    present = node_ids[node] == refs
    way = ragged.owners(ragged.offsets_of(extract.lengths))
    account.count("ways cut where they cite missing nodes", len(np.unique(way[~present])))

    joined = (way[:-1] == way[1:]) & present[:-1] & present[1:] & (node[:-1] != node[1:])
    steps = np.stack([node[:-1], node[1:], way[:-1]], axis=1)[joined]
    forward, backward = allowed_directions(oneway)
    steps = np.concatenate(
        [steps[forward[steps[:, 2]]], steps[backward[steps[:, 2]]][:, [1, 0, 2]]]
    )
    if len(steps) == 0:
        raise DataError(f"{file.name} lacks the nodes of its ways")
    _, once = np.unique(steps[:, 0] * len(node_ids) + steps[:, 1], return_index=True)
    source, target, way = steps[once].T.copy()

    passes = _passes_through(source, target, road_classes(highway)[way], len(node_ids))
    order, offsets = _chains(source, target, passes)
    head, tail = order[offsets[:-1]], order[offsets[1:] - 1]
    vertices = first[np.insert(target[order], offsets[:-1], source[head])]
    ends = node_ids[np.stack([source[head], target[tail]], axis=1)].astype(str).astype(object)
    ids = distinct(way_ids[way[head]] + ":" + ends[:, 0] + ":" + ends[:, 1])
    return Lines(
        ids=ids,
        lon=np.asarray(extract.lon)[vertices],
        lat=np.asarray(extract.lat)[vertices],
        offsets=offsets + np.arange(len(offsets)),
        ends=ends,
        highway=highway[way[head]],
        is_directed=True,
        locate=lambda line: f"{file.name}, way {way_ids[way[head[line]]]}",
    )


def _from_xml(file: File) -> _Extract:
    extract = _Extract()
    element: dict[str, str] = {}
    refs: list[int] = []
    tags: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal element, refs, tags
        if tag == "nd" and "ref" in attributes:
            refs.append(int(attributes["ref"]))
        elif tag == "tag":
            tags[attributes["k"]] = attributes["v"]
        elif tag in ("node", "way", "relation"):
            element, refs, tags = attributes, [], {}
        # Overpass's "out geom" gives the positions on the way's own nodes.
        if "lat" in attributes and (
            node := attributes.get({"node": "id", "nd": "ref"}.get(tag, ""))
        ):
            extract.add_node(int(node), float(attributes["lon"]), float(attributes["lat"]))

    def end(tag: str) -> None:
        if tag == "way" and element.get("action") != "delete":
            extract.add_way(element["id"], refs, tags)

    parse_xml(file, start, end)
    return extract


def _from_pbf(file: File) -> _Extract:
    osmium = extra("osmium", "pbf", file.name)
    extract = _Extract()
    try:
        reader = osmium.FileProcessor(osmium.io.File(str(file.path), "pbf")).with_locations()
        reader.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
        for way in reader.with_filter(osmium.filter.KeyFilter("highway")):
            nodes = list(way.nodes)
            if extract.add_way(str(way.id), [node.ref for node in nodes], dict(way.tags)):
                for node in nodes:
                    if node.location.valid():
                        extract.add_node(node.ref, node.lon, node.lat)
    except RuntimeError as error:
        raise DataError(f"{file.name} is not a readable PBF file: {error}") from error
    return extract


def _passes_through(source: Ints, target: Ints, road_class: Ints, n_nodes: int) -> Bools:
    """Whether each node merely bends one road, whose class and directions stay the same."""
    links = np.unique(np.minimum(source, target) * n_nodes + np.maximum(source, target))
    neighbours = np.bincount(np.concatenate(np.divmod(links, n_nodes)), minlength=n_nodes)
    classes = np.zeros(n_nodes, dtype=np.int64)
    for end in (source, target):
        np.bitwise_or.at(classes, end, 1 << road_class)
    balanced = np.bincount(source, minlength=n_nodes) == np.bincount(target, minlength=n_nodes)
    passes: Bools = (neighbours == 2) & balanced & (classes & (classes - 1) == 0)
    return passes


@numba.njit(cache=True)
def _chains(source: Ints, target: Ints, passes: Bools) -> tuple[Ints, Ints]:
    """The steps, which are sorted by source, in chains from junction to junction."""
    order, offsets = np.empty(len(source), np.int64), [0]
    seen = np.zeros(len(source), np.bool_)
    done = 0
    # What the first round leaves are rings with no junction on them.
    for rings in (False, True):
        for first in range(len(source)):
            if seen[first] or (passes[source[first]] and not rings):
                continue
            step = first
            while not seen[step]:
                seen[step], order[done] = True, step
                done += 1
                if passes[target[step]]:
                    onward = int(np.searchsorted(source, target[step]))
                    step = onward + 1 if target[onward] == source[step] else onward
            offsets.append(done)
    return order, np.array(offsets)
