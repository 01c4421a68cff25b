"""Add up a vector of floats in NumPy's order.

Any other order differs in the last digit, which decides a rule such as `shortfall.sum() >= 19` whenever it ties.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import arguments_of
from distrcpi.compiler.inlining import inlined


@inlined
def _sum(values: np.ndarray) -> float:
    """NumPy has eight running sums, and adds the odd items last. Past 128 items its order is another again."""
    in_eights = len(values) // 8 * 8
    total = 0.0
    if in_eights:
        total += (_two_sums(values, 0) + _two_sums(values, 2)) + (_two_sums(values, 4) + _two_sums(values, 6))
    for k in range(in_eights, len(values)):
        total += values[k]
    return total


@inlined
def _two_sums(values: np.ndarray, first: int) -> float:
    """Of every eighth item from `first` on, and of the items after those."""
    even = odd = 0.0
    for k in range(first, len(values) // 8 * 8, 8):
        even += values[k]
        odd += values[k + 1]
    return even + odd


def use_numpys_order(editor: Editor, call: ir.Expr) -> None:
    """A call of anything but the sum of a vector of floats is left alone."""
    arguments = arguments_of(call)
    if isinstance(editor.type_of(call.func), types.BoundFunction):
        method: Any = editor.definition(call.func)
        is_sum = method.attr == "sum"
        arguments = [method.value, *arguments]
    else:
        is_sum = editor.callee(call) is np.sum
    if not is_sum or len(arguments) != 1:
        return
    kind = editor.type_of(arguments[0])
    if isinstance(kind, types.Array) and kind.ndim == 1 and kind.dtype == types.float64:
        call.func = editor.constant(_sum)
        call.args, call.kws = arguments, ()
        editor.retype(call, editor.type_of(call.func), arguments)
