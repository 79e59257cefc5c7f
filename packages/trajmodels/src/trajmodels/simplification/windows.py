"""Trips cut into windows, which bound all that is quadratic in a trip's length."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from trajdata import ragged
from trajdata.arrays import Bools, Ints
from trajmodels.examples import chunks

_POINTS_PER_CHUNK = 8192
# About what one more block costs in overhead.
_PADDING_PER_BLOCK = 600


@dataclass(frozen=True, eq=False)
class Windows:
    """Each trip as the fewest equal stretches that are no longer than a given size.

    Attributes:
        offsets: The points of each window.
        trip_offsets: The windows of each trip.
    """

    offsets: Ints
    trip_offsets: Ints

    @classmethod
    def of(cls, offsets: Ints, size: int) -> Self:
        lengths = np.diff(offsets)
        counts = -(-lengths // size)
        trip_offsets = ragged.offsets_of(counts)
        trip, place = ragged.owners(trip_offsets), ragged.positions(trip_offsets)
        starts = offsets[trip] + place * lengths[trip] // counts[trip]
        return cls(np.append(starts, offsets[-1]), trip_offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def draw(self, trips: Ints, rng: np.random.Generator) -> Ints:
        """One window of each of these trips, so that a batch's size doesn't grow with them."""
        return rng.integers(self.trip_offsets[trips], self.trip_offsets[trips + 1])

    def of_trips(self, trips: Ints) -> Ints:
        return ragged.gather(self.trip_offsets, trips)[0]

    def in_chunks(self, trips: Ints) -> list[Ints]:
        """Every window of these trips, a few thousand points at a time, like lengths together."""
        windows = self.of_trips(trips)
        lengths = self.offsets[windows + 1] - self.offsets[windows]
        order = np.argsort(lengths, kind="stable")
        parts = chunks(ragged.offsets_of(lengths[order]), _POINTS_PER_CHUNK)
        return [windows[order[part]] for part in parts if len(part)]

    def points(self, windows: Ints, margin: int = 0) -> tuple[Ints, Ints]:
        """These windows' points, with up to ``margin`` more of the trip on each side; offsets."""
        trip = np.searchsorted(self.trip_offsets, windows, side="right") - 1
        first, last = (self.offsets[self.trip_offsets[edge]] for edge in (trip, trip + 1))
        starts = np.maximum(self.offsets[windows] - margin, first)
        return ragged.ranges(starts, np.minimum(self.offsets[windows + 1] + margin, last) - starts)

    def blocks(self, windows: Ints) -> list[Ints]:
        """Places in ``windows``, in groups of like length, of a few thousand points at most."""
        lengths = self.offsets[windows + 1] - self.offsets[windows]
        order, groups = np.argsort(-lengths, kind="stable"), []
        while len(order):
            longest = lengths[order[0]]
            padding = np.cumsum(longest - lengths[order[: max(_POINTS_PER_CHUNK // longest, 1)]])
            rows = np.count_nonzero(padding <= _PADDING_PER_BLOCK)
            groups.append(order[:rows])
            order = order[rows:]
        return groups

    def table(self, windows: Ints) -> tuple[Ints, Bools]:
        """A row of points for each window, padded with its last, and where it isn't padding."""
        first, last = self.offsets[windows, None], self.offsets[windows + 1, None] - 1
        places = first + np.arange((last - first).max() + 1)
        return np.minimum(places, last), places <= last


def top_places(scores: Tensor, filled: Tensor, count: int) -> Tensor:
    """The places of each row's highest scores, best first. A short row starts over."""
    scores = scores.detach().nan_to_num().masked_fill_(~filled, -torch.inf)
    best = scores.topk(min(count, scores.shape[1])).indices
    return best.gather(1, torch.arange(count, device=best.device) % filled.sum(1, keepdim=True))
