"""Trips with a place on the roads for every point, and how the matcher makes them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trajdata import ragged
from trajdata.arrays import Floats, Ints
from trajdata.errors import DataError, Dropped
from trajdata.fit import check_fit
from trajdata.matching import U_TURN_M, Matches, match
from trajdata.network import RoadNetwork
from trajdata.routes import Routes
from trajdata.trajectories import Trajectories


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledTrips(Trajectories):
    """Trips that each follow one connected route and never move backward along it.

    Attributes:
        edge, fraction: Each point's place on the roads.
        routes: Each trip's route, from its first point's edge to its last point's.
        roads: The network that the edges are rows of.
    """

    edge: Ints
    fraction: Floats
    routes: Routes
    roads: RoadNetwork

    def __post_init__(self) -> None:
        super().__post_init__()
        if not len(self.edge) == len(self.fraction) == len(self.routes.step) == self.n_points:
            raise DataError(f"edge, fraction and routes.step must each hold {self.n_points} points")
        if len(self.routes.offsets) != len(self.offsets):
            raise DataError(f"routes must hold {len(self)} routes")

    def _fields_of(self, trips: Ints) -> dict[str, object]:
        points, _ = ragged.gather(self.offsets, trips)
        slots, offsets = ragged.gather(self.routes.offsets, trips)
        step, connected = self.routes.step[points], self.routes.connected[points]
        return super()._fields_of(trips) | {
            "edge": self.edge[points],
            "fraction": self.fraction[points],
            "routes": Routes(self.routes.edges[slots], offsets, step, connected),
            "roads": self.roads,
        }


def label(
    trips: Trajectories,
    roads: RoadNetwork,
    *,
    min_points: int = 10,
    progress: Callable[[float], None] | None = None,
) -> tuple[LabelledTrips, Dropped]:
    """Match dense trips and keep the longest connected stretch of each, if it has ``min_points``.

    Returns the labelled trips in their old order, and counts of what was dropped, by reason.
    """
    check_fit(trips, roads)
    matches = match(trips, roads, progress=progress)
    kept, points, offsets = _longest_stretches(matches, min_points)
    n_matched = int(np.diff(ragged.compress(trips.offsets, matches.edge >= 0))[kept].sum())
    dropped = {
        f"trips that don't follow the roads for {min_points} points": len(trips) - len(kept),
        "points that match no road": int(trips.lengths[kept].sum()) - n_matched,
        "points outside their trip's longest matched stretch": n_matched - len(points),
    }
    edge, fraction = matches.edge[points], matches.fraction[points]
    del matches  # Routing needs the most memory.

    routes = roads.routes(edge, fraction, offsets, u_turn_m=U_TURN_M)
    fraction = _never_falling(fraction, routes.offsets[ragged.owners(offsets)] + routes.step)
    labelled = LabelledTrips(
        lon=trips.lon[points],
        lat=trips.lat[points],
        time=trips.time[points],
        offsets=offsets,
        trip_ids=trips.trip_ids[kept],
        user_ids=None if trips.user_ids is None else trips.user_ids[kept],
        edge=edge,
        fraction=fraction,
        routes=routes,
        roads=roads,
    )
    return labelled, {reason: count for reason, count in dropped.items() if count}


def _longest_stretches(matches: Matches, min_points: int) -> tuple[Ints, Ints, Ints]:
    """The trips with a long enough stretch, and the points and offsets of each one's longest."""
    matched, stretches = matches.stretches()
    sizes = np.diff(stretches)
    trip = matches.offsets.searchsorted(matched[stretches[:-1]], "right") - 1
    longest_first = np.argsort(-sizes, kind="stable")
    longest = longest_first[np.unique(trip[longest_first], return_index=True)[1]]
    longest = longest[sizes[longest] >= min_points]
    if len(longest) == 0:
        raise DataError(f"no trip follows the roads for {min_points} points in a row")
    slots, offsets = ragged.gather(stretches, longest)
    return trip[longest], matched[slots], offsets


def _never_falling(fraction: Floats, visit: Ints) -> Floats:
    """Even out the backward moves within each visit to an edge.

    The running maximum alone would push a waiting car forward by its noise, so this is the mean of
    that and of the running minimum from the other end.
    """
    # Complex numbers compare by their real part first, so each visit starts afresh.
    keyed = visit + 1j * fraction
    highest_so_far = np.maximum.accumulate(keyed).imag
    lowest_to_come = np.minimum.accumulate(keyed[::-1]).imag[::-1]
    return np.asarray((highest_so_far + lowest_to_come) / 2)
