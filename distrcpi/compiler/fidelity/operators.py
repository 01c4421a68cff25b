"""Where an operator agrees with Python's, by the kinds of its operands. The rules for numbers are in `arithmetic`."""

import operator

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.arithmetic import (
    COMPARISONS,
    EQUALITIES,
    SHIFTS,
    result_classes_of,
    review_classes,
    review_scalars,
)
from distrcpi.compiler.fidelity.classes import Classes, is_number, is_unknown_number
from distrcpi.compiler.fidelity.conversions import review_list_items
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import Function, is_in_place, operands_of, operator_of
from distrcpi.compiler.fidelity.indexing import review_written_array
from distrcpi.compiler.lists import is_true_array, stands_for_list

_SEQUENCES = types.List | types.BaseTuple | types.UnicodeType
_COMPARABLE = (types.List, types.BaseTuple, types.UnicodeType, types.EnumMember)  # each with its own kind


def review_operator(editor: Editor, expression: ir.Expr, result: ir.Var) -> None:
    function = operator_of(expression)
    operands = operands_of(expression)
    kinds = [editor.type_of(operand) for operand in operands]
    if function is operator.not_:
        review_condition(editor, operands[0])
    elif function is operator.contains:
        _review_membership(editor, *operands)
    elif function in (operator.is_, operator.is_not):
        _review_is(editor, operands)
    elif any(map(is_true_array, kinds)):
        _review_arrays(editor, expression)
    elif any(map(stands_for_list, kinds)):
        editor.refuse("an operator on a list or a long tuple. Make it an array")
    elif all(map(is_number, kinds)):
        review_scalars(editor, function, operands, result)
        _use_library_power(editor, expression)
    elif not _is_safe_on_others(function, kinds):
        editor.refuse(f"this operator on {' and '.join(map(str, kinds))}")
    elif is_in_place(expression) and function is operator.add and isinstance(kinds[0], types.List):
        review_list_items(editor, *operands)


def review_condition(editor: Editor, value: ir.Var) -> None:
    kind = editor.type_of(value)
    is_scalar = is_number(kind) or (isinstance(kind, types.Array) and kind.ndim == 0)
    if not (is_scalar or isinstance(kind, _SEQUENCES | types.NoneType)):
        editor.refuse("the truth of an array, a list or an object. Use len(), any() or all()")


def _review_membership(editor: Editor, container: ir.Var, item: ir.Var) -> None:
    container_type = editor.type_of(container)
    item_type = editor.type_of(item)
    if isinstance(container_type, types.RangeType | types.Set) and isinstance(item_type, types.Integer):
        return
    is_flat = isinstance(container_type, _SEQUENCES | types.Array) and getattr(container_type, "ndim", 1) == 1
    has_float32 = np.float32 in editor.classes_of(container) | editor.classes_of(item)
    if not is_flat or isinstance(item_type, types.Array) or has_float32:
        editor.refuse("this use of `in`. Write a loop, or compare with each")


def _review_is(editor: Editor, operands: list[ir.Var]) -> None:
    are_flags = all(editor.classes_of(operand) == {bool} for operand in operands)
    has_singleton = any(isinstance(editor.type_of(operand), types.NoneType | types.EnumMember) for operand in operands)
    if not (are_flags or has_singleton):
        editor.refuse("`is` between values. Use ==")


def _use_library_power(editor: Editor, expression: ir.Expr) -> None:
    """numba raises a float to a whole power by repeated squaring, whose errors add up."""
    if operator_of(expression) is not operator.pow or not isinstance(editor.type_of(expression.lhs), types.Float):
        return
    if not isinstance(editor.definition(expression.rhs), ir.Const):
        editor.set_signature(expression, types.float64(types.float64, types.float64))


def _review_arrays(editor: Editor, expression: ir.Expr) -> None:
    function = operator_of(expression)
    operands = operands_of(expression)
    if function is operator.matmul:
        return
    if function in SHIFTS:
        editor.refuse("a shift of a whole array. Shift each item in a loop")
    review_classes(editor, function, operands)
    results = result_classes_of(editor, function, operands)
    if function is operator.pow and np.int64 in results:
        editor.guard(guards.not_negative, operands[1])
    if is_in_place(expression) and isinstance(editor.type_of(expression.lhs), types.Array):
        _review_update(editor, expression, results)


def _review_update(editor: Editor, update: ir.Expr, results: Classes) -> None:
    """Such as `state += 1`."""
    review_written_array(editor, update.lhs)
    if results != editor.classes_of(update.lhs) or stands_for_list(editor.type_of(update.lhs)):
        editor.refuse("an update in place that does not fit the array's type")
    if operator_of(update) is operator.floordiv and np.float64 in results:  # numba would round the quotient first
        editor.refuse("//= on an array of floats. Write a[:] = a // b")
    if isinstance(editor.type_of(update.rhs), types.Array):
        _review_update_by_array(editor, update)


def _review_update_by_array(editor: Editor, update: ir.Expr) -> None:
    """Such as `state[1:] += state[:-1]`."""
    source = editor.type_of(update.rhs)
    if source.ndim > editor.type_of(update.lhs).ndim:
        editor.refuse("an update in place by an array of more dimensions")
    editor.guard(guards.broadcasts_to, update.lhs, update.rhs)
    if source.mutable:
        update.rhs = editor.guard(guards.unshared, update.lhs, update.rhs)
        editor.retype(update, update.fn, [update.lhs, update.rhs])


def _is_safe_on_others(function: Function, kinds: list[types.Type]) -> bool:
    """For operands that are neither all numbers nor arrays."""
    if any(map(is_unknown_number, kinds)):
        return True
    if function in EQUALITIES and any(isinstance(kind, types.NoneType) for kind in kinds):
        return True
    if function in COMPARISONS:
        left, right = kinds
        return any(isinstance(left, family) and isinstance(right, family) for family in _COMPARABLE)
    return function in (operator.add, operator.mul) and any(isinstance(kind, _SEQUENCES) for kind in kinds)
