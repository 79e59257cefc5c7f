"""A* search from edge to edge. Its states are edges, not nodes, so that a turn can have a cost."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csgraph, csr_array

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints


class Graph(NamedTuple):
    """The edge graph of a road network, in the form that compiled code reads.

    Attributes:
        offsets, successor: The turns out of each edge, as ragged rows.
        turn_m: The cost of each turn.
        cost_m: The cost of each edge. The search is exact as long as none is below the straight
            line between the edge's nodes.
        nodes_xy: Per edge: x and y of its source, then of its target.
        piece: Per edge: which piece of the network it lies in, ignoring direction.
        downstream: Per edge: whether it can be reached from the core of its piece, which is the
            largest strongly connected part.
    """

    offsets: Ints
    successor: Ints
    turn_m: Floats
    cost_m: Floats
    nodes_xy: Floats
    piece: Ints
    downstream: Bools

    def with_u_turn_cost(self, u_turn_m: float) -> "Graph":
        """The same graph, where turning back to the node just left costs this much."""
        came_from = self.nodes_xy[ragged.owners(self.offsets), :2]
        turns_back = (came_from == self.nodes_xy[self.successor, 2:]).all(axis=1)
        is_loop = (self.nodes_xy[:, :2] == self.nodes_xy[:, 2:]).all(axis=1)
        return self._replace(turn_m=float(u_turn_m) * (turns_back & ~is_loop[self.successor]))


class Workspace(NamedTuple):
    """Memory that searches share, so that one costs only what it visits.

    Attributes:
        cost_m: After a search, the least cost of arriving at the start of each edge.
        previous: The edge before each on that path.
        root: Which of the origins that path starts from.
        touched: The edges that the last search reached, ended by -1.
    """

    cost_m: Floats
    previous: Ints
    root: Ints
    touched: Ints
    heap_key: Floats
    heap_edge: Ints

    @classmethod
    def of(cls, graph: Graph) -> "Workspace":
        # An origin's turns can be pushed twice: at the start, and when another origin reaches it.
        n_edges, n_pushes = len(graph.cost_m), 2 * len(graph.successor) + 2
        return cls(
            np.full(n_edges, np.inf),
            np.empty(n_edges, dtype=np.int64),
            np.empty(n_edges, dtype=np.int64),
            np.full(n_edges + 1, -1),
            np.empty(n_pushes),
            np.empty(n_pushes, dtype=np.int64),
        )


def build_graph(successor: Ints, offsets: Ints, nodes_xy: Floats, length_m: Floats) -> Graph:
    n_edges = len(length_m)
    ones = np.ones(len(successor))
    turns = csr_array((ones, (ragged.owners(offsets), successor)), shape=(n_edges, n_edges))
    piece = csgraph.connected_components(turns, connection="weak")[1].astype(np.int64)
    part = csgraph.connected_components(turns, connection="strong")[1]
    largest_first = np.argsort(-np.bincount(part)[part], kind="stable")
    cores = largest_first[np.unique(piece[largest_first], return_index=True)[1]]
    downstream = np.isfinite(csgraph.dijkstra(turns, indices=cores, min_only=True))
    # Where a file's geometry stops short of its nodes, the gap must be paid for too.
    cost_m = np.maximum(length_m, np.hypot(*(nodes_xy[:, 2:] - nodes_xy[:, :2]).T))
    return Graph(offsets, successor, np.zeros(len(successor)), cost_m, nodes_xy, piece, downstream)


def shortest_paths(graph: Graph, origins: Ints, goals: Ints) -> tuple[Ints, Ints]:
    """The edges after each origin up to and including its goal, and the offsets of those rows.

    A row is empty where there is no path. From an edge to itself the path is a lap.
    """
    n_edges = len(graph.cost_m)
    pairs, which = np.unique(origins.astype(np.int64) * n_edges + goals, return_inverse=True)
    origins, goals = np.divmod(pairs, n_edges)
    workspace = Workspace.of(graph)
    lengths = np.zeros(len(pairs), dtype=np.int64)
    chunks, done = [np.empty(0, dtype=np.int64)], 0
    while done < len(pairs):
        chunk = np.empty(n_edges + 2**16, dtype=np.int64)
        done, used = _trace(graph, workspace, origins, goals, done, lengths, chunk)
        chunks.append(chunk[:used].copy())
    slots, offsets = ragged.gather(ragged.offsets_of(lengths), which)
    return np.concatenate(chunks)[slots], offsets


@njit(cache=True, nogil=True)
def search(
    graph: Graph,
    space: Workspace,
    origins: Ints,
    starts_m: Floats,
    x: float,
    y: float,
    goals: Ints,
    limits_m: Floats,
) -> None:
    """Search from the origins' ends, at the costs ``starts_m``, towards goals that lie near (x, y).

    Afterwards ``space.cost_m[goal]`` is the least cost for each goal that can be reached within
    its limit, and above the limit for the others.
    """
    offsets, successor, turn_m, edge_m, nodes_xy, _, downstream = graph
    cost_m, previous, root, touched, heap_key, heap_edge = space
    n_touched = 0
    while touched[n_touched] >= 0:
        cost_m[touched[n_touched]] = math.inf
        n_touched += 1
    # No path leads from a core to a goal upstream of it: don't flood the core to find that out.
    enter_core = False
    for goal in goals:
        enter_core |= downstream[goal]

    n_touched = n_heap = n_done = 0
    edge, behind_m, origin, n_started = origins[0], starts_m[0], 0, 1
    while True:
        for turn in range(offsets[edge], offsets[edge + 1]):
            onto, cost = successor[turn], behind_m + turn_m[turn]
            if cost >= cost_m[onto] - 1e-6 or (downstream[onto] and not enter_core):
                continue
            if cost_m[onto] == math.inf:
                touched[n_touched] = onto
                n_touched += 1
            cost_m[onto], previous[onto], root[onto] = cost, edge, origin
            ahead_m = math.sqrt((nodes_xy[onto, 2] - x) ** 2 + (nodes_xy[onto, 3] - y) ** 2)
            key = cost + edge_m[onto] + ahead_m
            n_heap += 1
            slot = n_heap
            while slot > 1 and heap_key[slot >> 1] > key:
                heap_key[slot], heap_edge[slot] = heap_key[slot >> 1], heap_edge[slot >> 1]
                slot >>= 1
            heap_key[slot], heap_edge[slot] = key, onto

        if n_started < len(origins):
            edge, behind_m, origin = origins[n_started], starts_m[n_started], n_started
            n_started += 1
            continue

        # A goal is done once nothing left in the heap can beat its cost or its limit.
        while n_heap and n_done < len(goals):
            goal = goals[n_done]
            ahead_m = math.sqrt((nodes_xy[goal, 0] - x) ** 2 + (nodes_xy[goal, 1] - y) ** 2)
            if heap_key[1] < min(cost_m[goal], limits_m[n_done]) + ahead_m:
                break
            n_done += 1
        if n_heap == 0 or n_done == len(goals):
            break

        edge = heap_edge[1]
        behind_m, origin = cost_m[edge] + edge_m[edge], root[edge]
        key, last = heap_key[n_heap], heap_edge[n_heap]
        n_heap -= 1
        slot = 1
        while 2 * slot <= n_heap:
            child = 2 * slot + (heap_key[2 * slot + 1] < heap_key[2 * slot])
            if heap_key[child] >= key:
                break
            heap_key[slot], heap_edge[slot] = heap_key[child], heap_edge[child]
            slot = child
        heap_key[slot], heap_edge[slot] = key, last
    touched[n_touched] = -1


@njit(cache=True, nogil=True)
def _trace(
    graph: Graph,
    space: Workspace,
    origins: Ints,
    goals: Ints,
    first: int,
    lengths: Ints,
    out: Ints,
) -> tuple[int, int]:
    """Write paths into ``out`` until it is full. Returns the next pair and the space used."""
    used, no_start, no_limit = 0, np.zeros(1), np.full(1, np.inf)
    for pair in range(first, len(origins)):
        origin, goal = origins[pair], goals[pair]
        if graph.piece[origin] != graph.piece[goal]:
            continue
        x, y = graph.nodes_xy[goal, 0], graph.nodes_xy[goal, 1]
        one = slice(pair, pair + 1)
        search(graph, space, origins[one], no_start, x, y, goals[one], no_limit)
        if space.cost_m[goal] == math.inf:
            continue
        length, edge = 1, space.previous[goal]
        while edge != origin:
            length, edge = length + 1, space.previous[edge]
        if used + length > len(out):
            return pair, used
        edge = goal
        for slot in range(used + length - 1, used - 1, -1):
            out[slot], edge = edge, space.previous[edge]
        lengths[pair] = length
        used += length
    return len(origins), used
