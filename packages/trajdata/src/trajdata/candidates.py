"""The edges nearest to each point, found exactly in a tree of boxes around their segments."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from trajdata import ragged
from trajdata.arrays import Floats, Ints
from trajdata.errors import DataError

_LEAF_SIZE = 12


@dataclass(frozen=True, eq=False)
class Candidates:
    """Up to ``k`` edges per point, nearest first. Of two that tie, the lower edge comes first.

    Attributes:
        edge: Shape ``(points, k)``, padded with -1. The other arrays are 0 where this is padding,
            so that they can enter a computation that is masked afterwards.
        distance_m: From the point to the nearest place on the edge.
        fraction: How far along the edge that place lies.
        xy: That place in metres, shape ``(points, k, 2)``.
    """

    edge: Ints
    distance_m: Floats
    fraction: Floats
    xy: Floats


class SegmentTree(NamedTuple):
    """A complete binary tree: node ``i`` has the children ``2 i`` and ``2 i + 1``; 1 is the root.

    Attributes:
        boxes: Per node: least x and y, greatest x and y.
        segments: Per leaf and segment: x, y and fraction of one end, then of the other.
        edges: Per leaf and segment.
    """

    boxes: Floats
    segments: Floats
    edges: Ints


def build_tree(xy: Floats, fraction: Floats, offsets: Ints) -> SegmentTree:
    """Index the edges whose vertices lie at ``xy``, each at its ``fraction`` of the edge."""
    first: Ints = np.delete(np.arange(len(xy)), offsets[1:] - 1)
    depth = max(0, math.ceil(math.log2(len(first) / _LEAF_SIZE)))
    # Repeating a few segments fills all leaves alike, and a search reports an edge only once.
    first = np.resize(first, math.ceil(len(first) / 2**depth) * 2**depth)
    middle_x, middle_y = (xy[:-1] + xy[1:]).T
    for level in range(depth):
        first = first.reshape(2**level, -1)
        x, y = middle_x[first], middle_y[first]
        wider = np.where(np.ptp(x, axis=1, keepdims=True) > np.ptp(y, axis=1, keepdims=True), x, y)
        first = np.take_along_axis(first, wider.argpartition(first.shape[1] // 2, axis=1), axis=1)
    first = first.reshape(2**depth, -1)

    # Both directions of a street store their ends in one order, so their distances tie exactly.
    step = xy[first + 1] - xy[first]
    flip = (step[..., 0] < 0) | ((step[..., 0] == 0) & (step[..., 1] < 0))
    vertices = np.column_stack([xy, fraction])
    a, b = vertices[first + flip], vertices[first + ~flip]

    boxes = np.zeros((2 * 2**depth, 4))
    low, high = np.minimum(a, b).min(axis=1)[:, :2], np.maximum(a, b).max(axis=1)[:, :2]
    for level in range(depth, -1, -1):
        boxes[2**level : 2 * 2**level] = np.hstack([low, high])
        low, high = np.minimum(low[::2], low[1::2]), np.maximum(high[::2], high[1::2])
    return SegmentTree(boxes, np.concatenate([a, b], axis=-1), ragged.owners(offsets)[first])


def find_candidates(
    tree: SegmentTree, xy: Floats, *, k: int, radius_m: float, grow: bool
) -> Candidates:
    """See ``RoadNetwork.candidates``."""
    if k < 1 or not radius_m > 0:
        raise DataError(f"k and radius_m must be positive, not {k} and {radius_m}")
    xy = np.array(xy, dtype=np.float64, order="C")
    if xy.ndim != 2 or xy.shape[1] != 2:
        raise DataError(f"xy must have the shape (points, 2), not {xy.shape}")
    shape = (len(xy), k)
    found = Candidates(np.full(shape, -1), np.zeros(shape), np.zeros(shape), np.zeros((*shape, 2)))
    stack = np.empty(64, dtype=np.int64)
    out = (found.edge, found.distance_m, found.fraction, found.xy)
    _fill(tree, xy, float(radius_m), bool(grow), stack, *out)
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _fill(
    tree: SegmentTree,
    xy: Floats,
    radius_m: float,
    grow: bool,
    stack: Ints,
    edge: Ints,
    distance_m: Floats,
    fraction: Floats,
    place: Floats,
) -> None:
    boxes, segments, edges = tree
    n_leaves, leaf_size = edges.shape
    k = edge.shape[1]
    for point in range(len(xy)):
        x, y = xy[point, 0], xy[point, 1]
        n_found = 0
        radius = radius_m
        searching = math.isfinite(x + y)
        while searching:
            reach = radius  # shrinks to the k-th distance once there are k
            stack[0], top = 1, 1
            while top:
                top -= 1
                node = stack[top]
                dx = max(boxes[node, 0] - x, x - boxes[node, 2], 0.0)
                dy = max(boxes[node, 1] - y, y - boxes[node, 3], 0.0)
                if dx * dx + dy * dy > (reach + 1e-6) * (reach + 1e-6):
                    continue
                if node < n_leaves:
                    stack[top], stack[top + 1] = 2 * node + 1, 2 * node
                    top += 2
                    continue
                leaf = node - n_leaves
                for i in range(leaf_size):
                    ax, ay = segments[leaf, i, 0], segments[leaf, i, 1]
                    bx, by = segments[leaf, i, 3], segments[leaf, i, 4]
                    t = (x - ax) * (bx - ax) + (y - ay) * (by - ay)
                    t = min(max(t / max((bx - ax) ** 2 + (by - ay) ** 2, 1e-18), 0.0), 1.0)
                    # This form is exact at both ends, so edges that meet at a junction tie.
                    px, py = (1 - t) * ax + t * bx, (1 - t) * ay + t * by
                    distance = math.sqrt((x - px) ** 2 + (y - py) ** 2)
                    if distance > reach:
                        continue
                    this = edges[leaf, i]
                    along = (1 - t) * segments[leaf, i, 2] + t * segments[leaf, i, 5]

                    # The slot to give up: this edge's own, else a free one, else the last.
                    slot = 0
                    while slot < min(n_found, k - 1) and edge[point, slot] != this:
                        slot += 1
                    if slot == n_found:
                        n_found += 1
                    elif (distance, float(this), along) >= (
                        distance_m[point, slot],
                        float(edge[point, slot]),
                        fraction[point, slot],
                    ):
                        continue
                    while slot and (
                        distance < distance_m[point, slot - 1]
                        or (
                            distance == distance_m[point, slot - 1] and this < edge[point, slot - 1]
                        )
                    ):
                        edge[point, slot] = edge[point, slot - 1]
                        distance_m[point, slot] = distance_m[point, slot - 1]
                        fraction[point, slot] = fraction[point, slot - 1]
                        place[point, slot, 0] = place[point, slot - 1, 0]
                        place[point, slot, 1] = place[point, slot - 1, 1]
                        slot -= 1
                    edge[point, slot], distance_m[point, slot] = this, distance
                    fraction[point, slot] = along
                    place[point, slot, 0], place[point, slot, 1] = px, py
                    if n_found == k:
                        reach = distance_m[point, k - 1]
            searching = grow and n_found == 0
            radius *= 2
