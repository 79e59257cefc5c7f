"""TRMMA's input: gaps as packed tensors.

Gaps are sorted from the most missing points to the fewest, and missing points by step and then by
gap. So the gaps still running at any step are the first ones, and its points lie side by side.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from trajdata import ragged
from trajdata.arrays import Bools, Floats, Ints
from trajmodels.nn import Packing, Pairing, as_floats
from trajmodels.recovery.gaps import Gaps

END_FEATURES = 6
LEG_FEATURES = 8
POINT_FEATURES = 7
# A vehicle drifts from the timetable as a Brownian bridge does: t seconds into a long gap, by
# about sqrt(_DRIFT_S * t) seconds. This is only where training starts from.
_DRIFT_S = 4.0


@dataclass(frozen=True, eq=False)
class Choices:
    """Some missing points, each with the run of legs that it chooses among."""

    leg: Tensor
    point: Tensor
    offsets: Tensor

    def part(self, points: slice, pairs: slice) -> Self:
        offsets = self.offsets[points.start : points.stop + 1] - pairs.start
        return type(self)(self.leg[pairs], self.point[pairs] - points.start, offsets)


@dataclass(frozen=True, eq=False, kw_only=True)
class GapBatch:
    """What is known of some gaps without labels."""

    # Per observed end, two to a gap.
    ends: Tensor
    ends_to_ends: Pairing
    # Per gap.
    hour: Tensor
    leg_offsets: Tensor
    # Per leg.
    by_gap: Packing
    legs_to_legs: Pairing
    legs_to_ends: Pairing
    edge: Tensor
    position: Tensor
    leg_features: Tensor
    travel_s: Tensor
    covered: Tensor  # From which fraction of the edge to which.
    # Per missing point.
    gap: Tensor
    point_features: Tensor
    elapsed_share: Tensor
    drift: Tensor
    choices: Choices
    # Where each step's points and choices begin. On the host, since they steer a loop.
    step_offsets: NDArray[np.int64]

    @classmethod
    def of(
        cls, gaps: Gaps, edge_features: NDArray[np.float32], travel_s: Floats, window: int
    ) -> Self:
        """The gaps must come in the order of :func:`longest_first`."""
        routed, legs, duration_s = gaps.points, gaps.legs(), gaps.duration_s
        leg_s, leg_m = legs.costs(travel_s), legs.costs(routed.roads.length_m)
        # How late the vehicle is on the timetable, and how fast it went.
        pace = np.column_stack(
            [
                np.log((duration_s + 1) / (ragged.sums(leg_s, legs.offsets) + 1)),
                np.log1p(ragged.sums(leg_m, legs.offsets) / duration_s) - 2,
            ]
        )
        leg_features: list[NDArray[np.floating]] = [
            edge_features[legs.edge],
            *legs.shares(leg_s),
            *legs.shares(leg_m),
            legs.low,
            legs.high,
            2 * pace.repeat(gaps.n_edges, axis=0),
        ]

        ends = np.stack([gaps.first, gaps.last], axis=1)
        end_features = [
            routed.place[ends],
            routed.fraction[ends],
            routed.ends_trip[ends],
            np.broadcast_to([-1.0, 1.0], ends.shape),
            np.log1p(duration_s[:, None] * [0, 1] / 60),
        ]

        points, gap, point_offsets = by_step(gaps)
        share, span_s = gaps.elapsed_share(points, gap), duration_s[gap]
        point_features = [
            4 * share - 2,
            np.log1p(share * span_s / 15) - 1.5,
            np.log1p((1 - share) * span_s / 15) - 1.5,
            np.log1p((routed.time[points] - routed.time[points - 1]).clip(0) / 15),
            pace[gap],
            routed.fraction[gaps.last][gap],
        ]

        # Each point's window is centred on the leg that the timetable gives it.
        count = np.minimum(gaps.n_edges, window)[gap]
        begin = legs.locate(leg_s, gap, share)[0] - window // 2
        begin = begin.clip(legs.offsets[gap], legs.offsets[gap + 1] - count)
        leg, choice_offsets = ragged.ranges(begin, count)
        choices = (leg, ragged.owners(choice_offsets), choice_offsets)

        end_offsets = 2 * np.arange(len(gaps) + 1)
        return cls(
            ends=as_floats(np.dstack(end_features).reshape(-1, END_FEATURES)),
            ends_to_ends=Pairing.of(end_offsets),
            hour=torch.from_numpy(hour_slot(routed.time[gaps.first])),
            leg_offsets=torch.from_numpy(legs.offsets),
            by_gap=Packing.of(legs.offsets),
            legs_to_legs=Pairing.of(legs.offsets),
            legs_to_ends=Pairing.of(legs.offsets, end_offsets),
            edge=torch.from_numpy(legs.edge),
            position=torch.from_numpy(ragged.positions(legs.offsets)),
            leg_features=as_floats(np.column_stack(leg_features)),
            travel_s=as_floats(leg_s),
            covered=as_floats(np.column_stack([legs.low, legs.high])),
            gap=torch.from_numpy(gap),
            point_features=as_floats(np.column_stack(point_features)),
            elapsed_share=as_floats(share),
            drift=as_floats(np.sqrt(share * (1 - share) * _DRIFT_S / span_s) + 1e-3),
            choices=Choices(*map(torch.from_numpy, choices)),
            step_offsets=np.column_stack([point_offsets, choice_offsets[point_offsets]]),
        )

    def steps(self) -> Iterator[tuple[slice, slice]]:
        """The points and the choices of each step."""
        for (point, pair), (next_point, next_pair) in pairwise(self.step_offsets.tolist()):
            yield slice(point, next_point), slice(pair, next_pair)


@dataclass(frozen=True, eq=False, kw_only=True)
class Labels:
    """Where the missing points of a batch really were."""

    # Per missing point.
    leg: Tensor
    fraction: Tensor
    forced: Tensor  # Whether the next step is told this, and not what the model made of it.
    points_by_trip: Packing
    # Per choice.
    is_label: Tensor
    choices_by_trip: Packing
    # Per leg: its edge's length, and how far along the gap's route that edge starts.
    length_m: Tensor
    start_m: Tensor

    @classmethod
    def of(cls, gaps: Gaps, batch: GapBatch, trip: Ints, n_trips: int, forced: Bools) -> Self:
        """``trip`` is given per gap."""
        routed, (points, gap, _) = gaps.points, by_step(gaps)
        leg_offsets, choices = batch.leg_offsets.numpy(), batch.choices
        leg = torch.from_numpy(
            routed.slot[points] + (leg_offsets[:-1] - routed.slot[gaps.first])[gap]
        )
        length_m = routed.roads.length_m[batch.edge.numpy()]
        start_m = np.cumsum(length_m) - length_m
        owner = torch.from_numpy(trip[gap])
        choice_owner = owner[choices.point]
        return cls(
            leg=leg,
            fraction=as_floats(routed.fraction[points]),
            forced=torch.from_numpy(forced),
            points_by_trip=Packing(owner, owner.bincount(minlength=n_trips)),
            is_label=(choices.leg == leg[choices.point]).float(),
            choices_by_trip=Packing(choice_owner, choice_owner.bincount(minlength=n_trips)),
            length_m=as_floats(length_m),
            start_m=as_floats(start_m - start_m[leg_offsets[:-1]].repeat(gaps.n_edges)),
        )

    def along_m(self, leg: Tensor, fraction: Tensor) -> Tensor:
        return self.start_m[leg] + fraction * self.length_m[leg]


def longest_first(gaps: Gaps) -> Ints:
    return np.argsort(-gaps.n_missing, kind="stable")


def by_step(gaps: Gaps) -> tuple[Ints, Ints, Ints]:
    """The missing points in the order of a batch, the gap of each, and the offsets of the steps."""
    points, gap = gaps.missing()
    step = points - gaps.first[gap] - 1
    order = np.argsort(step, kind="stable")
    # With nothing missing there is one empty step, so that outputs exist and have a gradient.
    return points[order], gap[order], ragged.offsets_of(np.bincount(step, minlength=1))


def hour_slot(time: Floats) -> Ints:
    """The hour in UTC, plus 24 at the weekend. 1970 began on a Thursday."""
    day, hour = np.divmod((time // 3600).astype(np.int64), 24)
    slot: Ints = hour + 24 * ((day + 3) % 7 >= 5)
    return slot
