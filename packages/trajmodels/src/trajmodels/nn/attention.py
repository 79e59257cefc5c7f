"""Attention within the rows of packed tensors.

This is the only place that pads. Rows go into a few groups of like length, so that one long trip
doesn't make a whole batch long.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from trajdata.arrays import Ints

# Rows share a group when their lengths are within this factor, or all below _SHORT.
_GROWTH = 1.4
_SHORT = 4


@dataclass(frozen=True, eq=False)
class _Padding:
    """A layout of packed tokens in rectangular blocks, one block to a group of rows."""

    shapes: list[tuple[int, int]]
    token_of_slot: Tensor
    slot_of_token: Tensor
    filled: Tensor

    @classmethod
    def of(cls, offsets: Ints, groups: list[Ints]) -> Self:
        starts, lengths = offsets[:-1], np.diff(offsets)
        shapes = [(len(rows), int(lengths[rows].max())) for rows in groups]
        blocks = [
            (rows[:, None], np.arange(n)) for rows, (_, n) in zip(groups, shapes, strict=True)
        ]
        filled = np.concatenate([(at < lengths[rows]).ravel() for rows, at in blocks])
        # An empty slot repeats its row's last token, so that no other row's NaN can reach it.
        tokens = np.concatenate(
            [(starts[rows] + np.minimum(at, lengths[rows] - 1)).ravel() for rows, at in blocks]
        )
        slots = np.empty(offsets[-1], dtype=np.int64)
        slots[tokens[filled]] = np.flatnonzero(filled)
        return cls(shapes, *map(torch.from_numpy, (tokens, slots, filled)))

    def blocks(self, slots: Tensor) -> list[Tensor]:
        parts = slots.split_with_sizes([rows * length for rows, length in self.shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def pad(self, tokens: Tensor) -> list[Tensor]:
        return self.blocks(_Pad.apply(tokens, self))  # type: ignore[no-untyped-call]

    def unpad(self, blocks: list[Tensor]) -> Tensor:
        slots = torch.cat([block.flatten(0, 1) for block in blocks])
        return slots.index_select(0, self.slot_of_token)


class _Pad(torch.autograd.Function):
    """Empty slots are masked and get no gradient, so the way back is a gather, not a scatter."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, padding: _Padding) -> Tensor:
        ctx.slot_of_token = padding.slot_of_token
        return tokens.index_select(0, padding.token_of_slot)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.index_select(0, ctx.slot_of_token), None


@dataclass(frozen=True, eq=False)
class Pairing:
    """Lets the queries of each row attend to the keys of the same row. Build it once per batch."""

    queries: _Padding
    keys: _Padding

    @classmethod
    def of(cls, query_offsets: Ints, key_offsets: Ints | None = None) -> Self:
        """Self-attention, unless ``key_offsets`` is given. No row may be empty."""
        lengths = np.diff(query_offsets)
        if key_offsets is not None:
            lengths = np.maximum(lengths, np.diff(key_offsets))
        levels = np.ceil(np.log(np.maximum(lengths / _SHORT, 1)) / np.log(_GROWTH))
        groups = [np.flatnonzero(levels == level) for level in np.unique(levels)]
        queries = _Padding.of(query_offsets, groups)
        return cls(queries, queries if key_offsets is None else _Padding.of(key_offsets, groups))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention on tensors of shape ``(tokens, heads, width)``."""
        blocks = zip(
            self.queries.pad(query),
            self.keys.pad(key),
            self.keys.pad(value),
            self.keys.blocks(self.keys.filled),
            strict=True,
        )
        return self.queries.unpad(
            [
                F.scaled_dot_product_attention(
                    q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), filled[:, None, None]
                ).transpose(1, 2)
                for q, k, v, filled in blocks
            ]
        )


class Attention(nn.Module):
    """Multi-head attention on packed tokens, initialised as ``nn.MultiheadAttention`` is."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        for layer in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(layer.weight, gain=0.5**0.5)
        for layer in (self.query, self.key, self.value, self.out):
            nn.init.zeros_(layer.bias)

    def forward(self, queries: Tensor, keys: Tensor, pairing: Pairing) -> Tensor:
        by_head = (self.heads, -1)
        mixed = pairing.attend(
            self.query(queries).unflatten(1, by_head),
            self.key(keys).unflatten(1, by_head),
            self.value(keys).unflatten(1, by_head),
        )
        attended: Tensor = self.out(mixed.flatten(1))
        return attended
