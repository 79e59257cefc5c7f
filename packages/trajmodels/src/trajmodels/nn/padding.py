"""Packed tokens as rectangular blocks, for the work that relates every pair of a row's tokens.

Rows go into a few groups of like length, so that one long trip doesn't make a whole batch long.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from trajdata import ragged
from trajdata.arrays import Ints

#: A CPU's products and softmax are up to five times faster on whole vectors of this many floats.
LANES = 16 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 8
# One more group costs about as much as this many more pairs of tokens.
_PAIRS_PER_GROUP = 2500


def groups_by_length(lengths: Ints) -> list[Ints]:
    """The rows of each group. Rows join a longer group where that is cheaper than a new one."""
    padded = -(-lengths // LANES) * LANES
    sizes, counts = np.unique(padded, return_counts=True)
    limits: list[int] = []
    for size, count in zip(sizes[::-1].tolist(), counts[::-1].tolist(), strict=True):
        if not limits or count * (limits[0] ** 2 - size**2) > _PAIRS_PER_GROUP:
            limits.insert(0, size)
    group = np.searchsorted(limits, padded)
    return [np.flatnonzero(group == number) for number in range(len(limits))]


@dataclass(frozen=True, eq=False)
class Padding:
    """A layout of packed tokens in blocks of shape ``(rows, length)``, one block to a group."""

    shapes: list[tuple[int, int]]
    token_of_slot: Tensor
    slot_of_token: Tensor
    filled: Tensor

    @classmethod
    def of(cls, offsets: Ints, groups: list[Ints], multiple: int = 1) -> Self:
        """Each block's length is a multiple of ``multiple``."""
        lengths, order = np.diff(offsets), np.concatenate(groups)
        sizes = [len(rows) for rows in groups]
        longest = [-(-int(lengths[rows].max()) // multiple) * multiple for rows in groups]
        padded = np.repeat(longest, sizes)
        places, _ = ragged.ranges(offsets[order], padded)
        # An empty slot repeats its row's last token, so that no other row's NaN can reach it.
        tokens = np.minimum(places, (offsets[order + 1] - 1).repeat(padded))
        filled = tokens == places
        slots = np.empty(offsets[-1], dtype=np.int64)
        slots[tokens[filled]] = np.flatnonzero(filled)
        shapes = list(zip(sizes, longest, strict=True))
        return cls(shapes, *map(torch.from_numpy, (tokens, slots, filled)))

    def by_head(self, heads: int) -> "Padding":
        """The layout of tokens that are each cut in ``heads`` parts, each part a row of its own."""
        head = torch.arange(heads, device=self.filled.device)
        tokens = torch.cat(
            [
                (block[:, None] + head[:, None]).flatten()
                for block in self.blocks(self.token_of_slot * heads)
            ]
        )
        filled = torch.cat([block.repeat(1, heads).flatten() for block in self.blocks(self.filled)])
        used = filled.nonzero().squeeze(1)
        slots = torch.empty_like(used).scatter_(0, tokens.index_select(0, used), used)
        return Padding([(rows * heads, n) for rows, n in self.shapes], tokens, slots, filled)

    def blocks(self, slots: Tensor) -> list[Tensor]:
        parts = slots.split_with_sizes([rows * length for rows, length in self.shapes])
        rest = slots.shape[1:]
        return [part.view(*shape, *rest) for part, shape in zip(parts, self.shapes, strict=True)]
