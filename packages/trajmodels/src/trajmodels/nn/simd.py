"""A short vector of float32 as a numba type, for loops that the compiler won't vectorise.

A vector takes ``+``, ``-``, ``*`` and ``/`` with another, and LLVM maps it to the registers of
whichever CPU it runs on. Only compiled code can call these functions. No address is checked.
"""
# mypy: allow-untyped-calls, allow-untyped-decorators

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any

#: How many floats a vector holds: one register of AVX-512, or a few narrower ones.
LANES = 16

#: Compiles a function into its callers, so that their constants reach its loops.
inlined = njit(
    forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy"
)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_VECTOR = type("VectorType", (types.Type,), {})("vector")
_POINTER = types.CPointer(types.float32)
register_model(type(_VECTOR))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _emitting(emit: Callable[..., Any]) -> Callable[..., Any]:
    """numba's form of a function that takes LLVM's builder and the arguments."""
    return lambda context, builder, signature, values: emit(builder, *values)


@intrinsic
def pointer(_: Any, address: Any, index: Any) -> Any:
    """To float number ``index`` from an address on."""

    def emit(builder: Any, address: Any, index: Any) -> Any:
        return builder.gep(builder.inttoptr(address, ir.FloatType().as_pointer()), [index])

    return _POINTER(types.intp, types.intp), _emitting(emit)


@intrinsic
def load(_: Any, source: Any) -> Any:
    def emit(builder: Any, source: Any) -> Any:
        return builder.load(builder.bitcast(source, _FLOATS.as_pointer()), align=4)

    return _VECTOR(_POINTER), _emitting(emit)


@intrinsic
def store(_: Any, target: Any, vector: Any) -> Any:
    def emit(builder: Any, target: Any, vector: Any) -> None:
        builder.store(vector, builder.bitcast(target, _FLOATS.as_pointer()), align=4)

    return types.void(_POINTER, _VECTOR), _emitting(emit)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(builder: Any, number: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTS(None))

    return _VECTOR(types.float32), _emitting(emit)


@intrinsic(prefer_literal=True)
def registers(_: Any, count: Any) -> Any:
    """An array of ``count`` vectors. It stays in registers if only unrolled loops index it."""

    def emit(builder: Any, _: Any) -> Any:
        return cgutils.alloca_once(builder, _FLOATS, count.literal_value)

    return types.CPointer(_VECTOR)(count), _emitting(emit)


@intrinsic
def maximum(_: Any, one: Any, other: Any) -> Any:
    """The larger of each pair; ``one`` where either is NaN."""

    def emit(builder: Any, one: Any, other: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", one, other), other, one)

    return _VECTOR(_VECTOR, _VECTOR), _emitting(emit)


@intrinsic
def _interleave(_: Any, one: Any, other: Any) -> Any:
    """Two vectors that hold the lanes of these two in turn."""

    def emit(builder: Any, one: Any, other: Any) -> Any:
        order = [lane + side for lane in range(LANES) for side in (0, LANES)]
        halves = _INTS(order[:LANES]), _INTS(order[LANES:])
        return cgutils.pack_array(builder, [builder.shuffle_vector(one, other, h) for h in halves])

    return types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR), _emitting(emit)


@intrinsic
def _low_bits_as_exponent(_: Any, vector: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return builder.bitcast(builder.shl(builder.bitcast(vector, _INTS), _INTS(23)), _FLOATS)

    return _VECTOR(_VECTOR), _emitting(emit)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    def emit(builder: Any, one: Any, other: Any) -> Any:
        # The flag lets a product and a sum become one instruction.
        return getattr(builder, instruction)(one, other, flags=["contract"])

    def result(one: Any, other: Any) -> Any:
        return _VECTOR if one == other == _VECTOR else None

    type_callable(operation)(lambda context: result)
    lower_builtin(operation, _VECTOR, _VECTOR)(_emitting(emit))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# Adding this rounds to a whole number, and leaves that power of two's exponent in the low bits.
_ROUNDER = 1.5 * 2**23 + 127
_SERIES = tuple(math.log(2) ** n / math.factorial(n) for n in range(6, -1, -1))
# Far below float32's precision beside 1, and far above the subnormal numbers, which are slow.
_LEAST_POWER = -60
_SHUFFLES = LANES.bit_length() - 1


@inlined
def exp2(powers: Vector) -> Vector:
    """2 to each power. They must not be positive."""
    powers = maximum(powers, splat(_LEAST_POWER))
    shifted = powers + splat(_ROUNDER)
    fraction = powers - (shifted - splat(_ROUNDER))
    total = splat(0)
    for coefficient in _SERIES:
        total = total * fraction + splat(coefficient)
    return total * _low_bits_as_exponent(shifted)


@inlined
def transpose(square: Any) -> None:
    """Swaps the lanes of ``LANES`` :func:`registers` for their places, by perfect shuffles."""
    shuffled = registers(LANES)
    for _ in range(_SHUFFLES):
        for i in range(LANES // 2):
            shuffled[2 * i], shuffled[2 * i + 1] = _interleave(square[i], square[i + LANES // 2])
        for i in range(LANES):
            square[i] = shuffled[i]
