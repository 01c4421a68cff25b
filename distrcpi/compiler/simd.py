"""Explicit float32 vectors, four registers wide, for kernels that must keep their sums in registers.

The intrinsics exist in compiled code only. Every lane is computed alike, so a state's result does not depend
on its position in a block.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

VECTOR_WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 32
_IR = ir.VectorType(ir.FloatType(), VECTOR_WIDTH)


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _IR)


_VECTOR = _Vector(f"float32x{VECTOR_WIDTH}")


def aligned(rows: int, columns: int) -> np.ndarray:
    """A float32 block of zeros that starts on a cache line, so that no vector straddles two."""
    room = np.zeros(rows * columns + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


def _address(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    array = context.make_array(kind)(context, builder, args[0])
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, args[1:3]), _IR.as_pointer())


@intrinsic
def load(typing: Any, block: Any, row: Any, column: Any) -> Any:
    """`block[row, column:column + VECTOR_WIDTH]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, block, args), align=4)

    return _VECTOR(block, types.int64, types.int64), build


@intrinsic
def store(typing: Any, block: Any, row: Any, column: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, block, args), align=4)

    return types.none(block, types.int64, types.int64, _VECTOR), build


def _broadcast(builder: Any, value: Any) -> Any:
    if value.type == _IR:
        return value
    first = builder.insert_element(_IR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), VECTOR_WIDTH)(None))


def _lanewise(operation: Callable[..., Any], *operands: Any) -> Any:
    """The signature and code of an operation on vectors; numbers are broadcast."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return operation(builder, *(_broadcast(builder, arg) for arg in args))

    return _VECTOR(*(kind if kind == _VECTOR else types.float32 for kind in operands)), build


def _fused(builder: Any, *args: Any) -> Any:
    kind = ir.FunctionType(_IR, [_IR] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{VECTOR_WIDTH}f32"), args)


@intrinsic
def broadcast_item(typing: Any, numbers: Any, index: Any) -> Any:
    """`numbers[index]` in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(numbers)(context, builder, args[0])
        return _broadcast(builder, builder.load(builder.gep(array.data, [args[1]])))

    return _VECTOR(numbers, types.int64), build


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    return _lanewise(lambda builder, x: x, x)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""
    return _lanewise(_fused, a, b, c)


@intrinsic
def multiply(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.fmul(a, b), a, b)


@intrinsic
def divide(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.fdiv(a, b), a, b)


@intrinsic
def if_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a > b, else `otherwise`."""
    return _lanewise(
        lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered(">", a, b), x, y), a, b, then, otherwise
    )


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, a, b: builder.fadd(a, b), a, b)


@intrinsic
def clamp(typing: Any, x: Any, high: Any, low: Any) -> Any:
    """x limited to [low, high], for low < 0 < high. Comparing bit patterns keeps the multipliers free."""

    def limit(builder: Any, *floats: Any) -> Any:
        x, high, low = (builder.bitcast(value, ir.VectorType(ir.IntType(32), VECTOR_WIDTH)) for value in floats)
        x = builder.select(builder.icmp_signed("<", x, high), x, high)
        return builder.bitcast(builder.select(builder.icmp_unsigned("<", x, low), x, low), _IR)

    return _lanewise(limit, x, high, low)
