"""Attention and its gradient on packed float32 tokens, compiled for the CPU, with no padding.

Each step takes one head, and as many of a row's queries as a vector has lanes. Its table of weights
has a line for each key and a lane for each query, so the softmax never sums across a vector, and
the table stays in the cache. The backward pass computes it again.

The caller answers for every address, and for a head's ``width`` being a multiple of ``LANES``.
"""

import math
from typing import Any, NamedTuple, TypeAlias

from llvmlite.binding import get_host_cpu_features
from numba import njit

from trajdata.arrays import Ints
from trajmodels.nn.simd import (
    LANES,
    exp2,
    inlined,
    load,
    maximum,
    pointer,
    registers,
    splat,
    store,
    transpose,
)

#: A tensor's address, and how many floats lie from one token to the next.
Tokens: TypeAlias = tuple[int, int]

# Enough independent sums to keep a core's multipliers busy, and few enough for its registers.
_TILE = 8 if get_host_cpu_features().get("avx512f") else 4


class _Matrix(NamedTuple):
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
    scratch: tuple[int, ...],
) -> None:
    query, key, value, mixed = tensors
    lanes, weights = _table(scratch[0]), _table(scratch[1])
    for row in range(len(query_offsets) - 1):
        first_key, n_keys = key_offsets[row], key_offsets[row + 1] - key_offsets[row]
        for head in range(0, heads * width, width):
            k, v = _part(key, first_key, head), _part(value, first_key, head)
            for first in range(query_offsets[row], query_offsets[row + 1], LANES):
                n_queries = min(query_offsets[row + 1] - first, LANES)
                q, out = _part(query, first, head), _part(mixed, first, head)
                _dots(k, q, weights, n_keys, n_queries, width, lanes)
                _softmax(weights, n_keys, scale)
                _product(_flipped(weights), v, out, n_queries, n_keys, width, False)


@njit(cache=True, nogil=True)
def backward(
    query_offsets: Ints,
    key_offsets: Ints,
    heads: int,
    width: int,
    scale: float,
    tensors: tuple[Tokens, ...],
    scratch: tuple[int, ...],
) -> None:
    query, key, value, d_mixed, d_query, d_key, d_value = tensors
    lanes, weights, d_scores = _table(scratch[0]), _table(scratch[1]), _table(scratch[2])
    for row in range(len(query_offsets) - 1):
        first_key, n_keys = key_offsets[row], key_offsets[row + 1] - key_offsets[row]
        for head in range(0, heads * width, width):
            k, v = _part(key, first_key, head), _part(value, first_key, head)
            d_k, d_v = _part(d_key, first_key, head), _part(d_value, first_key, head)
            for first in range(query_offsets[row], query_offsets[row + 1], LANES):
                n_queries = min(query_offsets[row + 1] - first, LANES)
                q, d_q = _part(query, first, head), _part(d_query, first, head)
                d_out, add = _part(d_mixed, first, head), first > query_offsets[row]
                _dots(k, q, weights, n_keys, n_queries, width, lanes)
                _softmax(weights, n_keys, scale)
                _dots(v, d_out, d_scores, n_keys, n_queries, width, lanes)
                _back_through_softmax(d_scores, weights, n_keys, scale)
                _product(weights, d_out, d_v, n_keys, n_queries, width, add)
                _product(d_scores, q, d_k, n_keys, n_queries, width, add)
                _product(_flipped(d_scores), k, d_q, n_queries, n_keys, width, False)


@inlined
def _table(address: int) -> _Matrix:
    return _Matrix(address, LANES, 1)


@inlined
def _part(tokens: Tokens, token: int, column: int) -> _Matrix:
    address, down = tokens
    return _Matrix(address + 4 * (token * down + column), down, 1)


@inlined
def _flipped(matrix: _Matrix) -> _Matrix:
    return _Matrix(matrix.address, matrix.across, matrix.down)


@inlined
def _at(matrix: _Matrix, line: int, column: int) -> Any:
    return pointer(matrix.address, line * matrix.down + column * matrix.across)


@inlined
def _dots(
    keys: _Matrix,
    queries: _Matrix,
    out: _Matrix,
    n_keys: int,
    n_queries: int,
    width: int,
    lanes: _Matrix,
) -> None:
    """``out = keys @ queries.T``. Spare lanes repeat the last query."""
    square = registers()
    for column in range(0, width, LANES):
        for i in range(LANES):
            square[i] = load(_at(queries, min(i, n_queries - 1), column))
        transpose(square)
        for i in range(LANES):
            store(_at(lanes, column + i, 0), square[i])
    _product(keys, lanes, out, n_keys, width, LANES, False)


@inlined
def _product(
    left: _Matrix, right: _Matrix, out: _Matrix, lines: int, depth: int, columns: int, add: bool
) -> None:
    """``out = left @ right``, or ``out +=`` that."""
    sums = registers()
    for top in range(0, lines, _TILE):
        for column in range(0, columns, LANES):
            for i in range(_TILE):
                sums[i] = splat(0)
            for k in range(depth):
                vector = load(_at(right, k, column))
                for i in range(_TILE):
                    sums[i] = sums[i] + splat(_at(left, min(top + i, lines - 1), k)[0]) * vector
            for i in range(_TILE):
                if top + i < lines:
                    target = _at(out, top + i, column)
                    store(target, sums[i] + load(target) if add else sums[i])


@inlined
def _softmax(table: _Matrix, lines: int, scale: float) -> None:
    """Of ``scale * table``, down each lane, in place."""
    largest, total, factor = splat(-math.inf), splat(0), splat(scale / math.log(2))
    for line in range(lines):
        largest = maximum(load(_at(table, line, 0)), largest)
    for line in range(lines):
        weight = exp2((load(_at(table, line, 0)) - largest) * factor)
        store(_at(table, line, 0), weight)
        total = total + weight
    share = splat(1) / total
    for line in range(lines):
        store(_at(table, line, 0), load(_at(table, line, 0)) * share)


@inlined
def _back_through_softmax(gradient: _Matrix, weights: _Matrix, lines: int, scale: float) -> None:
    """Turns the gradient of :func:`_softmax`'s output into that of its input."""
    mean = splat(0)
    for line in range(lines):
        mean = mean + load(_at(weights, line, 0)) * load(_at(gradient, line, 0))
    for line in range(lines):
        centred = load(_at(gradient, line, 0)) - mean
        store(_at(gradient, line, 0), centred * load(_at(weights, line, 0)) * splat(scale))
