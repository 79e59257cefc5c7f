"""Attention on the CPU: hands tensors to the compiled kernel, and shares rows out among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from trajdata import ragged
from trajdata.arrays import Ints
from trajmodels.nn import attention_kernel
from trajmodels.nn.simd import LANES

# With fewer multiplications than this, waking another thread gains nothing.
_LEAST_WORK_PER_THREAD = 1 << 24


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool to a process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor()


@cache
def _compile_backward() -> None:
    """With the first forward pass, which a method makes before its clock starts."""
    no_rows = np.zeros(1, dtype=np.int64)
    attention_kernel.backward(no_rows, no_rows, 1, LANES, 1.0, ((0, 0, 0),) * 7, (0, 0))


@dataclass(frozen=True, eq=False)
class Rows:
    """``pairs_before`` counts the pairs of a query and a key in all earlier rows."""

    query_offsets: Ints
    key_offsets: Ints
    pairs_before: Ints
    most_keys: int

    @classmethod
    def of(cls, query_offsets: Ints, key_offsets: Ints) -> Self:
        n_keys = np.diff(key_offsets)
        pairs_before = ragged.offsets_of(np.diff(query_offsets) * n_keys)
        return cls(query_offsets, key_offsets, pairs_before, int(n_keys.max(initial=0)))

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        """On float32 or bfloat16 tensors, which must be long enough for the offsets."""
        _compile_backward()
        width, parts = query.shape[2], [query, key, value]
        if spare := -width % LANES:
            parts = [F.pad(part, (0, spare)) for part in parts]
        mixed: Tensor = _Attend.apply(*parts, self, width**-0.5)  # type: ignore[no-untyped-call]
        return mixed[..., :width] if spare else mixed

    def run(self, kernel: Callable[..., None], scale: float, tensors: list[Tensor]) -> None:
        _, heads, width = tensors[0].shape
        # A token's numbers must lie side by side. The tokens may be columns of a wider tensor.
        tensors = [t if t.stride()[1:] == (width, 1) else t.contiguous() for t in tensors]
        addresses = tuple((t.data_ptr(), t.stride(0), t.itemsize) for t in tensors)
        pairs = int(self.pairs_before[-1])
        count = min(torch.get_num_threads(), pairs * heads * width // _LEAST_WORK_PER_THREAD + 1)
        firsts = self.pairs_before.searchsorted([pairs * i // count for i in range(count + 1)])
        table_size = (max(self.most_keys, width) + LANES) * width
        # Not in the threads: each would get an OpenMP team, which slows every later torch call.
        scratch = tensors[0].new_zeros(
            count, attention_kernel.TABLES * table_size, dtype=torch.float32
        )
        start, step = scratch.data_ptr(), scratch.nbytes // count

        def run_share(share: int) -> None:
            rows = slice(firsts[share], firsts[share + 1] + 1)
            offsets = self.query_offsets[rows], self.key_offsets[rows]
            kernel(*offsets, heads, width, scale, addresses, (start + share * step, table_size))

        elsewhere = _threads(os.getpid()).map(run_share, range(1, count))
        try:
            run_share(0)
        finally:
            list(elsewhere)


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, rows: Rows, scale: float
    ) -> Tensor:
        ctx.rows, ctx.scale = rows, scale
        ctx.save_for_backward(query, key, value)
        mixed = _blank(query, rows.query_offsets)
        rows.run(attention_kernel.forward, scale, [query, key, value, mixed])
        return mixed

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        parts, rows = ctx.saved_tensors, ctx.rows
        found = list(map(_blank, parts, (rows.query_offsets, rows.key_offsets, rows.key_offsets)))
        rows.run(attention_kernel.backward, ctx.scale, [*parts, gradient, *found])
        return *found, None, None


def _blank(like: Tensor, offsets: Ints) -> Tensor:
    """The kernel fills all but the spare tokens after the last row."""
    blank, used = like.new_empty(like.shape), int(offsets[-1])
    if used < like.shape[0]:
        blank[used:].zero_()
    return blank
