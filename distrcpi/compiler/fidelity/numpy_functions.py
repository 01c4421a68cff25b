"""NumPy's functions that compile in a user's code, and where they agree with NumPy's own.

The lists serve for the methods of arrays with the same names too.
"""

import numpy as np
from numba.core import ir

from distrcpi.compiler import scalars
from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.arithmetic import NARROW, review_classes
from distrcpi.compiler.fidelity.classes import FLOATS, INTEGERS, TRUTH_VALUES, WIDE, union
from distrcpi.compiler.fidelity.conversions import guard_conversion
from distrcpi.compiler.fidelity.editor import Editor

_OF_ANY_TYPE = {
    *("array", "asarray", "astype", "copy", "empty", "empty_like", "eye", "fill", "full", "full_like", "item"),
    *("ones", "ones_like", "zeros", "zeros_like", "flatten", "flip", "ravel", "repeat", "reshape", "roll", "transpose"),
    *("argwhere", "ascontiguousarray", "diag", "fliplr", "flipud", "identity", "size", "take", "tril", "triu"),
    *("all", "any", "amax", "amin", "argmax", "argmin", "count_nonzero", "flatnonzero", "max", "min", "nonzero", "sum"),
}
"""These only move or count items."""
_OF_WIDE_NUMBERS = {
    *("append", "arange", "column_stack", "concatenate", "delete", "hstack", "linspace", "stack", "vstack", "where"),
    *("allclose", "argsort", "array_equal", "digitize", "isclose", "isin", "searchsorted", "sort", "unique"),
    *("around", "bincount", "clip", "cumprod", "cumsum", "diff", "dot", "interp", "norm", "outer", "round"),
    *("average", "mean", "median", "nansum", "percentile", "prod", "ptp", "quantile", "std", "var"),
    *("convolve", "inv", "solve", "trace", "trapezoid"),
}
NUMPY_FUNCTIONS = _OF_ANY_TYPE | _OF_WIDE_NUMBERS

_NOT_OF_TRUTH_VALUES = {"arange", "around", "clip", "diff", "dot", "median", "outer", "ptp", "round", "convolve"}
_NAN_DIFFERS = {"clip", "median", "unique", "ptp", "argsort", "percentile", "quantile"}
_POSITION_OF_ITEMS = {"array": 0, "asarray": 0, "astype": 0, "full": 1, "full_like": 1, "arange": 0}
"""Of functions that make an array, the argument that is converted to its dtype."""
_UNSAFE_UFUNCS = (np.left_shift, np.right_shift, np.reciprocal, np.fmod, np.divmod, np.ldexp, np.gcd, np.lcm)
_PREFIXES_FOR_TRUTH_VALUES = ("logical_", "bitwise_", "m")  # the last is of maximum, minimum and multiply


def numpy_name(function: object) -> str:
    """Empty for a function that is neither NumPy's nor our replacement for one."""
    name = getattr(function, "__name__", "")
    if function is not None and any(vars(module).get(name) is function for module in (np, np.linalg, scalars)):
        return name
    return ""


def review_numpy(editor: Editor, name: str, arguments: list[ir.Var], result: ir.Var) -> None:
    """For a method, the array is the first argument."""
    _refuse_unsafe(editor, name, arguments)
    if name in _NAN_DIFFERS:
        for argument in arguments:
            if editor.may_be(argument, FLOATS):
                editor.guard(guards.no_nan, argument)
    if name == "argsort" and not _asks_for_stable_sort(editor, arguments):
        editor.guard(guards.distinct, arguments[0])
    _guard_items(editor, name, arguments, result)


def _asks_for_stable_sort(editor: Editor, arguments: list[ir.Var]) -> bool:
    """Any other kind of sort orders ties in its own way."""
    kinds = [editor.definition(argument) for argument in arguments[1:]]
    return any(isinstance(kind, ir.Const) and kind.value in ("mergesort", "stable") for kind in kinds)


def _refuse_unsafe(editor: Editor, name: str, arguments: list[ir.Var]) -> None:
    if name not in NUMPY_FUNCTIONS:
        editor.refuse(f"np.{name} is not known to compile as Python runs it. Write it as a loop")
    if name not in _OF_ANY_TYPE and union(map(editor.classes_of, arguments)) - WIDE:
        editor.refuse(NARROW)
    if name in _NOT_OF_TRUTH_VALUES and editor.may_be(arguments[0], TRUTH_VALUES):
        editor.refuse(f"np.{name} of truth values. Convert them to integers")
    if name == "ravel" and editor.type_of(arguments[0]).layout != "C":  # numba copies some that NumPy does not
        editor.refuse("ravel of a slice. Use flatten")


def _guard_items(editor: Editor, name: str, arguments: list[ir.Var], result: ir.Var) -> None:
    """Of the numbers that the function puts in an array. One that is filled may be the state."""
    if name == "fill":
        array, item = arguments
        guard_conversion(editor, item, editor.type_of(array).dtype, whole=True)
    elif name in _POSITION_OF_ITEMS and _POSITION_OF_ITEMS[name] < len(arguments):
        items = arguments[_POSITION_OF_ITEMS[name]]
        guard_conversion(editor, items, editor.type_of(result).dtype, whole=False)


def review_ufunc(editor: Editor, function: np.ufunc, arguments: list[ir.Var]) -> None:
    name = function.__name__
    if function in _UNSAFE_UFUNCS or function.nout != 1 or len(arguments) != function.nin:
        editor.refuse(f"this use of np.{name}")
    review_classes(editor, function, arguments)
    on_truth_values = all(editor.may_be(argument, TRUTH_VALUES) for argument in arguments)
    if on_truth_values and not name.startswith(_PREFIXES_FOR_TRUTH_VALUES):
        editor.refuse(f"np.{name} of truth values. Convert them to integers")
    if function is np.floor_divide and any(editor.may_be(argument, FLOATS) for argument in arguments):
        editor.refuse("np.floor_divide of floats. Write a // b")
    if function is np.power and all(editor.may_be(argument, INTEGERS) for argument in arguments):
        editor.guard(guards.not_negative, arguments[1])
