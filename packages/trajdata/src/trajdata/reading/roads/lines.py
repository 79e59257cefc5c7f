"""From lines as a file has them to a directed network: the same steps for every form."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints, Texts
from trajdata.errors import DataError
from trajdata.network import RoadNetwork
from trajdata.reading.account import Account
from trajdata.reading.ids import EXPONENT, refuse_rounded
from trajdata.reading.roads.tags import (
    NOT_FOR_CARS,
    allowed_directions,
    closed_to_cars,
    road_classes,
)

# Where fewer lines than this have a twin in the other direction, streets are stored once.
_FEW_TWINS = 0.05
_MAX_ESTIMATED_NODES = 0.1
_SAME_NODE_DEGREES = 0.001


@dataclass(frozen=True, kw_only=True)
class Lines:
    """Roads as a file has them.

    Attributes:
        offsets: Of each line's vertices. A line with none is straight between its nodes.
        ends: Shape ``(n, 2)``: the ids of the first and last node, if the file has any.
        highway: OpenStreetMap's class, in any wrapping, such as ``['primary', 'secondary']``.
        oneway: As the file spells it, if it says.
        is_directed: Whether the form stores each direction, whatever ``oneway`` says.
        locate: A line's file and row, in words.
    """

    ids: Texts
    lon: Floats
    lat: Floats
    offsets: Ints
    ends: Texts | None
    highway: Texts
    oneway: Texts | None = None
    is_directed: bool = False
    locate: Callable[[int], str]

    @property
    def end_vertices(self) -> Ints:
        """Shape ``(n, 2)``: each line's first and last vertex."""
        return np.stack([self.offsets[:-1], self.offsets[1:] - 1], axis=1)

    def take(self, rows: Ints, backward: Bools | None = None) -> "Lines":
        """These lines, with the vertices of those marked ``backward`` in reverse."""
        vertices, offsets = ragged.gather(self.offsets, rows)
        if backward is not None:
            lengths = np.diff(offsets)
            mirrored = (
                np.repeat(self.offsets[rows] + self.offsets[rows + 1] - 1, lengths) - vertices
            )
            vertices = np.where(np.repeat(backward, lengths), mirrored, vertices)
        return replace(
            self,
            ids=self.ids[rows],
            lon=self.lon[vertices],
            lat=self.lat[vertices],
            offsets=offsets,
            ends=None if self.ends is None else self.ends[rows],
            highway=self.highway[rows],
            oneway=None if self.oneway is None else self.oneway[rows],
        )

    def places(self) -> Ints:
        """Per vertex, a number that is the same for vertices within about a centimetre."""
        east, north = (
            np.rint((axis + 180) * 1e7).astype(np.int64) for axis in (self.lon, self.lat)
        )
        return np.unique(east * 2**32 + north, return_inverse=True)[1]


def network_of(lines: Lines, account: Account) -> tuple[RoadNetwork, Bools]:
    """The network, and which of its edges run against the line that they come from."""
    if lines.ends is None:
        nodes = _end_places(lines)
        account.understood["nodes"] = "where lines end at the same place"
    else:
        nodes = _node_numbers(lines.ends)
        lines = _fill_geometry(_orient(lines, nodes), nodes, account)
        _check_nodes(lines, nodes, account)

    forward, backward = _directions(lines, nodes, account)
    rows = np.concatenate([np.flatnonzero(forward), np.flatnonzero(backward)])
    against = np.arange(len(rows)) >= forward.sum()
    edges = lines.take(rows, against)
    source, target = np.where(against[:, None], nodes[rows, ::-1], nodes[rows]).T
    network = RoadNetwork(
        edge_ids=edges.ids,
        source=source,
        target=target,
        lon=edges.lon,
        lat=edges.lat,
        offsets=edges.offsets,
        road_class=road_classes(edges.highway),
    )
    return network, against


def usable(lines: Lines, account: Account) -> Lines:
    """The drivable lines whose geometry and ids can be used. The others are counted."""

    def any_vertex(marked: Bools) -> Bools:
        return np.diff(ragged.compress(lines.offsets, marked)) > 0

    lengths = np.diff(lines.offsets)
    if not lengths.any():
        raise DataError(f"there are no readable lines (first: {lines.locate(0)})")
    too_short = lengths < 2 if lines.ends is None else lengths == 1
    faults = {
        "with no readable line": too_short | any_vertex(np.isnan(lines.lon + lines.lat)),
        "whose coordinates are not degrees of longitude and latitude, in that order": any_vertex(
            (np.abs(lines.lon) > 180) | (np.abs(lines.lat) > 90)
        ),
    }
    if lines.ends is not None:
        faults["with no node id"] = (lines.ends == "").any(axis=1)
        nodes = _node_numbers(lines.ends)
        other_lines = np.bincount(nodes.ravel())[nodes] - 1 - (nodes[:, :1] == nodes[:, 1:])
        faults["with no readable line"] |= (lengths == 0) & ~other_lines.any(axis=1)
    good = account.screen("roads", faults, lambda bad: lines.locate(int(bad.argmax())))
    closed = good & closed_to_cars(lines.highway)
    account.count(NOT_FOR_CARS, int(closed.sum()))
    if not (good & ~closed).any():
        raise DataError(f"there are no drivable ways, only such as {lines.highway[good][0]!r}")
    return lines.take(np.flatnonzero(good & ~closed))


def _node_numbers(ends: Texts) -> Ints:
    """Numbers in the order of the ids. A data frame with a gap writes 7.0 for 7, and R 1e+05."""
    spellings = dict.fromkeys(ends.ravel())
    refuse_rounded("node", spellings)
    ids = {
        name: f"{Decimal(name.replace(',', '.')):.0f}"
        if EXPONENT.fullmatch(name)
        else name.removesuffix(".0")
        for name in spellings
    }
    in_order = sorted(set(ids.values()), key=lambda name: (len(name), name))
    number = {name: i for i, name in enumerate(in_order)}
    return np.array([number[ids[name]] for name in ends.ravel()], dtype=np.int64).reshape(-1, 2)


def _check_nodes(lines: Lines, nodes: Ints, account: Account) -> None:
    """Columns named like nodes may hold something else, such as the names of cross streets."""
    ends = lines.end_vertices
    apart = np.zeros(nodes.shape, dtype=np.bool_)
    for axis in (lines.lon, lines.lat):
        position = np.empty(nodes.max() + 1)
        position[nodes] = axis[ends]
        apart |= np.abs(position[nodes] - axis[ends]) > _SAME_NODE_DEGREES
    if count := int(apart.any(axis=1).sum()):
        account.notes.append(f"{count:,} roads end far from other roads with the same node id.")


def _end_places(lines: Lines) -> Ints:
    """Shape ``(n, 2)``, for the lines that have vertices."""
    drawn = np.diff(lines.offsets) > 0
    return lines.places()[lines.end_vertices[drawn]]


def _orient(lines: Lines, nodes: Ints) -> Lines:
    """Turn lines that are drawn against their nodes: a node lies where most of its lines end."""
    drawn = np.diff(lines.offsets) > 0
    pairs = nodes[drawn][:, :, None] * len(lines.lon) + _end_places(lines)[:, None, :]
    _, pair, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    votes = counts[pair].reshape(-1, 2, 2)
    backward = np.zeros(len(nodes), dtype=np.bool_)
    backward[drawn] = votes[:, 0, 1] + votes[:, 1, 0] > votes[:, 0, 0] + votes[:, 1, 1]
    return lines.take(np.arange(len(nodes)), backward)


def _fill_geometry(lines: Lines, nodes: Ints, account: Account) -> Lines:
    """Draw the lines that have no geometry straight between their nodes."""
    lengths = np.diff(lines.offsets)
    drawn = lengths > 0
    if drawn.all():
        return lines
    vertices = np.stack([lines.lon, lines.lat], axis=1)
    position = np.full((nodes.max() + 1, 2), np.nan)
    position[nodes[drawn]] = vertices[lines.end_vertices[drawn]]
    if (unknown := np.isnan(position[:, 0])).any():
        _estimate(position, nodes)
        if unknown.mean() > _MAX_ESTIMATED_NODES or np.isnan(position).any():
            raise DataError(f"the roads give no position for {unknown.sum():,} of their nodes")
        account.notes.append(
            f"The roads give no position for {unknown.sum():,} nodes. Each was put amid its "
            f"neighbours, so {unknown[nodes].any(axis=1).sum():,} edges are only roughly placed."
        )
    filled = np.insert(
        vertices, np.repeat(lines.offsets[:-1][~drawn], 2), position[nodes[~drawn].ravel()], axis=0
    )
    offsets = ragged.offsets_of(np.where(drawn, lengths, 2))
    return replace(lines, lon=filled[:, 0], lat=filled[:, 1], offsets=offsets)


def _estimate(position: Floats, nodes: Ints) -> None:
    """Put each node that has no position at the mean of its neighbours that have one."""
    links = np.concatenate([nodes, nodes[:, ::-1]])
    while len(links := links[np.isnan(position[links[:, 0], 0])]):
        node, neighbour = links[~np.isnan(position[links[:, 1], 0])].T
        if len(node) == 0:
            return
        position[node] = 0
        np.add.at(position, node, position[neighbour] / np.bincount(node)[node, None])


def _directions(lines: Lines, nodes: Ints, account: Account) -> tuple[Bools, Bools]:
    """Which lines become an edge as they are drawn, and which become one in reverse."""
    everywhere = np.ones(len(nodes), dtype=np.bool_)
    account.understood["directions"] = "as stored"
    if lines.is_directed:
        return everywhere, ~everywhere
    place = lines.places()
    onward = np.column_stack([nodes, place[lines.offsets[:-1] + 1]])
    back = np.column_stack([nodes[:, ::-1], place[lines.offsets[1:] - 2]])
    # A straight line's second vertex is its end, which the node already stands for.
    straight = np.diff(lines.offsets) == 2
    onward[straight, 2] = back[straight, 2] = -1
    key = np.unique(np.concatenate([onward, back]), axis=0, return_inverse=True)[1].reshape(2, -1)
    has_twin = np.isin(key[1], key[0])

    if lines.oneway is not None:
        forward, backward = allowed_directions(lines.oneway)
        account.understood["directions"] = "from the one-way column"
        return forward, backward & ~(forward & has_twin)
    if has_twin.mean() >= _FEW_TWINS:
        return everywhere, ~everywhere
    advice = "A column named oneway (yes or no) would settle it."
    if lines.ends is not None:
        account.notes.append(f"The roads were read as one-way, from node to node. {advice}")
        return everywhere, ~everywhere
    account.understood["directions"] = "all two-way"
    account.notes.append(f"The roads state no direction and were read as two-way. {advice}")
    return everywhere, ~has_twin
