"""Where arithmetic on numbers agrees with Python's, whether it is written as an operator or as a call."""

import operator

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.classes import FLOATS, TRUTH_VALUES, WIDE, Classes, is_number, result_classes, union
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import Function

NARROW = "this arithmetic on unsigned numbers or ones of under 64 bits. Convert them with int(), float() or astype()"
_ON_TRUTH_VALUES = "arithmetic on truth values, which Python and NumPy do differently. Wrap each in int()"

EQUALITIES = (operator.eq, operator.ne)
COMPARISONS = (*EQUALITIES, operator.lt, operator.le, operator.gt, operator.ge)
SHIFTS = (operator.lshift, operator.rshift)
_SAFE_ON_TRUTH_VALUES = (*COMPARISONS, operator.and_, operator.or_, operator.xor, operator.mul, operator.invert)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_SHORT_INTEGERS: Classes = frozenset({np.int8, np.int16, np.int32})

_INTEGER_GUARDS: dict[Function, Function] = {
    operator.lshift: guards.left_shift_fits,
    operator.rshift: guards.right_shift_fits,
    operator.pow: guards.power_fits,
}
_OVERFLOW_GUARDS: dict[Function, Function] = {
    operator.add: guards.sum_fits,
    operator.sub: guards.difference_fits,
    operator.mul: guards.product_fits,
}
"""For Python's integers only. NumPy's wrap as compiled ones do."""


def result_classes_of(editor: Editor, function: Function, operands: list[ir.Var]) -> Classes:
    """The classes that the result may have in Python."""
    return result_classes(function, map(editor.classes_of, operands))


def review_classes(editor: Editor, function: Function, operands: list[ir.Var], allowed: Classes = WIDE) -> None:
    """Refuse operands on which NumPy would not do the 64-bit arithmetic that numba does."""
    results = result_classes_of(editor, function, operands)
    given = union(map(editor.classes_of, operands))
    on_truth_values = all(editor.may_be(operand, TRUTH_VALUES) for operand in operands)
    mixes_precisions = np.float32 in given and float in given
    if TypeError in results or results - allowed:
        editor.refuse(_ON_TRUTH_VALUES if on_truth_values else NARROW)
    if np.uint64 in given or mixes_precisions:
        editor.refuse(NARROW)
    if np.bool_ in results and function not in _SAFE_ON_TRUTH_VALUES and not isinstance(function, np.ufunc):
        editor.refuse(_ON_TRUTH_VALUES)
    if function is operator.invert and on_truth_values and given != {np.bool_}:
        editor.refuse("~ on a truth value, which is -2 or -1 in Python. Use `not`")


def review_scalars(editor: Editor, function: Function, operands: list[ir.Var], result: ir.Var) -> None:
    review_classes(editor, function, operands, WIDE | _SHORT_INTEGERS)
    results = result_classes_of(editor, function, operands)
    if results & _SHORT_INTEGERS:
        _guard_short_integers(editor, function, operands, result, results)
    if function in _DIVISIONS and results != {np.float64}:  # which gives infinity, as compiled code does
        editor.guard(guards.nonzero, operands[1])
    if not any(isinstance(editor.type_of(operand), types.Float) for operand in operands):
        _guard_integers(editor, function, operands, results)
        return
    _guard_floats(editor, function, operands, result)
    if results - FLOATS - TRUTH_VALUES:
        _guard_integers_held_as_floats(editor, function, operands, result)


def _guard_short_integers(
    editor: Editor, function: Function, operands: list[ir.Var], result: ir.Var, results: Classes
) -> None:
    """Compiled code works in 64 bits, which agrees while the operands and the result fit in fewer."""
    if function in SHIFTS or not is_number(editor.type_of(result)):
        editor.refuse(NARROW)
    limit = float(min(np.iinfo(short).max for short in results & _SHORT_INTEGERS))
    for operand in operands:
        editor.guard(guards.within, operand, -limit, limit, guards.FRACTIONS_TOO)
    editor.guard_after(guards.within, result, -limit, limit, guards.FRACTIONS_TOO)


def _guard_integers(editor: Editor, function: Function, operands: list[ir.Var], results: Classes) -> None:
    guard = _INTEGER_GUARDS.get(function)
    if guard is None and int in results:
        guard = _OVERFLOW_GUARDS.get(function)
    if guard is not None:
        integers = [editor.variable(operand, types.int64) for operand in operands]
        editor.guard(guard, *integers)


def _guard_floats(editor: Editor, function: Function, operands: list[ir.Var], result: ir.Var) -> None:
    if function in (operator.floordiv, operator.mod):
        editor.guard(guards.nonzero, operands[1])
        editor.guard(guards.exact, operands[0])
    if function is operator.pow:
        editor.guard_after(guards.finite, result)


def _guard_integers_held_as_floats(editor: Editor, function: Function, operands: list[ir.Var], result: ir.Var) -> None:
    """A variable that is an integer on some paths and a float on others is always a float in compiled code."""
    if function is operator.pow:
        editor.guard(guards.no_negative_whole_power, *operands)
    if function in (operator.mul, operator.pow):
        editor.guard_after(guards.exact, result)
