"""What matching and recovery share: labels, sparse copies, and places on the roads."""

import numpy as np
from torch import Tensor

import trajdata
from trajdata import DataError, LabelledTrips, RoadNetwork, Routes, Trajectories, ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.nn import Packing


def with_labels(
    trips: Trajectories, roads: RoadNetwork | None
) -> tuple[LabelledTrips, dict[str, int]]:
    """Trips with road labels: their own where they have some, and otherwise the HMM's."""
    if isinstance(trips, LabelledTrips):
        return trips, {}
    if roads is None:
        raise DataError("matching and recovery need a road network")
    return trajdata.label(trips, roads)


def sparse_copy(offsets: Ints, kept_share: float, rng: np.random.Generator) -> Bools:
    """Mark both ends of each trip and ``kept_share`` of its other points, rounded, at random."""
    owner, lengths = ragged.owners(offsets), np.diff(offsets)
    # Within each trip the ends sort first, and the other points follow in a random order.
    order = np.argsort(2 * owner + np.where(ragged.ends(offsets), -0.5, rng.random(len(owner))))
    quota = 2 + np.rint(kept_share * np.maximum(lengths - 2, 0))
    kept = np.empty(len(owner), dtype=np.bool_)
    kept[order] = ragged.positions(offsets) < quota[owner]
    return kept


def map_place(xy: Floats, roads: RoadNetwork) -> Floats:
    """Coordinates in which the network fills -1 to 1, so that they hold no statistic of trips."""
    low, high = roads.xy.min(axis=0), roads.xy.max(axis=0)
    place: Floats = (2 * xy - low - high) / (high - low).max()
    return place


def slots_of(routes: Routes, offsets: Ints) -> Ints:
    """Where in ``routes.edges`` each point of the trips with these offsets lies."""
    return np.repeat(routes.offsets[:-1], np.diff(offsets)) + routes.step


def other_candidate(is_label: Tensor, by_point: Packing, rng: np.random.Generator) -> Tensor:
    """A mask of one candidate a point, drawn evenly from those that are not its label.

    A point with no other candidate keeps its label.
    """
    ranks = is_label.new_tensor(rng.permutation(len(is_label))) - len(is_label) * is_label
    return ranks == by_point.spread(by_point.max(ranks))
