"""Move one lane between a matrix, where states are columns, and the 1-D array that users' code sees.

In compiled code that array has a fixed size and lives on the stack. It then dissolves into
registers and the loop over lanes vectorises, which a strided view of the column would prevent.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.intrinsics import WORD, Definition, Values, make_array
from distrcpi.compiler.replacements import compiled_as


@intrinsic(prefer_literal=True)
def _stack_array(typing: Context, like: types.Array, size: types.Type) -> Definition | None:
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(like.dtype, 1, "C")

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        data = cgutils.alloca_once(builder, context.get_data_type(like.dtype), size=size.literal_value)
        return make_array(context, builder, kind, data, [WORD(size.literal_value)])

    return kind(like, size), build


@compiled_as(_stack_array)
def scratch(like: np.ndarray, size: int) -> np.ndarray:
    """Room for one state, until the calling function returns. `size` is a `Constant`."""
    return np.empty(size, like.dtype)


@intrinsic(prefer_literal=True)
def _with_width(typing: Context, matrix: types.Array, width: types.Type) -> Definition | None:
    if not isinstance(width, types.IntegerLiteral):
        return None

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        array = context.make_array(matrix)(context, builder, args[0])
        height = builder.extract_value(array.shape, 0)
        return make_array(context, builder, matrix, array.data, [height, WORD(width.literal_value)])

    return matrix(matrix, width), build


@compiled_as(_with_width)
def with_width(matrix: np.ndarray, width: int) -> np.ndarray:
    """The matrix, with its width as a `Constant`. The compiler then sees that no two of its rows overlap."""
    return matrix


def _take(matrix: np.ndarray, lane: int, state: np.ndarray) -> np.ndarray:
    for k in range(len(state)):
        state[k] = matrix[k, lane]
    return state


@compiled_as(_take)
def take(matrix: np.ndarray, lane: int, state: np.ndarray) -> np.ndarray:
    """Copy a column into `state`, and return that."""
    state[:] = matrix[:, lane]
    return state


def _put(matrix: np.ndarray, lane: int, values: np.ndarray) -> None:
    for k in range(len(values)):
        matrix[k, lane] = values[k]


@compiled_as(_put)
def put(matrix: np.ndarray, lane: int, values: np.ndarray) -> None:
    """Copy `values` into a column."""
    matrix[:, lane] = values
