"""A directed road network as flat arrays."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Ints, Texts
from trajdata.candidates import Candidates, SegmentTree, build_tree, find_candidates
from trajdata.errors import DataError
from trajdata.geometry import Box, Projection
from trajdata.graph import Graph, build_graph
from trajdata.routes import Routes, join

# What each value of ``RoadNetwork.road_class`` means, in OpenStreetMap's words.
ROAD_CLASSES = (
    "motorway",
    "trunk",
    "primary",
    "secondary",
    "tertiary",
    "residential",
    "living_street",
    "unclassified",
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RoadNetwork:
    """Directed edges. A two-way street is two of them; parallel edges and loops are allowed.

    Everywhere else an edge is its row number here, and a place on the network is an edge and the
    fraction of its length that lies behind.

    Attributes:
        edge_ids: Text, per edge: its id in the file that it came from.
        source, target: Node numbers, per edge. Any integers are accepted and renumbered from 0.
        lon, lat: WGS-84 degrees, per vertex.
        offsets: Edge ``i`` runs from its source to its target through the vertices
            ``offsets[i]`` to ``offsets[i + 1]``.
        road_class: Per edge, an index into ``ROAD_CLASSES``.
    """

    edge_ids: Texts
    source: Ints
    target: Ints
    lon: Floats
    lat: Floats
    offsets: Ints
    road_class: Ints

    def __post_init__(self) -> None:
        if len(self) < 1:
            raise DataError("the road network has no edges")
        per_edge = (self.edge_ids, self.source, self.target, self.road_class)
        if any(len(values) != len(self) for values in per_edge):
            raise DataError(f"edge_ids, source, target and road_class must each hold {len(self)}")
        if self.offsets[0] != 0 or (np.diff(self.offsets) < 2).any():
            raise DataError("offsets must start at 0 and give each edge two vertices or more")
        if not len(self.lon) == len(self.lat) == self.offsets[-1]:
            raise DataError(f"lon and lat must each hold {self.offsets[-1]} vertices")
        if not Box(-180, -90, 180, 90).contains(self.lon, self.lat).all():
            raise DataError("road coordinates must be degrees of longitude and latitude")
        if self.road_class.min() < 0 or self.road_class.max() >= len(ROAD_CLASSES):
            raise DataError(f"road_class must lie between 0 and {len(ROAD_CLASSES) - 1}")
        nodes = np.unique(np.concatenate([self.source, self.target]), return_inverse=True)[1]
        object.__setattr__(self, "source", nodes[: len(self)])
        object.__setattr__(self, "target", nodes[len(self) :])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<RoadNetwork: {len(self):,} edges, {self.n_nodes:,} nodes>"

    def __getstate__(self) -> dict[str, object]:
        # What is derived is quicker to rebuild than to send.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def n_nodes(self) -> int:
        return int(max(self.source.max(), self.target.max())) + 1

    @cached_property
    def bounds(self) -> Box:
        return Box.of(self.lon, self.lat)

    @cached_property
    def projection(self) -> Projection:
        """The metres in which this network takes and gives every ``xy``."""
        return Projection.around(self.lon, self.lat)

    @cached_property
    def xy(self) -> Floats:
        """Each vertex in metres."""
        return self.projection.to_metres(self.lon, self.lat)

    @cached_property
    def start_xy(self) -> Floats:
        return self.xy[self.offsets[:-1]]

    @cached_property
    def end_xy(self) -> Floats:
        return self.xy[self.offsets[1:] - 1]

    @cached_property
    def length_m(self) -> Floats:
        return self._along_m[self.offsets[1:] - 1] - self._along_m[self.offsets[:-1]]

    def position(self, edge: Ints, fraction: Floats) -> Floats:
        """These places in metres: the arguments' shape, with one more axis for x and y."""
        along_m = self._along_m[self.offsets[edge]] + fraction * self.length_m[edge]
        return np.stack([np.interp(along_m, self._along_m, axis) for axis in self.xy.T], axis=-1)

    def candidates(
        self, xy: Floats, *, k: int = 10, radius_m: float = 50, grow: bool = False
    ) -> Candidates:
        """The ``k`` nearest edges within ``radius_m`` of each point.

        With ``grow``, the radius of a point that has none doubles until it has one.
        """
        return find_candidates(self._tree, xy, k=k, radius_m=radius_m, grow=grow)

    def routes(self, edge: Ints, fraction: Floats, offsets: Ints, *, u_turn_m: float = 0) -> Routes:
        """Join each trip's places by shortest paths, counting a U-turn as ``u_turn_m`` more.

        A move of up to 50 m back along one edge stays on that edge.
        """
        if not len(edge) == len(fraction) == offsets[-1]:
            raise DataError(f"edge and fraction must each hold {offsets[-1]} points")
        if ((edge < 0) | (edge >= len(self))).any():
            raise DataError(f"edges run from 0 to {len(self) - 1}: leave unmatched points out")
        if not u_turn_m >= 0:
            raise DataError(f"u_turn_m must not be negative, but is {u_turn_m}")
        graph = self.graph.with_u_turn_cost(u_turn_m) if u_turn_m else self.graph
        return join(graph, edge.astype(np.int64), fraction * self.length_m[edge], offsets)

    def successors(self) -> tuple[Ints, Ints]:
        """The edges that start where each edge ends, end to end, and the offsets of those rows."""
        leaving = np.argsort(self.source, kind="stable")
        by_node = ragged.offsets_of(np.bincount(self.source, minlength=self.n_nodes))
        slots, offsets = ragged.gather(by_node, self.target)
        return leaving[slots], offsets

    @cached_property
    def graph(self) -> Graph:
        """The edge graph as the router reads it."""
        node_xy = np.empty((self.n_nodes, 2))
        node_xy[self.target], node_xy[self.source] = self.end_xy, self.start_xy
        nodes_xy = np.hstack([node_xy[self.source], node_xy[self.target]])
        return build_graph(*self.successors(), nodes_xy, self.length_m)

    @cached_property
    def _tree(self) -> SegmentTree:
        edge = ragged.owners(self.offsets)
        behind_m = self._along_m - self._along_m[self.offsets[edge]]
        return build_tree(self.xy, behind_m / np.maximum(self.length_m[edge], 1e-9), self.offsets)

    @cached_property
    def _along_m(self) -> Floats:
        """Each vertex's place on one line on which all edges lie in order, a metre apart."""
        steps = np.hypot(*np.diff(self.xy, axis=0).T)
        steps[self.offsets[1:-1] - 1] = 1.0
        return np.concatenate([[0.0], np.cumsum(steps)])
