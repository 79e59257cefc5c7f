"""A short vector of float32 as a numba type, for loops that the compiler won't vectorise.

A vector takes ``+``, ``-``, ``*`` and ``/`` with another, and LLVM maps it to the registers of
whichever CPU it runs on. Only compiled code can call these functions. No address is checked.

numba's cache watches only a kernel's own file: after an edit here, touch ``attention_kernel.py``.
"""
# mypy: allow-untyped-calls

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any
_Function: TypeAlias = Callable[..., Any]

#: How many floats a vector holds: one register of AVX-512, or a few narrower ones.
LANES = 16
#: Compiles a function into its callers, so that their constants reach its loops.
inlined = njit(forceinline=True, error_model="numpy")

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)
_VECTOR = type("VectorType", (types.Type,), {})("vector")
_POINTER = types.CPointer(types.float32)
register_model(type(_VECTOR))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _instruction(signature: Any) -> Callable[[_Function], _Function]:
    """Makes a numba function out of one that takes LLVM's builder first, and emits its code."""

    def define(emit: _Function) -> _Function:
        @wraps(emit)
        def typed(*_: Any) -> Any:
            return signature, lambda context, builder, _, values: emit(builder, *values)

        return cast(_Function, intrinsic(typed))

    return define


def _define_operator(operation: _Function, instruction: str) -> None:
    def result(one: Any, other: Any) -> Any:
        return _VECTOR if one == other == _VECTOR else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # The flag lets a product and a sum become one instruction.
        return getattr(builder, instruction)(*values, flags=["contract"])

    type_callable(operation)(lambda context: result)
    lower_builtin(operation, _VECTOR, _VECTOR)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_instruction(_POINTER(types.intp))
def pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, ir.FloatType().as_pointer())


@_instruction(_POINTER(_POINTER, types.intp))
def advance(builder: Any, start: Any, floats: Any) -> Any:
    return builder.gep(start, [floats])


@_instruction(_VECTOR(_POINTER))
def load(builder: Any, source: Any) -> Vector:
    return builder.load(builder.bitcast(source, _FLOATS.as_pointer()), align=4)


@_instruction(types.void(_POINTER, _VECTOR))
def store(builder: Any, target: Any, vector: Vector) -> None:
    builder.store(vector, builder.bitcast(target, _FLOATS.as_pointer()), align=4)


@_instruction(_VECTOR(_POINTER))
def load_bfloat16(builder: Any, source: Any) -> Vector:
    halves = builder.load(builder.bitcast(source, _HALVES.as_pointer()), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, _INTS), _INTS(16)), _FLOATS)


@_instruction(types.void(_POINTER, _VECTOR))
def store_bfloat16(builder: Any, target: Any, vector: Vector) -> None:
    """Rounds to the nearest; a tie, away from zero."""
    bits = builder.lshr(builder.add(builder.bitcast(vector, _INTS), _INTS(1 << 15)), _INTS(16))
    halves = builder.trunc(bits, _HALVES)
    builder.store(halves, builder.bitcast(target, _HALVES.as_pointer()), align=2)


@_instruction(_VECTOR(types.float32))
def splat(builder: Any, number: Any) -> Vector:
    """One number in every lane."""
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS(None))


@_instruction(types.CPointer(_VECTOR)())
def registers(builder: Any) -> Any:
    """Room for ``LANES`` vectors. They stay in registers if only unrolled loops index them."""
    return cgutils.alloca_once(builder, _FLOATS, LANES)


@_instruction(_VECTOR(_VECTOR, _VECTOR))
def maximum(builder: Any, one: Vector, other: Vector) -> Vector:
    """The larger of each pair; ``one`` where either is NaN."""
    return builder.select(builder.fcmp_ordered("<", one, other), other, one)


@_instruction(types.UniTuple(_VECTOR, 2)(_VECTOR, _VECTOR))
def _interleave(builder: Any, one: Vector, other: Vector) -> Any:
    """Two vectors that hold the lanes of these two in turn."""
    order = [lane + side for lane in range(LANES) for side in (0, LANES)]
    halves = _INTS(order[:LANES]), _INTS(order[LANES:])
    return cgutils.pack_array(builder, [builder.shuffle_vector(one, other, h) for h in halves])


@_instruction(_VECTOR(_VECTOR))
def _low_bits_as_exponent(builder: Any, vector: Vector) -> Vector:
    return builder.bitcast(builder.shl(builder.bitcast(vector, _INTS), _INTS(23)), _FLOATS)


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
    """Of :func:`registers`, in place, by perfect shuffles."""
    shuffled = registers()
    for _ in range(_SHUFFLES):
        for i in range(LANES // 2):
            shuffled[2 * i], shuffled[2 * i + 1] = _interleave(square[i], square[i + LANES // 2])
        for i in range(LANES):
            square[i] = shuffled[i]
