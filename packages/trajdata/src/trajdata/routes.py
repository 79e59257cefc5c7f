"""Routes: the edges that trips drive, joined up from the edges that their points lie on."""

from dataclasses import dataclass

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints
from trajdata.graph import Graph, shortest_paths

# A move back along one edge of up to this much is GPS noise. A longer one is a lap.
BACKWARD_M = 50.0


@dataclass(frozen=True, eq=False)
class Routes:
    """One route per trip. Trip ``i`` drives ``edges[offsets[i]:offsets[i + 1]]``.

    Attributes:
        step: Per point, the index of its edge within its trip's route. It never falls.
        connected: Per point, false where no path leads to it from the previous point, so that the
            route jumps. True for a trip's first point.
    """

    edges: Ints
    offsets: Ints
    step: Ints
    connected: Bools


def join(graph: Graph, edge: Ints, along_m: Floats, offsets: Ints) -> Routes:
    """Join each trip's places, given as metres along edges, by the graph's cheapest paths."""
    follows = np.flatnonzero(ragged.positions(offsets) > 0)
    same_edge = edge[follows] == edge[follows - 1]
    stays = same_edge & (along_m[follows] - along_m[follows - 1] >= -BACKWARD_M)
    moves = follows[~stays]
    paths, path_offsets = shortest_paths(graph, edge[moves - 1], edge[moves])
    path_lengths = np.diff(path_offsets)

    # Each point adds edges to its route, ending in its own: none, a path, or that edge alone.
    added = np.ones(len(edge), dtype=np.int64)
    added[follows[stays]] = 0
    added[moves] = np.maximum(path_lengths, 1)
    before = ragged.offsets_of(added)
    edges = np.repeat(edge, added)
    edges[ragged.ranges(before[moves], path_lengths)[0]] = paths
    connected = np.ones(len(edge), dtype=np.bool_)
    connected[moves] = path_lengths > 0
    step = before[1:] - 1 - np.repeat(before[offsets[:-1]], np.diff(offsets))
    return Routes(edges, before[offsets], step, connected)
