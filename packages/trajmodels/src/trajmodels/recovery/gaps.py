"""The gaps between observed points, and the stretch of route that each one covers.

A *slot* is an index into a flat array of route edges. A route may pass an edge twice, so a place
along it is a slot and a fraction.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from trajdata import LabelledTrips, RoadNetwork, ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.road_tasks import map_place, slots_of


@dataclass(frozen=True, eq=False, kw_only=True)
class RoutedPoints:
    """The points of whole trips, missing ones included, along the trips' routes.

    The input of a model is every point's time, and the rest for observed points only.
    """

    roads: RoadNetwork
    route: Ints
    time: Floats
    ends_trip: Bools
    place: Floats
    slot: Ints
    fraction: Floats

    @classmethod
    def labelled(cls, trips: LabelledTrips) -> Self:
        """Every point at its label."""
        return cls(
            roads=trips.roads,
            route=trips.routes.edges,
            time=trips.time,
            ends_trip=ragged.ends(trips.offsets),
            place=map_place(trips.roads.projection.to_metres(trips.lon, trips.lat), trips.roads),
            slot=slots_of(trips.routes, trips.offsets),
            fraction=trips.fraction,
        )


@dataclass(frozen=True, eq=False)
class Gaps:
    """Gap ``i`` lies between the observed points ``first[i]`` and ``last[i]``."""

    points: RoutedPoints
    first: Ints
    last: Ints

    @classmethod
    def between(cls, points: RoutedPoints, observed: Ints, offsets: Ints) -> Self:
        """The gaps of the sparse trips ``observed[offsets[i]:offsets[i + 1]]``, in order."""
        later = np.flatnonzero(ragged.positions(offsets) > 0)
        return cls(points, observed[later - 1], observed[later])

    def __len__(self) -> int:
        return len(self.first)

    def take(self, gaps: Ints) -> Self:
        return type(self)(self.points, self.first[gaps], self.last[gaps])

    @property
    def n_missing(self) -> Ints:
        return self.last - self.first - 1

    @property
    def n_edges(self) -> Ints:
        return self.points.slot[self.last] - self.points.slot[self.first] + 1

    @property
    def duration_s(self) -> Floats:
        return np.maximum(self.points.time[self.last] - self.points.time[self.first], 1e-3)

    def missing(self) -> tuple[Ints, Ints]:
        """The missing points, gap by gap, and the gap of each."""
        points, offsets = ragged.ranges(self.first + 1, self.n_missing)
        return points, ragged.owners(offsets)

    def elapsed_share(self, points: Ints, gap: Ints) -> Floats:
        time = self.points.time
        return ((time[points] - time[self.first[gap]]) / self.duration_s[gap]).clip(0, 1)

    def legs(self) -> "Legs":
        points = self.points
        slots, offsets = ragged.ranges(points.slot[self.first], self.n_edges)
        low, high = np.zeros(len(slots)), np.ones(len(slots))
        low[offsets[:-1]] = points.fraction[self.first]
        high[offsets[1:] - 1] = points.fraction[self.last]
        # A parked vehicle's second fix may lie a little behind its first.
        return Legs(points.route[slots], low, np.maximum(high, low), offsets)


@dataclass(frozen=True, eq=False)
class Legs:
    """The routes of some gaps, end to end. A leg is an edge, from one fraction to another."""

    edge: Ints
    low: Floats
    high: Floats
    offsets: Ints

    def costs(self, per_edge: Floats) -> Floats:
        """Each leg's part of its edge's length or time. Never zero, so that shares exist."""
        return (self.high - self.low) * per_edge[self.edge] + 1e-3

    def shares(self, costs: Floats) -> tuple[Floats, Floats]:
        """The share of its gap's cost that lies behind each leg's start, and behind its end."""
        owner = ragged.owners(self.offsets)
        share = costs / ragged.sums(costs, self.offsets)[owner]
        end = np.cumsum(share) - owner
        return end - share, end

    def locate(self, costs: Floats, gap: Ints, share: Floats) -> tuple[Ints, Floats]:
        """The leg and the edge's fraction at which this share of a gap's cost is spent."""
        start, end = self.shares(costs)
        leg = np.searchsorted(end + ragged.owners(self.offsets), gap + share)
        leg = leg.clip(self.offsets[gap], self.offsets[gap + 1] - 1)
        part = ((share - start[leg]) / (end[leg] - start[leg])).clip(0, 1)
        return leg, self.low[leg] + part * (self.high[leg] - self.low[leg])
