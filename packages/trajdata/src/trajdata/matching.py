"""Map matching with a hidden Markov model (Newson and Krumm, ACM SIGSPATIAL 2009)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Ints, Texts
from trajdata.errors import DataError
from trajdata.graph import Workspace
from trajdata.network import RoadNetwork
from trajdata.trajectories import Trajectories
from trajdata.viterbi import Costs, Lattice, decode

MATCH_STATUSES = ("matched", "resumed", "off_road", "outlier")
_MATCHED, _RESUMED, _OFF_ROAD, _OUTLIER = range(4)

U_TURN_M = 150.0
_COSTS = Costs(beta_m=5.0, beta_m_s=1.0, max_beta_m=300.0, skip=12.0, restart=20.0, creep=2.0)
# A trip that is away from the roads for longer than this has left the network.
_MAX_AWAY_S = 20.0
# Points that stay within this many times the noise are a stop, and count as about this few.
_STOP_RADII = 4
_STOP_POINTS = 4
_CHUNK_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Matches:
    """Where each point lies on the network.

    Attributes:
        edge: Per point; -1 where it is unmatched.
        fraction: How far along that edge; NaN where it is unmatched.
        status: Per point, one of ``MATCH_STATUSES``. ``matched``: joined by a route to the trip's
            previous matched point, if any. ``resumed``: matched, but with no likely route from
            that point. ``off_road``: no road within the radius. ``outlier``: near a road, but
            not near the route of its neighbours.
        offsets: Those of the trips.
    """

    edge: Ints
    fraction: Floats
    status: Texts
    offsets: Ints

    def stretches(self) -> tuple[Ints, Ints]:
        """The matched points, and offsets that cut them wherever a trip starts or resumes."""
        points = np.flatnonzero(self.edge >= 0)
        resumed = np.flatnonzero(self.status[points] == MATCH_STATUSES[_RESUMED])
        return points, np.union1d(ragged.compress(self.offsets, self.edge >= 0), resumed)


def match(
    trips: Trajectories,
    roads: RoadNetwork,
    *,
    k: int = 10,
    radius_m: float = 50,
    noise_m: float = 10,
    progress: Callable[[float], None] | None = None,
) -> Matches:
    """The likeliest place on the roads for each point, at any sampling interval.

    Args:
        k, radius_m: A point may lie on its ``k`` nearest edges within this radius.
        noise_m: The standard deviation of a point's distance from its road.
        progress: Called with the share done.
    """
    if not noise_m > 0:
        raise DataError(f"noise_m must be positive, not {noise_m}")
    graph = roads.graph.with_u_turn_cost(U_TURN_M)
    space = Workspace.of(graph)
    edge = np.full(trips.n_points, -1)
    fraction = np.full(trips.n_points, np.nan)
    status = np.full(trips.n_points, _OFF_ROAD, dtype=np.int8)

    # Whole trips, a chunk at a time: the tables stay in the cache and memory stays flat.
    cuts = np.searchsorted(trips.offsets, np.arange(0, trips.n_points, _CHUNK_POINTS))
    for first, last in pairwise(np.union1d(cuts, [len(trips)])):
        chunk = slice(trips.offsets[first], trips.offsets[last])
        xy = roads.projection.to_metres(trips.lon[chunk], trips.lat[chunk])
        found = roads.candidates(xy, k=k, radius_m=radius_m)
        near = np.flatnonzero(found.edge[:, 0] >= 0)
        trip = ragged.owners(trips.offsets[first : last + 1])[near]
        time = trips.time[chunk].astype(np.float64)
        runs = _runs(near, trip, time)
        weight = _weights(xy[near], runs, _STOP_RADII * noise_m)
        lattice = Lattice(
            xy=xy[near],
            time=time[near],
            offsets=runs,
            edge=found.edge[near],
            along_m=(found.fraction * roads.length_m[found.edge])[near],
            emission=0.5 * (found.distance_m[near] / noise_m) ** 2 * weight[:, None],
            weight=weight,
        )
        chosen, joined = decode(graph, space, lattice, _COSTS)

        status[chunk][near] = _OUTLIER
        kept = chosen >= 0
        points, slots = near[kept], chosen[kept]
        edge[chunk][points] = found.edge[points, slots]
        fraction[chunk][points] = found.fraction[points, slots]
        opens_trip = np.diff(trip[kept], prepend=-1) > 0
        status[chunk][points] = np.where(joined[kept, slots] | opens_trip, _MATCHED, _RESUMED)
        if progress is not None:
            progress(chunk.stop / trips.n_points)
    return Matches(edge, fraction, np.array(MATCH_STATUSES, dtype=object)[status], trips.offsets)


def _runs(near: Ints, trip: Ints, time: Floats) -> Ints:
    """Offsets that cut the points near roads where a trip starts, or returns from elsewhere."""
    before, after = near[:-1], near[1:]
    # From the first to the last point that is away, so that a lone stray fix cuts nothing.
    was_away = (after - before > 1) & (time[after - 1] - time[before + 1] > _MAX_AWAY_S)
    return np.union1d([0, len(near)], np.flatnonzero(was_away | (np.diff(trip) > 0)) + 1)


def _weights(xy: Floats, runs: Ints, radius_m: float) -> Floats:
    """How much each point counts: 1 on the move, and ever less the longer a stop lasts.

    At full weight, the jitter of a car that waits by a junction adds up until it pays for a U-turn.
    """
    weight, run = np.ones(len(xy)), ragged.owners(runs)
    squares = (xy**2).sum(axis=1)
    totals = np.cumsum(np.vstack([np.zeros(3), np.column_stack([xy, squares])]), axis=0)
    stopped, size = np.arange(len(xy)), 2 * _STOP_POINTS
    while len(stopped):
        # The mean squared distance from each point to the `size` points up to it, and from it on.
        point = np.concatenate([stopped, stopped])
        start = np.concatenate([stopped - size + 1, stopped])
        in_run = (start >= runs[run[point]]) & (start + size <= runs[run[point] + 1])
        point, start = point[in_run], start[in_run]
        mean = (totals[start + size] - totals[start]) / size
        spread = mean[:, 2] - 2 * (mean[:, :2] * xy[point]).sum(axis=1) + squares[point]
        stopped = np.unique(point[spread < radius_m**2])
        weight[stopped] = _STOP_POINTS / size
        size *= 2
    # A lone stray fix in the middle of a stop belongs to it.
    inner = np.flatnonzero(~ragged.ends(runs))
    weight[inner] = np.minimum(weight[inner], np.maximum(weight[inner - 1], weight[inner + 1]))
    return weight
