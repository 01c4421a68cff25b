"""Where arithmetic and comparisons agree with Python's."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.indexing import vet_list_items, vet_target
from distrcpi.compiler.fidelity.python_types import (
    WIDE,
    Classes,
    is_number,
    is_unknown_number,
    operands_of,
    operator_of,
    results,
)
from distrcpi.compiler.tables import stands_for_list

NARROW = "this arithmetic on unsigned numbers or ones of under 64 bits. Convert them with int(), float() or astype()"
_TRUTH_VALUES = "arithmetic on truth values, which Python and NumPy do differently. Wrap each in int()"

_EQUALITIES = (operator.eq, operator.ne)
_COMPARISONS = (*_EQUALITIES, operator.lt, operator.le, operator.gt, operator.ge)
_ON_TRUTH_VALUES = (*_COMPARISONS, operator.and_, operator.or_, operator.xor, operator.mul, operator.invert)
_DIVISIONS = (operator.truediv, operator.floordiv, operator.mod)
_OVERFLOWS = {operator.add: guards.sum_fits, operator.sub: guards.difference_fits, operator.mul: guards.product_fits}
_SHIFTS = {operator.lshift: guards.left_shift_fits, operator.rshift: guards.right_shift_fits}
_SHORT_INTEGERS = frozenset({np.int8, np.int16, np.int32})
_SEQUENCES = types.List | types.BaseTuple | types.UnicodeType


def vet_operator(editor: Editor, expression: ir.Expr, result: ir.Var) -> None:
    function, operands = operator_of(expression), operands_of(expression)
    kinds = [editor.type(operand) for operand in operands]
    if function is operator.not_:
        vet_condition(editor, operands[0])
    elif function is operator.contains:
        _vet_membership(editor, *operands)
    elif function in (operator.is_, operator.is_not):
        are_flags = all(editor.python[operand] == {bool} for operand in operands)
        if not (are_flags or any(isinstance(kind, types.NoneType | types.EnumMember) for kind in kinds)):
            editor.refuse("`is` between values. Use ==")
    elif any(map(stands_for_list, kinds)) and not any(map(_is_array, kinds)):
        editor.refuse("an operator on a list or a long tuple. Make it an array")
    elif all(map(is_number, kinds)):
        vet_scalars(editor, function, operands, result)
        _use_library_power(editor, expression)
    elif any(isinstance(kind, types.Array) for kind in kinds):
        _vet_arrays(editor, expression)
    elif not _is_safe_on_others(function, kinds):
        editor.refuse(f"this operator on {' and '.join(map(str, kinds))}")
    elif expression.op == "inplace_binop" and function is operator.add and isinstance(kinds[0], types.List):
        vet_list_items(editor, *operands)


def vet_condition(editor: Editor, value: ir.Var) -> None:
    kind = editor.type(value)
    is_scalar = is_number(kind) or (isinstance(kind, types.Array) and kind.ndim == 0)
    if not (is_scalar or isinstance(kind, _SEQUENCES | types.NoneType)):
        editor.refuse("the truth of an array, a list or an object. Use len(), any() or all()")


def vet_classes(editor: Editor, function: Callable[..., Any], operands: list[ir.Var], allowed: Classes = WIDE) -> None:
    """Refuse operands on which NumPy would not do the 64-bit arithmetic that numba does."""
    classes = [editor.python[operand] for operand in operands]
    found, everything = results(function, *classes), frozenset().union(*classes)
    on_truth_values = all(each & {bool, np.bool_} for each in classes)
    compares_float32 = np.float32 in everything and float in everything
    if TypeError in found or found - allowed:
        editor.refuse(_TRUTH_VALUES if on_truth_values else NARROW)
    if np.uint64 in everything or compares_float32:
        editor.refuse(NARROW)
    if np.bool_ in found and function not in _ON_TRUTH_VALUES and not isinstance(function, np.ufunc):
        editor.refuse(_TRUTH_VALUES)
    if function is operator.invert and on_truth_values and classes[0] != {np.bool_}:
        editor.refuse("~ on a truth value, which is -2 or -1 in Python. Use `not`")


def vet_scalars(editor: Editor, function: Callable[..., Any], operands: list[ir.Var], result: ir.Var) -> None:
    vet_classes(editor, function, operands, WIDE | _SHORT_INTEGERS)
    found = results(function, *(editor.python[operand] for operand in operands))
    if found & _SHORT_INTEGERS:
        _guard_short_integers(editor, function, operands, result, found)
    in_floats = any(isinstance(editor.type(operand), types.Float) for operand in operands)
    if function in _DIVISIONS and found != {np.float64}:  # which gives infinity, as compiled code does
        editor.guard(guards.nonzero, operands[1])
    if in_floats:
        may_be_integers = bool(found - {float, np.float64, bool, np.bool_})
        _vet_floats(editor, function, operands, result, may_be_integers=may_be_integers)
        return
    guard = _SHIFTS.get(function) or (guards.power_fits if function is operator.pow else None)
    if int in found:  # NumPy's integers wrap as compiled ones do
        guard = guard or _OVERFLOWS.get(function)
    if guard:
        editor.guard(guard, *(editor.converted(operand, types.int64) for operand in operands))


def _guard_short_integers(
    editor: Editor, function: Callable[..., Any], operands: list[ir.Var], result: ir.Var, found: Classes
) -> None:
    """Compiled code works in 64 bits, which agrees while the operands and the result fit in fewer."""
    if function in _SHIFTS or not is_number(editor.type(result)):
        editor.refuse(NARROW)
    limit = float(min(np.iinfo(short).max for short in found & _SHORT_INTEGERS))
    for operand in operands:
        editor.guard(guards.within, operand, -limit, limit, False)
    editor.guard(guards.within, result, -limit, limit, False, after=True)


def _vet_floats(
    editor: Editor, function: Callable[..., Any], operands: list[ir.Var], result: ir.Var, may_be_integers: bool
) -> None:
    """A variable that is an integer on some paths and a float on others is always a float in compiled code."""
    if function in (operator.floordiv, operator.mod):
        editor.guard(guards.nonzero, operands[1])
        editor.guard(guards.exact, operands[0])
    if function is operator.pow:
        editor.guard(guards.finite, result, after=True)
    if may_be_integers and function is operator.pow:
        editor.guard(guards.no_negative_whole_power, *operands)
    if may_be_integers and function in (operator.mul, operator.pow):
        editor.guard(guards.exact, result, after=True)


def _use_library_power(editor: Editor, expression: ir.Expr) -> None:
    """numba raises a float to a whole power by repeated squaring, whose errors add up."""
    if operator_of(expression) is not operator.pow or not isinstance(editor.type(expression.lhs), types.Float):
        return
    if not isinstance(editor.python.definition(expression.rhs), ir.Const):
        editor.set_signature(expression, types.float64(types.float64, types.float64))


def _is_array(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not stands_for_list(kind)


def _vet_arrays(editor: Editor, expression: ir.Expr) -> None:
    function, operands = operator_of(expression), operands_of(expression)
    if function is operator.matmul:
        return
    if function in _SHIFTS:
        editor.refuse("a shift of a whole array")
    vet_classes(editor, function, operands)
    found = results(function, *(editor.python[operand] for operand in operands))
    if function is operator.pow and np.int64 in found:
        editor.guard(guards.not_negative, operands[1])
    if expression.op == "inplace_binop" and isinstance(editor.type(expression.lhs), types.Array):
        _vet_update(editor, expression, found)


def _vet_update(editor: Editor, expression: ir.Expr, found: frozenset[type]) -> None:
    """Such as `state[1:] += state[:-1]`."""
    target, source = editor.type(expression.lhs), editor.type(expression.rhs)
    vet_target(editor, expression.lhs)
    if found != editor.python[expression.lhs] or stands_for_list(target):
        editor.refuse("an update in place that does not fit the array's type")
    if operator_of(expression) is operator.floordiv and np.float64 in found:  # numba would round the quotient first
        editor.refuse("//= on an array of floats. Write a[:] = a // b")
    if not isinstance(source, types.Array):
        return
    if source.ndim > target.ndim:
        editor.refuse("an update in place by an array of more dimensions")
    editor.guard(guards.broadcasts_to, expression.lhs, expression.rhs)
    if source.mutable:
        expression.rhs = editor.guard(guards.unshared, expression.lhs, expression.rhs)
        editor.retype(expression, expression.fn, [expression.lhs, expression.rhs])


def _vet_membership(editor: Editor, container: ir.Var, item: ir.Var) -> None:
    kind = editor.type(container)
    if isinstance(kind, types.RangeType | types.Set) and isinstance(editor.type(item), types.Integer):
        return
    if not isinstance(kind, _SEQUENCES | types.Array) or isinstance(editor.type(item), types.Array):
        editor.refuse("this use of `in`")
    if getattr(kind, "ndim", 1) != 1 or np.float32 in editor.python[container] | editor.python[item]:
        editor.refuse("this use of `in`")


def _is_safe_on_others(function: Callable[..., Any], kinds: list[types.Type]) -> bool:
    if any(map(is_unknown_number, kinds)):
        return True
    if function in _EQUALITIES and any(isinstance(kind, types.NoneType) for kind in kinds):
        return True
    if function in _COMPARISONS:
        families = types.List, types.BaseTuple, types.UnicodeType, types.EnumMember
        return any(all(isinstance(kind, family) for kind in kinds) for family in families)
    return function in (operator.add, operator.mul) and any(isinstance(kind, _SEQUENCES) for kind in kinds)
