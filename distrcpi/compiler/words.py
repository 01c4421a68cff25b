"""What a random generator needs in compiled code: an object of one 64-bit word, and a float made from its bits."""

import functools
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.intrinsics import WORD, Definition, Values
from distrcpi.compiler.packing import Packed
from distrcpi.compiler.views import View

_BITS_OF_ONE = 0x3FF << 52


def stack_constructor(example: object) -> Callable[[int], object]:
    """A compiled function from a word to an object like `example`, whose only attribute is that word."""

    @functools.cache
    def view() -> View:
        return Packed(example, names=set()).view

    @intrinsic
    def construct(typing: Context, word: types.Type) -> Definition:
        def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
            return cgutils.alloca_once_value(builder, args[0])

        return view()(types.uint64), build

    return construct


@intrinsic
def fetch_and_add(typing: Context, owner: View, amount: types.Type) -> Definition:
    """The word of such an object, which then grows by `amount`."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        address, increment = args
        word = builder.load(address)
        builder.store(builder.add(word, increment), address)
        return word

    return types.uint64(owner, types.uint64), build


@intrinsic
def one_to_two(typing: Context, bits: types.Type) -> Definition:
    """The float in [1, 2) whose fraction is the top 52 bits. Unlike a conversion, this vectorises everywhere."""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        fraction = builder.lshr(args[0], WORD(12))
        pattern = builder.or_(fraction, WORD(_BITS_OF_ONE))
        return builder.bitcast(pattern, context.get_value_type(types.float64))

    return types.float64(types.uint64), build
