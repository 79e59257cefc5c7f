"""Sparse trips whose observed points are matched and joined, and the whole trips made from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajdata import DataError, RoadNetwork, Trajectories, ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.examples import steps_around
from trajmodels.recovery.gaps import Gaps, RoutedPoints
from trajmodels.road_tasks import map_place, slots_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecoveredTrips(Trajectories):
    """Trips with their missing points filled in.

    Attributes:
        observed: Whether each point was given. Such a point is moved to its match on the roads.
        edge, fraction: Each point's place on the roads. Where no route joins the ends of a gap,
            its points lie on the straight line between them, with edge -1 and fraction 0.
    """

    observed: Bools
    edge: Ints
    fraction: Floats

    def _fields_of(self, trips: Ints) -> dict[str, object]:
        points, _ = ragged.gather(self.offsets, trips)
        return super()._fields_of(trips) | {
            "observed": self.observed[points],
            "edge": self.edge[points],
            "fraction": self.fraction[points],
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class RoutedTrips:
    """The input of recovery. It depends on the matcher but not on the model, so it can be reused.

    Attributes:
        sparse: The observed points.
        observed: Their indices among the points of the whole trips.
        offsets: Of the whole trips.
        gaps: Those that have missing points and a route.
        unrouted: Those that have missing points and no route.
    """

    sparse: Trajectories
    observed: Ints
    offsets: Ints
    gaps: Gaps
    unrouted: Gaps

    @classmethod
    def of(
        cls,
        sparse: Trajectories,
        roads: RoadNetwork,
        *,
        edge: Ints,
        fraction: Floats,
        observed: Ints,
        time: Floats,
    ) -> Self:
        """Join the matches ``edge`` and ``fraction``. ``time`` is that of every point to be."""
        routes = roads.routes(edge, fraction, sparse.offsets)
        offsets = np.append(observed, len(time))[sparse.offsets]
        # A missing point's entries are the previous observed point's, and nothing reads them.
        latest = ragged.owners(np.append(observed, len(time)))
        points = RoutedPoints(
            roads=roads,
            route=routes.edges,
            time=time,
            ends_trip=ragged.ends(offsets),
            place=map_place(roads.projection.to_metres(sparse.lon, sparse.lat), roads)[latest],
            slot=slots_of(routes, sparse.offsets)[latest],
            fraction=fraction[latest],
        )
        gaps = Gaps.between(points, observed, sparse.offsets)
        has_route, is_open = routes.connected[latest[gaps.last]], gaps.n_missing > 0
        return cls(
            sparse=sparse,
            observed=observed,
            offsets=offsets,
            gaps=gaps.take(np.flatnonzero(is_open & has_route)),
            unrouted=gaps.take(np.flatnonzero(is_open & ~has_route)),
        )

    def filled(self, missing: Ints, edge: Ints, fraction: Floats) -> RecoveredTrips:
        """The whole trips, given the places of the ``missing`` points of :attr:`gaps`."""
        routed = self.gaps.points
        edges, fractions = routed.route[routed.slot], routed.fraction.copy()
        edges[missing], fractions[missing] = edge, fraction
        xy = routed.roads.position(edges, fractions)

        off_road, gap = self.unrouted.missing()
        start, end = xy[self.unrouted.first[gap]], xy[self.unrouted.last[gap]]
        xy[off_road] = start + self.unrouted.elapsed_share(off_road, gap)[:, None] * (end - start)
        edges[off_road], fractions[off_road] = -1, 0

        observed = np.zeros(len(edges), dtype=np.bool_)
        observed[self.observed] = True
        lon, lat = routed.roads.projection.to_degrees(xy)
        return RecoveredTrips(
            lon=lon,
            lat=lat,
            time=routed.time,
            offsets=self.offsets,
            trip_ids=self.sparse.trip_ids,
            user_ids=self.sparse.user_ids,
            observed=observed,
            edge=edges,
            fraction=fractions,
        )

    def at_pace(self, per_edge: Floats) -> RecoveredTrips:
        """Fill each gap so that the time spent on an edge is in proportion to ``per_edge``."""
        legs, (missing, gap) = self.gaps.legs(), self.gaps.missing()
        share = self.gaps.elapsed_share(missing, gap)
        leg, fraction = legs.locate(legs.costs(per_edge), gap, share)
        return self.filled(missing, legs.edge[leg], fraction)


def spaced_times(
    sparse: Trajectories, interval_s: float, max_gap_s: float
) -> tuple[Floats, Ints, int]:
    """The times of whole trips with a point about every ``interval_s``.

    Also returns where the given points are among them, and how many gaps are too long to fill.
    """
    _, gap_s = steps_around(np.diff(sparse.time), sparse.offsets)
    if (gap_s < 0).any():
        raise DataError("the points of each trip must be in time order")
    is_long = gap_s > max_gap_s
    # Each given point, and the new ones that follow it.
    counts = np.rint(np.where(is_long, 0, gap_s / interval_s)).astype(np.int64).clip(1)
    runs = ragged.offsets_of(counts)
    time = sparse.time.repeat(counts) + ragged.positions(runs) * (gap_s / counts).repeat(counts)
    return time, runs[:-1], int(is_long.sum())
