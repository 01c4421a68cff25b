"""A table of objects, from which compiled code picks one by its number.

Each object is packed into a row of words. Objects that differ only in their numbers and arrays have the same `View`,
and so share their machine code. A call has one branch for each view.
"""

from collections.abc import Callable, Sequence, Set
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from distrcpi.compiler.intrinsics import WORD, Definition, Values
from distrcpi.compiler.packing import Packed
from distrcpi.compiler.replacements import compiled_as
from distrcpi.compiler.views import Views


@intrinsic
def _call_on_row(
    typing: Context, views: Views, row: types.Array, function: types.Dispatcher, arguments: types.BaseTuple
) -> Definition:
    calls = [function.get_call_type(typing, (view, *map(types.unliteral, arguments)), {}) for view in views.each]
    answer_type = typing.unify_types(*(call.return_type for call in calls))
    if answer_type is None:
        raise TypeError("the objects of a table return different types")

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        words = context.make_array(row)(context, builder, args[1]).data
        values = [builder.gep(words, [WORD(1)]), *cgutils.unpack_tuple(builder, args[3], len(arguments))]
        answer = cgutils.alloca_once(builder, context.get_value_type(answer_type))
        for number, call in enumerate(calls):
            is_chosen = builder.icmp_signed("==", builder.load(words), WORD(number))
            with builder.if_then(is_chosen if len(calls) > 1 else cgutils.true_bit):
                callee = context.get_function(function, call)
                context.add_linking_libs(getattr(callee, "libs", ()))
                builder.store(context.cast(builder, callee(builder, values), call.return_type, answer_type), answer)
        return builder.load(answer)

    return answer_type(views, row, function, arguments), build


def _call_compiled(self: ObjectTable, number: int, function: Callable[..., Any], arguments: tuple) -> Any:
    return _call_on_row(self.views, self.rows[number], function, arguments)


class ObjectTable:
    def __init__(self, objects: Sequence[object], methods: Set[str]) -> None:
        """Compiled code may call these `methods` of the objects."""
        self._objects = objects
        self._methods = methods

    @compiled_as(_call_compiled)
    def call(self, number: int, function: Callable[..., Any], arguments: tuple) -> Any:
        """`function(an object, *arguments)`. Compiled code does not check the number."""
        return function(self._objects[number], *arguments)

    @cached_property
    def _packed(self) -> list[Packed]:
        return [Packed(each, self._methods, is_held=True) for each in self._objects]

    @cached_property
    def views(self) -> Views:
        return Views(sorted({packed.view for packed in self._packed}, key=lambda view: view.name))

    @cached_property
    def rows(self) -> np.ndarray:
        """Each has the place of its view among the `views`, and then its words."""
        rows = np.zeros((len(self._packed), 1 + max(len(packed.words) for packed in self._packed)), np.int64)
        for row, packed in zip(rows, self._packed, strict=True):
            row[: 1 + len(packed.words)] = self.views.each.index(packed.view), *packed.words
        return rows
