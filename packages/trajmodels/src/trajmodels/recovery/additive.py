"""Additive attention scores for listed pairs of a query and a key."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

# Floats in a block, so that it stays in a CPU's cache.
_BLOCK = 1 << 16


def additive_scores(
    queries: Tensor, keys: Tensor, weight: Tensor, query: Tensor, key: Tensor
) -> Tensor:
    """``tanh(queries[query] + keys[key]) @ weight``, without holding a vector for every pair."""
    scores: Tensor = _Scores.apply(queries, keys, weight, query, key)  # type: ignore[no-untyped-call]
    return scores


class _Scores(torch.autograd.Function):
    """Works in blocks, and computes each block again on the way back.

    tanh(x) is written as 2 sigmoid(2x) - 1, which a CPU computes three times as fast.
    """

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys: Tensor, weight: Tensor, query: Tensor, key: Tensor
    ) -> Tensor:
        ctx.save_for_backward(queries, keys, weight, query, key)
        halves = [energy @ weight for _, energy in _energies(queries, keys, query, key)]
        return 2 * torch.cat(halves) - weight.sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        queries, keys, weight, query, key = ctx.saved_tensors
        to_queries, to_keys, to_weight = map(torch.zeros_like, (queries, keys, weight))
        for block, energy in _energies(queries, keys, query, key):
            to_weight += gradient[block] @ energy
            slope = energy.addcmul_(energy, energy, value=-1).mul_(gradient[block, None])
            to_queries.index_add_(0, query[block], slope)
            to_keys.index_add_(0, key[block], slope)
        return (
            to_queries * (4 * weight),
            to_keys * (4 * weight),
            2 * to_weight - gradient.sum(),
            None,
            None,
        )


def _energies(
    queries: Tensor, keys: Tensor, query: Tensor, key: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    size = _BLOCK // keys.shape[1] * (1 if keys.is_cpu else 256)
    for start in range(0, max(len(key), 1), size):
        block = slice(start, start + size)
        energy = keys.index_select(0, key[block]).add_(queries.index_select(0, query[block]))
        yield block, energy.mul_(2).sigmoid_()
