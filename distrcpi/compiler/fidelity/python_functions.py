"""The built-in and `math` functions that compile in a user's code, and where they agree with Python's."""

import math
import operator

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.arithmetic import NARROW, review_classes, review_scalars
from distrcpi.compiler.fidelity.classes import FLOATS, WIDE, is_number, union
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import Function
from distrcpi.compiler.fidelity.indexing import TRUTH_VALUE_AS_INDEX
from distrcpi.compiler.fidelity.sines import VECTORISED_SINES
from distrcpi.compiler.lists import stands_for_list

_ALWAYS_SAFE = (len, enumerate, zip, print, str, list, set, tuple)
_REDUCTIONS = (sorted, min, max, sum, any, all)
_TO_INTEGER = (round, math.floor, math.ceil, math.trunc)
_AS_OPERATOR: dict[Function, Function] = {abs: operator.abs, pow: operator.pow, divmod: operator.floordiv}
_NUMBA_MODULES = ("numba.core.", "numba.np.unsafe", "numba.cpython.")
"""Of the functions whose calls numba itself puts into the code."""
_NUMBA_EXCEPTION_HANDLING = "numba.core.unsafe.eh"


def review_python_function(editor: Editor, function: Function, arguments: list[ir.Var], result: ir.Var) -> None:
    module = getattr(function, "__module__", None) or ""
    if function is not len and any(isinstance(editor.type_of(argument), types.Set) for argument in arguments):
        editor.refuse("a set, whose order is Python's own. Use a tuple")
    elif function in (range, slice):
        if any(np.bool_ in editor.classes_of(argument) for argument in arguments):
            editor.refuse(TRUTH_VALUE_AS_INDEX)
    elif function in _REDUCTIONS:
        review_reduction(editor, function, arguments)
    elif function in _AS_OPERATOR:
        _review_arithmetic(editor, function, arguments, result)
    elif function is round or module == math.__name__:
        _review_math(editor, function, arguments, result)
    elif module == _NUMBA_EXCEPTION_HANDLING:
        editor.refuse("try and except. Test for the case with `if`")
    elif function not in _ALWAYS_SAFE and not module.startswith(_NUMBA_MODULES):
        name = getattr(function, "__name__", "this function")
        editor.refuse(f"{name} is not known to compile as Python runs it. Write it as a loop")


def review_reduction(editor: Editor, function: Function, arguments: list[ir.Var]) -> None:
    if any(getattr(editor.type_of(argument), "ndim", 1) != 1 for argument in arguments):
        editor.refuse(f"{function.__name__}() of an array of several dimensions")
    classes = union(map(editor.classes_of, arguments))
    if (function is sum and classes - WIDE) or classes & {np.float32, np.uint64}:
        editor.refuse(NARROW)
    if function is sorted and classes & FLOATS:  # only NaN is not within these
        editor.guard(guards.all_within, arguments[0], -math.inf, math.inf, guards.FRACTIONS_TOO)


def _review_arithmetic(editor: Editor, function: Function, arguments: list[ir.Var], result: ir.Var) -> None:
    if all(is_number(editor.type_of(argument)) for argument in arguments):
        review_scalars(editor, _AS_OPERATOR[function], arguments, result)
    elif function is abs and not stands_for_list(editor.type_of(arguments[0])):
        review_classes(editor, operator.abs, arguments)
    else:
        editor.refuse(f"{function.__name__}() of something other than numbers")


def _review_math(editor: Editor, function: Function, arguments: list[ir.Var], result: ir.Var) -> None:
    kinds = [editor.type_of(argument) for argument in arguments]
    if not all(map(is_number, kinds)) or not is_number(editor.type_of(result)):
        editor.refuse(f"this use of {function.__name__}")
    if any(as_dtype(kind) == np.float32 for kind in kinds):
        editor.refuse(NARROW)
    if any(np.bool_ in editor.classes_of(argument) for argument in arguments):
        editor.refuse(f"{function.__name__} of a truth value. Wrap it in int()")
    _guard_math(editor, function, arguments, result)


def _guard_math(editor: Editor, function: Function, arguments: list[ir.Var], result: ir.Var) -> None:
    """Python raises where the C library gives NaN or infinity."""
    if function is round and len(arguments) == 2:
        number, digits = arguments
        may_be_pythons = editor.classes_of(number) != {np.float64}
        editor.guard(guards.clear_of_a_tie, number, digits, may_be_pythons)
    elif function in _TO_INTEGER:
        editor.guard(guards.exact, arguments[0])
    elif isinstance(editor.type_of(result), types.Float) and function not in VECTORISED_SINES:
        editor.guard_after(guards.finite, result)
