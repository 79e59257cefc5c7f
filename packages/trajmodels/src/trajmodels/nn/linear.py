"""Linear layers that multiply in bfloat16 on a CPU that has it natively.

They do so in training and inside :func:`rounding`, so never in an audit. Weights, norms and the
sums between layers stay in float32.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
# Below these, converting costs more than the faster product saves.
_LEAST_WIDTH = 48
_LEAST_PRODUCTS = 1 << 21
_rounding = ContextVar("rounding", default=False)


class Linear(nn.Linear):
    """``nn.Linear``, in bfloat16 where :func:`should_round` says so."""

    def forward(self, input: Tensor) -> Tensor:
        if should_round(input, self):
            return restored(product(rounded(input), self.weight, self.bias), like=input)
        return product(input, self.weight, self.bias)


@contextmanager
def rounding() -> Iterator[None]:
    """Round in eval mode too, and however few the tokens, so that all batches are treated alike."""
    token = _rounding.set(True)
    try:
        yield
    finally:
        _rounding.reset(token)


def should_round(tokens: Tensor, layer: nn.Linear) -> bool:
    """Never for a narrow layer: that puts out predictions, which need all their digits."""
    pays = len(tokens) * layer.weight.numel() >= _LEAST_PRODUCTS
    return (
        (_rounding.get() or (layer.training and pays))
        and (_HAS_BFLOAT16 and bool(torch.backends.mkldnn.enabled))
        and (tokens.is_cpu and tokens.dtype == torch.float32 and tokens.ndim == 2)
        and min(layer.weight.shape) >= _LEAST_WIDTH
    )


def product(tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """``F.linear`` in the precision of the tokens."""
    return F.linear(tokens, weight.type_as(tokens), None if bias is None else bias.type_as(tokens))


def rounded(tokens: Tensor) -> Tensor:
    """In bfloat16, with rows of zeros up to one of eight lengths between two powers of two.

    A kernel is compiled for each new shape, which takes as long as ten products.
    """
    step = max(1 << len(tokens).bit_length() >> 4, 64)
    return _convert(tokens, -(-len(tokens) // step) * step, torch.bfloat16)


def restored(tokens: Tensor, *, like: Tensor) -> Tensor:
    """With the rows and the precision of ``like``."""
    return _convert(tokens, len(like), like.dtype)


def _convert(tokens: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
    converted: Tensor = _Convert.apply(tokens, rows, dtype)  # type: ignore[no-untyped-call]
    return converted


class _Convert(torch.autograd.Function):
    """Changes the number of rows and the precision in one pass."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, rows: int, dtype: torch.dtype) -> Tensor:
        ctx.source = len(tokens), tokens.dtype
        if rows <= len(tokens):
            return tokens[:rows].to(dtype)
        padded = tokens.new_empty(rows, tokens.shape[1], dtype=dtype)
        padded[: len(tokens)] = tokens
        padded[len(tokens) :] = 0
        return padded

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _convert(gradient, *ctx.source), None, None
