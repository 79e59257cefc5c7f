"""What the training trips say of each edge, and the edge features that follow from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from trajdata import ROAD_CLASSES, LabelledTrips, RoadNetwork, ragged
from trajdata.arrays import Floats, Ints
from trajmodels.recovery.gaps import RoutedPoints
from trajmodels.road_tasks import map_place

EDGE_FEATURES = 10 + len(ROAD_CLASSES)
# An edge's time is drawn toward that of its road class, which counts as this many passages.
_PRIOR_PASSAGES = 3.0
_PRIOR_SPEED_M_S = 8.0
# A longer delay is a stop that the driver chose, and says nothing of the edge.
_LONGEST_DELAY_S = 90.0


@dataclass(frozen=True, eq=False)
class Traffic:
    """Per edge: the mean time from end to end, and the number of passages that it rests on."""

    travel_s: Floats
    count: Ints

    @classmethod
    def of(cls, trips: LabelledTrips) -> Self:
        roads, routed = trips.roads, RoutedPoints.labelled(trips)
        # All routes on one line. The extra millimetre keeps an edge of no length apart.
        length_m = roads.length_m[routed.route] + 1e-3
        start_m = np.concatenate([[0.0], np.cumsum(length_m)])
        point_m = start_m[routed.slot] + routed.fraction * length_m[routed.slot]
        passage_s = np.diff(np.interp(start_m, np.maximum.accumulate(point_m), trips.time))
        passage_s = passage_s.clip(0, length_m / _PRIOR_SPEED_M_S + _LONGEST_DELAY_S)

        whole = ~ragged.ends(trips.routes.offsets)
        count = np.bincount(routed.route[whole], minlength=len(roads))
        total_s = np.bincount(routed.route[whole], passage_s[whole], minlength=len(roads))
        class_s = np.bincount(roads.road_class, total_s) + 1
        class_m = np.bincount(roads.road_class, count * roads.length_m) + _PRIOR_SPEED_M_S
        prior_s = roads.length_m * (class_s / class_m)[roads.road_class]
        return cls((total_s + _PRIOR_PASSAGES * prior_s) / (count + _PRIOR_PASSAGES), count)

    def edge_features(self, roads: RoadNetwork) -> NDArray[np.float32]:
        """Length, class, degrees, ends, heading, travel time and count, each of about unit size."""
        arriving = np.bincount(roads.target, minlength=roads.n_nodes)
        leaving = np.bincount(roads.source, minlength=roads.n_nodes)
        east, north = (roads.end_xy - roads.start_xy).T
        columns = [
            np.log1p(roads.length_m) - 4,
            np.eye(len(ROAD_CLASSES))[roads.road_class],
            arriving[roads.source] - 2,
            leaving[roads.target] - 2,
            map_place(roads.start_xy, roads),
            map_place(roads.end_xy, roads),
            np.arctan2(east, north) / np.pi,
            np.log1p(self.travel_s) - 2,
            np.log1p(self.count) / 2 - 1,
        ]
        return np.column_stack(columns).astype(np.float32)
