"""Move one lane between a block, where states are columns, and the 1-D array that users' code sees.

In compiled code that array has a fixed size and lives on the stack. It then dissolves into
registers and the loop over lanes vectorises, which a strided view of the column would prevent.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distrcpi.compiler.snapshots import compiled_as
from distrcpi.compiler.views import WORD, make_array


@intrinsic(prefer_literal=True)
def _stack_array(typing: Any, like: Any, size: Any) -> Any:
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(like.dtype, 1, "C")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_data_type(like.dtype), size=size.literal_value)
        return make_array(context, builder, kind, data, [WORD(size.literal_value)])

    return kind(like, size), build


@compiled_as(_stack_array)
def scratch(like: np.ndarray, size: int) -> np.ndarray:
    """Room for one state, until the calling function returns. `size` is a `Constant`."""
    return np.empty(size, like.dtype)


@intrinsic(prefer_literal=True)
def _with_width(typing: Any, block: Any, width: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(block)(context, builder, args[0])
        shape = [builder.extract_value(array.shape, 0), WORD(width.literal_value)]
        return make_array(context, builder, block, array.data, shape)

    return (block(block, width), build) if isinstance(width, types.IntegerLiteral) else None


@compiled_as(_with_width)
def with_width(block: np.ndarray, width: int) -> np.ndarray:
    """The block, with its width as a `Constant`. The compiler then sees that no two of its rows overlap."""
    return block


def _take(block: np.ndarray, lane: int, state: np.ndarray) -> np.ndarray:
    for row in range(len(state)):
        state[row] = block[row, lane]
    return state


@compiled_as(_take)
def take(block: np.ndarray, lane: int, state: np.ndarray) -> np.ndarray:
    """Copy a column into `state`, and return that."""
    state[:] = block[:, lane]
    return state


def _put(block: np.ndarray, lane: int, values: np.ndarray) -> None:
    for row in range(len(values)):
        block[row, lane] = values[row]


@compiled_as(_put)
def put(block: np.ndarray, lane: int, values: np.ndarray) -> None:
    """Copy `values` into a column."""
    block[:, lane] = values
