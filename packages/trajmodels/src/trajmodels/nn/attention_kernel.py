"""Attention and its gradient on packed tokens, compiled for the CPU, with no padding.

Each step takes one head, and as many of a row's queries as a vector has lanes. Its table of weights
has a line for each key and a lane for each query, so the softmax never sums across a vector, and
the table stays in the cache. The backward pass computes it again.

Tokens are float32 or bfloat16, and all the work is done on float32 copies in ``scratch``. The
caller answers for every address, and for a head's ``width`` being a multiple of ``LANES``.
"""

import math
from typing import Any, NamedTuple, TypeAlias

from llvmlite.binding import get_host_cpu_features
from numba import njit

from trajdata.arrays import Ints
from trajmodels.nn import simd
from trajmodels.nn.simd import LANES, inlined, load, splat, store

#: A tensor's address, the numbers from one token to the next, and the bytes of a number.
Tokens: TypeAlias = tuple[int, int, int]
#: The address of ``TABLES`` tables, and the floats in each. A table is ``width`` wide, and has a
#: line for each key or column, and ``LANES`` more: products work on whole tiles.
Scratch: TypeAlias = tuple[int, int]
TABLES = 9

# Enough independent sums to keep a core's multipliers busy, and few enough for its registers.
_TILE = 8 if get_host_cpu_features().get("avx512f") else 4


class _Table(NamedTuple):
    address: int
    down: int
    across: int


@njit(cache=True, nogil=True)
def forward(
    query_offsets: Ints,
    key_offsets: Ints,
    heads: int,
    width: int,
    scale: float,
    tensors: tuple[Tokens, ...],
    scratch: Scratch,
) -> None:
    query, key, value, mixed = tensors
    q, k, v = _three_tables(scratch, 0, width)
    lanes, weights, _ = _three_tables(scratch, 3, LANES)
    for row in range(len(query_offsets) - 1):
        first_key, n_keys = key_offsets[row], key_offsets[row + 1] - key_offsets[row]
        for head in range(0, heads * width, width):
            _read(k, key, first_key, n_keys, head)
            _read(v, value, first_key, n_keys, head)
            for first in range(query_offsets[row], query_offsets[row + 1], LANES):
                n_queries = min(query_offsets[row + 1] - first, LANES)
                _read(q, query, first, n_queries, head)
                _dots(k, q, weights, n_keys, lanes)
                _softmax(weights, n_keys, scale)
                # The queries are done with, so their table takes the result.
                _product(_flipped(weights), v, q, n_queries, n_keys, False)
                _write(q, mixed, first, n_queries, head)


@njit(cache=True, nogil=True)
def backward(
    query_offsets: Ints,
    key_offsets: Ints,
    heads: int,
    width: int,
    scale: float,
    tensors: tuple[Tokens, ...],
    scratch: Scratch,
) -> None:
    query, key, value, d_mixed, d_query, d_key, d_value = tensors
    q, k, v = _three_tables(scratch, 0, width)
    lanes, weights, d_scores = _three_tables(scratch, 3, LANES)
    d_out, d_k, d_v = _three_tables(scratch, 6, width)
    for row in range(len(query_offsets) - 1):
        first_key, n_keys = key_offsets[row], key_offsets[row + 1] - key_offsets[row]
        for head in range(0, heads * width, width):
            _read(k, key, first_key, n_keys, head)
            _read(v, value, first_key, n_keys, head)
            for first in range(query_offsets[row], query_offsets[row + 1], LANES):
                n_queries = min(query_offsets[row + 1] - first, LANES)
                _read(q, query, first, n_queries, head)
                _read(d_out, d_mixed, first, n_queries, head)
                _dots(k, q, weights, n_keys, lanes)
                _softmax(weights, n_keys, scale)
                _dots(v, d_out, d_scores, n_keys, lanes)
                _back_through_softmax(d_scores, weights, n_keys, scale)
                _product(weights, d_out, d_v, n_keys, n_queries, first > query_offsets[row])
                _product(d_scores, q, d_k, n_keys, n_queries, first > query_offsets[row])
                _product(_flipped(d_scores), k, q, n_queries, n_keys, False)
                _write(q, d_query, first, n_queries, head)
            _write(d_k, d_key, first_key, n_keys, head)
            _write(d_v, d_value, first_key, n_keys, head)


@inlined
def _three_tables(scratch: Scratch, first: int, width: int) -> tuple[_Table, _Table, _Table]:
    step = 4 * scratch[1]
    start = scratch[0] + first * step
    return (
        _Table(start, width, 1),
        _Table(start + step, width, 1),
        _Table(start + 2 * step, width, 1),
    )


@inlined
def _flipped(table: _Table) -> _Table:
    return _Table(table.address, table.across, table.down)


@inlined
def _at(table: _Table, line: int, column: int) -> Any:
    return simd.advance(simd.pointer(table.address), line * table.down + column * table.across)


@inlined
def _read(table: _Table, tokens: Tokens, first: int, count: int, head: int) -> None:
    address, down, size = tokens
    for line in range(count):
        for column in range(0, table.down, LANES):
            source = simd.pointer(address + size * ((first + line) * down + head + column))
            vector = load(source) if size == 4 else simd.load_bfloat16(source)
            store(_at(table, line, column), vector)


@inlined
def _write(table: _Table, tokens: Tokens, first: int, count: int, head: int) -> None:
    address, down, size = tokens
    for line in range(count):
        for column in range(0, table.down, LANES):
            target = simd.pointer(address + size * ((first + line) * down + head + column))
            if size == 4:
                store(target, load(_at(table, line, column)))
            else:
                simd.store_bfloat16(target, load(_at(table, line, column)))


@inlined
def _dots(keys: _Table, queries: _Table, out: _Table, n_keys: int, lanes: _Table) -> None:
    """``out = keys @ queries.T``, by way of ``lanes``."""
    square = simd.registers()
    for column in range(0, queries.down, LANES):
        for i in range(LANES):
            square[i] = load(_at(queries, i, column))
        simd.transpose(square)
        for i in range(LANES):
            store(_at(lanes, column + i, 0), square[i])
    _product(keys, lanes, out, n_keys, keys.down, False)


@inlined
def _product(left: _Table, right: _Table, out: _Table, lines: int, depth: int, add: bool) -> None:
    """``out = left @ right``, or ``out +=`` that."""
    sums = simd.registers()
    for top in range(0, lines, _TILE):
        for column in range(0, out.down, LANES):
            for i in range(_TILE):
                sums[i] = load(_at(out, top + i, column)) if add else splat(0)
            for k in range(depth):
                vector = load(_at(right, k, column))
                for i in range(_TILE):
                    sums[i] = sums[i] + splat(_at(left, top + i, k)[0]) * vector
            for i in range(_TILE):
                store(_at(out, top + i, column), sums[i])


@inlined
def _softmax(table: _Table, lines: int, scale: float) -> None:
    """Of ``scale * table``, down each lane, in place."""
    largest, total, factor = splat(-math.inf), splat(0), splat(scale / math.log(2))
    for line in range(lines):
        largest = simd.maximum(load(_at(table, line, 0)), largest)
    for line in range(lines):
        weight = simd.exp2((load(_at(table, line, 0)) - largest) * factor)
        store(_at(table, line, 0), weight)
        total = total + weight
    share = splat(1) / total
    for line in range(lines):
        store(_at(table, line, 0), load(_at(table, line, 0)) * share)


@inlined
def _back_through_softmax(gradient: _Table, weights: _Table, lines: int, scale: float) -> None:
    """Turns the gradient of :func:`_softmax`'s output into that of its input."""
    mean = splat(0)
    for line in range(lines):
        mean = mean + load(_at(weights, line, 0)) * load(_at(gradient, line, 0))
    for line in range(lines):
        centred = load(_at(gradient, line, 0)) - mean
        store(_at(gradient, line, 0), centred * load(_at(weights, line, 0)) * splat(scale))
