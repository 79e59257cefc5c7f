"""Attention through torch's own kernel, which takes rectangles: for accelerators and float64."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from trajdata.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Padding:
    """Rows in groups of like length, so that one long trip doesn't make a whole batch long.

    Attributes:
        groups: For each, a table of its rows' queries, one of their keys, and which keys are real.
        slots: Where each query is among those of all the tables.
    """

    groups: list[tuple[Tensor, ...]]
    slots: Tensor

    @classmethod
    @torch.inference_mode(False)  # A later pass over the same batch may need gradients.
    def of(cls, query_offsets: Ints, key_offsets: Ints, device: torch.device) -> Self:
        longer = np.maximum(np.diff(query_offsets), np.diff(key_offsets))
        size_class = np.ceil(np.log2(longer.clip(16)))
        groups, slots, used = [], np.empty(query_offsets[-1], dtype=np.int64), 0
        for each in np.unique(size_class):
            queries, real_queries = _table(query_offsets, size_class == each)
            tables = queries, *_table(key_offsets, size_class == each)
            groups.append(tuple(torch.as_tensor(table, device=device) for table in tables))
            slots[queries[real_queries]] = used + np.flatnonzero(real_queries)
            used += queries.size
        return cls(groups, torch.as_tensor(slots, device=device))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mixed = []
        for queries, keys, real in self.groups:
            q, k, v = (block.transpose(1, 2) for block in (query[queries], key[keys], value[keys]))
            block = F.scaled_dot_product_attention(q, k, v, real[:, None, None])
            mixed.append(block.transpose(1, 2).flatten(0, 1))
        return torch.cat(mixed)[self.slots]


def _table(offsets: Ints, chosen: Bools) -> tuple[Ints, Bools]:
    """A line of tokens for each row. It is padded with its last, so no other row's NaN gets in."""
    first, last = offsets[:-1][chosen, None], offsets[1:][chosen, None] - 1
    places = first + np.arange((last - first).max() + 1)
    return np.minimum(places, last), places <= last
