"""Which tokens of a packed batch attend to which."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from trajdata.arrays import Ints
from trajmodels.nn.padded import Padding
from trajmodels.nn.unpadded import Rows


@dataclass(frozen=True, eq=False)
class Pairing:
    """Lets the queries of each row attend to the keys of the same row. Build it once per batch."""

    rows: Rows
    _paddings: dict[torch.device, Padding] = field(default_factory=dict)

    @classmethod
    def of(cls, query_offsets: Ints, key_offsets: Ints | None = None) -> Self:
        """Self-attention, unless ``key_offsets`` is given."""
        both = query_offsets, query_offsets if key_offsets is None else key_offsets
        offsets = np.array(both, dtype=np.int64)
        if offsets[:, 0].any() or (np.diff(offsets) < 1).any():
            raise ValueError("attention needs offsets from 0, with a query and a key in each row")
        return cls(Rows.of(*offsets))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention on tensors of shape ``(tokens, heads, width)``.

        On the CPU they may end in the spare tokens that rounding adds.
        """
        offsets, parts = (self.rows.query_offsets, self.rows.key_offsets), (query, key, value)
        alike = query.shape[1:] == key.shape[1:] and key.shape == value.shape
        if not alike or len(query) < offsets[0][-1] or len(key) < offsets[1][-1]:
            raise ValueError(f"this pairing doesn't fit the shapes {[p.shape for p in parts]}")
        if all(part.is_cpu and part.dtype in (torch.float32, torch.bfloat16) for part in parts):
            return self.rows.attend(*parts)
        if query.device not in self._paddings:
            self._paddings[query.device] = Padding.of(*offsets, query.device)
        return self._paddings[query.device].attend(*parts)
