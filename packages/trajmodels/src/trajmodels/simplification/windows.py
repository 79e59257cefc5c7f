"""Trips cut into windows, which bound all that is quadratic in a trip's length."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from trajdata import ragged
from trajdata.arrays import Ints
from trajmodels.examples import chunks
from trajmodels.nn import Packing, Pairing

_POINTS_PER_CHUNK = 8192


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

    def in_chunks(self, trips: Ints) -> list[Ints]:
        """Every window of these trips, a few thousand points at a time, like lengths together."""
        windows, _ = ragged.gather(self.trip_offsets, trips)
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


@dataclass(frozen=True, eq=False)
class Layout:
    """The windows of a packed batch as the rows of a table, for choosing among their points.

    Attributes:
        table: The index of each window's points. A short row repeats its last.
        filled: False at those repeats.
    """

    packing: Packing
    table: Tensor
    filled: Tensor

    @classmethod
    def of(cls, offsets: Ints) -> Self:
        places = offsets[:-1, None] + np.arange(np.diff(offsets).max())
        last = offsets[1:, None] - 1
        table, filled = np.minimum(places, last), places <= last
        return cls(Packing.of(offsets), torch.from_numpy(table), torch.from_numpy(filled))

    def top(self, scores: Tensor, count: int) -> Tensor:
        """The places of each window's highest scores, best first. A short one starts over."""
        rows = scores.detach().nan_to_num()[self.table].masked_fill_(~self.filled, -torch.inf)
        best = rows.topk(min(count, rows.shape[1])).indices
        return best.gather(
            1, torch.arange(count, device=best.device) % self.packing.lengths[:, None]
        )


def padded_blocks(pairing: Pairing, *tensors: Tensor) -> list[tuple[Tensor, ...]]:
    """Packed tensors as ``(filled, *tensors)`` blocks whose tables of pairs fit in the cache."""
    padding = pairing.queries
    blocks = []
    for group in zip(padding.blocks(padding.filled), *map(padding.pad, tensors), strict=True):
        rows = max(1, 2**19 // group[0].shape[1] ** 2)
        blocks += zip(*(block.split(rows) for block in group), strict=True)
    return blocks
