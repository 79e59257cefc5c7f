"""Attention on the CPU: hands tensors to the compiled kernel, and shares rows out among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from trajdata.arrays import Ints
from trajmodels.nn import attention_kernel
from trajmodels.nn.simd import LANES

# Handing a thread its share takes about as long as this many multiplications.
_LEAST_WORK_PER_THREAD = 1 << 22

_threads = cache(ThreadPoolExecutor)


def attend(
    query: Tensor, key: Tensor, value: Tensor, query_offsets: Ints, key_offsets: Ints
) -> Tensor:
    """On float32 or bfloat16 tensors of shape ``(tokens, heads, width)`` that hold the offsets."""
    width, parts = query.shape[2], [query, key, value]
    if spare := -width % LANES:
        parts = [F.pad(part, (0, spare)) for part in parts]
    mixed: Tensor = _Attend.apply(*parts, (query_offsets, key_offsets), width**-0.5)  # type: ignore[no-untyped-call]
    return mixed[..., :width] if spare else mixed


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        offsets: tuple[Ints, Ints],
        scale: float,
    ) -> Tensor:
        ctx.offsets, ctx.scale = offsets, scale
        ctx.save_for_backward(query, key, value)
        mixed = _blank(query, offsets[0])
        _run(attention_kernel.forward, offsets, scale, [query, key, value, mixed])
        return mixed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        parts = ctx.saved_tensors
        query_offsets, key_offsets = ctx.offsets
        found = list(map(_blank, parts, (query_offsets, key_offsets, key_offsets)))
        _run(attention_kernel.backward, ctx.offsets, ctx.scale, [*parts, gradient, *found])
        return *found, None, None


def _blank(like: Tensor, offsets: Ints) -> Tensor:
    """The kernel fills all but the spare tokens after the last row."""
    blank = like.new_empty(like.shape)
    blank[offsets[-1] :] = 0
    return blank


def _run(
    kernel: Callable[..., None], offsets: tuple[Ints, Ints], scale: float, tensors: list[Tensor]
) -> None:
    query_offsets, key_offsets = offsets
    _, heads, width = tensors[0].shape
    # A token's floats must lie side by side. The tokens may be columns of a wider tensor.
    tensors = [each if each[:1].is_contiguous() else each.contiguous() for each in tensors]
    addresses = tuple((each.data_ptr(), each.stride(0), each.itemsize) for each in tensors)
    n_keys = np.diff(key_offsets)
    lines = int(n_keys.max(initial=width)) + LANES

    def on_rows(rows: tuple[int, int]) -> None:
        scratch = torch.zeros(
            attention_kernel.TABLES, lines, width, dtype=torch.float32, device="cpu"
        )
        tables = scratch.data_ptr() + scratch[0].nbytes * np.arange(len(scratch))
        part = slice(rows[0], rows[1] + 1)
        kernel(query_offsets[part], key_offsets[part], heads, width, scale, addresses, tables)

    work = np.cumsum(np.append(0, np.diff(query_offsets) * n_keys)) * heads * width
    count = min(torch.get_num_threads(), work[-1] // _LEAST_WORK_PER_THREAD + 1)
    first, *others = pairwise(np.searchsorted(work, np.linspace(0, work[-1], count + 1)))
    elsewhere = _threads().map(on_rows, others)
    on_rows(first)
    list(elsewhere)
