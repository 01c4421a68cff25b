"""What the intrinsics of this package share.

An intrinsic is a function that is written in LLVM's language, and so exists in compiled code only. numba calls its
definition with the *types* of the arguments. That returns the signature of the call, and a function `build` that
emits the instructions, given the *values* of the arguments.
"""

from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.np.arrayobj import populate_array

Values = Sequence[ir.Value]
Definition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Values], ir.Value | None]]

WORD = ir.IntType(64)


def make_array(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, data: ir.Value, shape: list[ir.Value]
) -> ir.Value:
    """An array over memory that someone else owns, so free of reference counting."""
    item_size = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    strides = [item_size] if shape else []
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None)
    return array._getvalue()
