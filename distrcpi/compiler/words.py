"""What a random generator needs in compiled code: an object of one 64-bit word, and a float made from its bits."""

import functools
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from distrcpi.compiler.views import WORD, Packed


def stack_constructor(example: object) -> Any:
    """A compiled function from a word to an object like `example`, whose only attribute is that word."""
    view = functools.cache(lambda: Packed(example, frozenset()).view)

    @intrinsic
    def construct(typing: Any, word: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return cgutils.alloca_once_value(builder, args[0])

        return view()(types.uint64), build

    return construct


@intrinsic
def fetch_and_add(typing: Any, owner: Any, amount: Any) -> Any:
    """The word of such an object, which then grows by `amount`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = builder.load(args[0])
        builder.store(builder.add(word, args[1]), args[0])
        return word

    return types.uint64(owner, types.uint64), build


@intrinsic
def one_to_two(typing: Any, bits: Any) -> Any:
    """The float in [1, 2) whose fraction is the top 52 bits. Unlike a conversion, this vectorises everywhere."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pattern = builder.or_(builder.lshr(args[0], WORD(12)), WORD(0x3FF << 52))
        return builder.bitcast(pattern, context.get_value_type(types.float64))

    return types.float64(types.uint64), build
