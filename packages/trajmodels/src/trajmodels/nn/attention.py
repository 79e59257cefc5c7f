"""Attention within the rows of packed tensors."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from trajdata.arrays import Ints
from trajmodels.nn.linear import Linear
from trajmodels.nn.padding import LANES, Padding, groups_by_length

# Up to this many keys, plain products beat torch's fused kernel. Beyond it their table of weights
# would be a layer's largest tensor, and the fused kernel never builds one.
_FEW_KEYS = 128


@dataclass(frozen=True, eq=False)
class _Layout:
    """A pairing for some number of heads, in which each head of each row is a row of its own."""

    queries: Padding
    keys: Padding
    empty_queries: Tensor
    key_masks: list[Tensor]

    @classmethod
    def of(cls, pairing: "Pairing", heads: int) -> Self:
        keys = pairing.keys.by_head(heads)
        queries = keys if pairing.queries is pairing.keys else pairing.queries.by_head(heads)
        masks = keys.blocks(torch.where(keys.filled, 0.0, -torch.inf))
        empty = queries.filled.logical_not().nonzero().squeeze(1)
        return cls(queries, keys, empty, [mask[:, None] for mask in masks])


@dataclass(frozen=True, eq=False)
class Pairing:
    """Lets the queries of each row attend to the keys of the same row. Build it once per batch."""

    queries: Padding
    keys: Padding
    _layouts: dict[int, _Layout] = field(default_factory=dict)

    @classmethod
    def of(cls, query_offsets: Ints, key_offsets: Ints | None = None) -> Self:
        """Self-attention, unless ``key_offsets`` is given. No row may be empty."""
        if key_offsets is None:
            both = Padding.of(query_offsets, groups_by_length(np.diff(query_offsets)), LANES)
            return cls(both, both)
        groups = groups_by_length(np.maximum(np.diff(query_offsets), np.diff(key_offsets)))
        return cls(Padding.of(query_offsets, groups), Padding.of(key_offsets, groups, LANES))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """Scaled dot-product attention on tensors of shape ``(tokens, heads, width)``."""
        heads = query.shape[1]
        if heads not in self._layouts:
            self._layouts[heads] = _Layout.of(self, heads)
        parts = (tokens.flatten(0, 1) for tokens in (query, key, value))
        mixed: Tensor = _Attend.apply(*parts, self._layouts[heads])  # type: ignore[no-untyped-call]
        return mixed.view(len(query), heads, -1)


class _Attend(torch.autograd.Function):
    """Written out, so that each block goes straight into its place and nothing is scattered."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, layout: _Layout) -> Tensor:
        queries, keys, scale = layout.queries, layout.keys, query.shape[1] ** -0.5
        query = query.index_select(0, queries.token_of_slot)
        key, value = (tokens.index_select(0, keys.token_of_slot) for tokens in (key, value))
        mixed = query.new_empty(len(query), value.shape[1])
        kept = [query, key, value]
        for q, out, k, v, mask in zip(
            *map(queries.blocks, (query, mixed)),
            *map(keys.blocks, (key, value)),
            layout.key_masks,
            strict=True,
        ):
            if k.shape[1] <= _FEW_KEYS:
                kept.append(torch.baddbmm(mask.to(q.dtype), q, k.mT, alpha=scale).softmax(2))
                torch.bmm(kept[-1], v, out=out)
                continue
            # A small graph of its own, for the backward pass to run through.
            with torch.set_grad_enabled(any(ctx.needs_input_grad)):
                q, k, v = (block[None].detach().requires_grad_() for block in (q, k, v))
                fused = F.scaled_dot_product_attention(q, k, v, mask[None].to(q.dtype))
            kept += [fused, q, k, v]
            out.copy_(fused[0])
        ctx.layout = layout
        ctx.save_for_backward(*kept)
        return mixed.index_select(0, queries.slot_of_token)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        queries, keys, kept = ctx.layout.queries, ctx.layout.keys, iter(ctx.saved_tensors)
        query, key, value = next(kept), next(kept), next(kept)
        scale = query.shape[1] ** -0.5
        gradient = gradient.index_select(0, queries.token_of_slot)
        gradient.index_fill_(0, ctx.layout.empty_queries, 0)
        d_query, d_key, d_value = map(torch.empty_like, (query, key, value))
        for d_out, q, d_q, k, d_k, v, d_v in zip(
            *map(queries.blocks, (gradient, query, d_query)),
            *map(keys.blocks, (key, d_key, value, d_value)),
            strict=True,
        ):
            if k.shape[1] <= _FEW_KEYS:
                weights = next(kept)
                torch.bmm(weights.mT, d_out, out=d_v)
                d_scores = torch._softmax_backward_data(d_out.bmm(v.mT), weights, 2, q.dtype)
                d_q.baddbmm_(d_scores, k, beta=0, alpha=scale)
                d_k.baddbmm_(d_scores.mT, q, beta=0, alpha=scale)
                continue
            fused, *inputs = (next(kept) for _ in range(4))
            found = torch.autograd.grad(fused, inputs, d_out[None], retain_graph=True)
            for block, part in zip((d_q, d_k, d_v), found, strict=True):
                block.copy_(part[0])
        return (
            d_query.index_select(0, queries.slot_of_token),
            d_key.index_select(0, keys.slot_of_token),
            d_value.index_select(0, keys.slot_of_token),
            None,
        )


class Attention(nn.Module):
    """Multi-head attention on packed tokens, initialised as ``nn.MultiheadAttention`` is."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (Linear(width, width) for _ in range(4))
        for layer in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(layer.weight, gain=0.5**0.5)
        for layer in (self.query, self.key, self.value, self.out):
            nn.init.zeros_(layer.bias)

    def forward(self, queries: Tensor, keys: Tensor, pairing: Pairing) -> Tensor:
        mixed = self.mix(self.query(queries), self.key(keys), self.value(keys), pairing)
        attended: Tensor = self.out(mixed)
        return attended

    def mix(self, query: Tensor, key: Tensor, value: Tensor, pairing: Pairing) -> Tensor:
        """What lies between the three linear layers on the way in and the one on the way out."""
        query, key, value = (
            torch.unflatten(part, 1, (self.heads, -1)) for part in (query, key, value)
        )
        return pairing.attend(query, key, value).flatten(1)
