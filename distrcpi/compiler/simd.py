"""Explicit float32 vectors, four registers wide, for kernels that must keep their sums in registers.

The intrinsics exist in compiled code only. Every lane is computed alike, so a state's result does not depend
on its position in a matrix.
"""

from collections.abc import Callable

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, register_model

from distrcpi.compiler.intrinsics import Definition, Values

VECTOR_WIDTH = 64 if binding.get_host_cpu_features().get("avx512f") else 32
_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), VECTOR_WIDTH)
_FLOAT_BYTES = 4
_CACHE_LINE_BYTES = 64


class _Vector(types.Type):
    pass


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _Vector(f"float32x{VECTOR_WIDTH}")


def aligned(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix of zeros that starts on a cache line, so that no vector straddles two."""
    size = rows * columns
    room = np.zeros(size + _CACHE_LINE_BYTES // _FLOAT_BYTES, np.float32)
    bytes_to_next_line = -room.ctypes.data % _CACHE_LINE_BYTES
    start = bytes_to_next_line // _FLOAT_BYTES
    return room[start : start + size].reshape(rows, columns)


def _address(context: BaseContext, builder: ir.IRBuilder, kind: types.Array, args: Values) -> ir.Value:
    """Of the vector at `matrix[row, column]`, which are the first three arguments."""
    matrix, row, column = args[:3]
    array = context.make_array(kind)(context, builder, matrix)
    item = cgutils.get_item_pointer(context, builder, kind, array, (row, column))
    return builder.bitcast(item, _FLOATS.as_pointer())


@intrinsic
def load(typing: Context, matrix: types.Array, row: types.Type, column: types.Type) -> Definition:
    """`matrix[row, column:column + VECTOR_WIDTH]`."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return builder.load(_address(context, builder, matrix, args), align=_FLOAT_BYTES)

    return _VECTOR(matrix, types.int64, types.int64), build


@intrinsic
def store(typing: Context, matrix: types.Array, row: types.Type, column: types.Type, value: _Vector) -> Definition:
    """`matrix[row, column:column + VECTOR_WIDTH] = value`."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> None:
        builder.store(args[3], _address(context, builder, matrix, args), align=_FLOAT_BYTES)

    return types.none(matrix, types.int64, types.int64, _VECTOR), build


def _broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    if value.type == _FLOATS:
        return value
    in_first_lane = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    all_zeros = _INTEGERS(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_zeros)


@intrinsic
def broadcast_item(typing: Context, numbers: types.Array, index: types.Type) -> Definition:
    """`numbers[index]` in every lane."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        array = context.make_array(numbers)(context, builder, args[0])
        item = builder.load(builder.gep(array.data, [args[1]]))
        return _broadcast(builder, item)

    return _VECTOR(numbers, types.int64), build


def _on_vectors(emit: Callable[..., ir.Value], *operands: types.Type) -> Definition:
    """The intrinsic that `emit(builder, *vectors)` writes. Operands that are numbers are broadcast."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        vectors = [_broadcast(builder, value) for value in args]
        return emit(builder, *vectors)

    kinds = [_VECTOR if kind == _VECTOR else types.float32 for kind in operands]
    return _VECTOR(*kinds), build


@intrinsic
def splat(typing: Context, x: types.Type) -> Definition:
    """x in every lane."""
    return _on_vectors(lambda builder, vector: vector, x)


@intrinsic
def add(typing: Context, a: types.Type, b: types.Type) -> Definition:
    return _on_vectors(ir.IRBuilder.fadd, a, b)


@intrinsic
def multiply(typing: Context, a: types.Type, b: types.Type) -> Definition:
    return _on_vectors(ir.IRBuilder.fmul, a, b)


@intrinsic
def divide(typing: Context, a: types.Type, b: types.Type) -> Definition:
    return _on_vectors(ir.IRBuilder.fdiv, a, b)


@intrinsic
def fma(typing: Context, a: types.Type, b: types.Type, c: types.Type) -> Definition:
    """a·b + c."""

    def emit(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{VECTOR_WIDTH}f32")
        return builder.call(function, vectors)

    return _on_vectors(emit, a, b, c)


@intrinsic
def if_greater(typing: Context, a: types.Type, b: types.Type, then: types.Type, otherwise: types.Type) -> Definition:
    """`then` where a > b, else `otherwise`."""

    def emit(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _on_vectors(emit, a, b, then, otherwise)


@intrinsic
def clamp(typing: Context, x: types.Type, low: types.Type, high: types.Type) -> Definition:
    """x limited to [low, high], for low < 0 < high. Comparing bit patterns keeps the multipliers free."""

    def emit(builder: ir.IRBuilder, *vectors: ir.Value) -> ir.Value:
        x, low, high = (builder.bitcast(vector, _INTEGERS) for vector in vectors)
        x = builder.select(builder.icmp_signed("<", x, high), x, high)
        x = builder.select(builder.icmp_unsigned("<", x, low), x, low)
        return builder.bitcast(x, _FLOATS)

    return _on_vectors(emit, x, low, high)


@intrinsic
def total(typing: Context, x: _Vector) -> Definition:
    """The sum of the lanes. The two halves are added, again and again."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        sums = args[0]
        width = VECTOR_WIDTH
        while width > 1:
            width //= 2
            halves = [ir.VectorType(ir.IntType(32), width)(list(range(start, start + width))) for start in (0, width)]
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(_VECTOR), build
