"""Reductions over the rows of a packed tensor."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from trajdata import ragged
from trajdata.arrays import Ints


def as_floats(values: ArrayLike) -> Tensor:
    """A float32 tensor, sharing memory with ``values`` where it can."""
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


@dataclass(frozen=True, eq=False)
class Packing:
    """Which row each token of a packed tensor belongs to. Tokens run along the first axis."""

    owner: Tensor
    lengths: Tensor

    @classmethod
    def of(cls, offsets: Ints) -> Self:
        return cls(torch.from_numpy(ragged.owners(offsets)), torch.from_numpy(np.diff(offsets)))

    def __len__(self) -> int:
        return len(self.lengths)

    def spread(self, rows: Tensor) -> Tensor:
        """Each row's value, repeated for its tokens."""
        return rows.index_select(0, self.owner)

    def sum(self, tokens: Tensor) -> Tensor:
        return tokens.new_zeros(len(self), *tokens.shape[1:]).index_add_(0, self.owner, tokens)

    def mean(self, tokens: Tensor) -> Tensor:
        """The mean of each row; 0 for an empty one."""
        return self.sum(tokens) / self.lengths.clamp(min=1).view(-1, *[1] * (tokens.ndim - 1))

    def max(self, scores: Tensor) -> Tensor:
        """The largest of each row's scores, without a gradient."""
        lowest = scores.new_full((len(self),), -torch.inf)
        return lowest.scatter_reduce_(0, self.owner, scores.detach(), "amax")

    def softmax(self, scores: Tensor) -> Tensor:
        """A softmax within each row, of one score per token."""
        weights = (scores - self.spread(self.max(scores))).exp()
        return weights / self.spread(self.sum(weights))

    def pool(self, tokens: Tensor, scores: Tensor) -> Tensor:
        """Each row's vectors, averaged by the softmax of their scores."""
        return self.sum(tokens * self.softmax(scores).unsqueeze(1))
