"""The functions, methods and attributes that compile in a user's code, and where they agree with Python's."""

import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.extending import _Intrinsic
from numba.np.numpy_support import as_dtype

from distrcpi.compiler import scalars
from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.indexing import guard_conversion, vet_list_items
from distrcpi.compiler.fidelity.operators import NARROW, vet_classes, vet_condition, vet_scalars
from distrcpi.compiler.fidelity.python_types import WIDE, classes_of_type, is_number, unusual
from distrcpi.compiler.snapshots import is_ours
from distrcpi.compiler.tables import stands_for_list

# NumPy's functions, and the methods of arrays with the same names. The first move or count items of any type.
_OF_ANY_TYPE = {
    *("array", "asarray", "astype", "copy", "empty", "empty_like", "eye", "fill", "full", "full_like", "item"),
    *("ones", "ones_like", "zeros", "zeros_like", "flatten", "flip", "ravel", "repeat", "reshape", "roll", "transpose"),
    *("argwhere", "ascontiguousarray", "diag", "fliplr", "flipud", "identity", "size", "take", "tril", "triu"),
    *("all", "any", "amax", "amin", "argmax", "argmin", "count_nonzero", "flatnonzero", "max", "min", "nonzero", "sum"),
}
_OF_WIDE_NUMBERS = {
    *("append", "arange", "column_stack", "concatenate", "delete", "hstack", "linspace", "stack", "vstack", "where"),
    *("allclose", "argsort", "array_equal", "digitize", "isclose", "isin", "searchsorted", "sort", "unique"),
    *("around", "bincount", "clip", "cumprod", "cumsum", "diff", "dot", "interp", "norm", "outer", "round"),
    *("average", "mean", "median", "nansum", "percentile", "prod", "ptp", "quantile", "std", "var"),
    *("convolve", "inv", "solve", "trace", "trapezoid"),
}
_NOT_OF_TRUTH_VALUES = {"arange", "around", "clip", "diff", "dot", "median", "outer", "ptp", "round", "convolve"}
_NAN_DIFFERS = {"clip", "median", "unique", "ptp", "argsort", "percentile", "quantile"}
_SOURCE_OF_ITEMS = {"array": 0, "asarray": 0, "astype": 0, "fill": 1, "full": 1, "full_like": 1, "arange": 0}
_ARRAY_ATTRIBUTES = _OF_ANY_TYPE | _OF_WIDE_NUMBERS | {"T", "dtype", "ndim", "shape", "size"}
_LIST_METHODS = {"append", "clear", "copy", "count", "extend", "index", "insert", "pop", "remove", "reverse", "sort"}
_STRING_METHODS = {"endswith", "lower", "startswith", "upper"}
_UNSAFE_UFUNCS = (np.left_shift, np.right_shift, np.reciprocal, np.fmod, np.divmod, np.ldexp, np.gcd, np.lcm)

_OWN_FUNCTIONS = types.Dispatcher | types.FunctionType | types.RecursiveCall
_ALWAYS_SAFE = (len, enumerate, zip, print, str, list, set, tuple)
_TO_INTEGER = (round, math.floor, math.ceil, math.trunc)
_AS_OPERATOR: dict[Any, Any] = {abs: operator.abs, pow: operator.pow, divmod: operator.floordiv}
_QUICKER = {math.sin: scalars.sin, np.sin: scalars.sin, math.cos: scalars.cos, np.cos: scalars.cos}


def vet_attribute(editor: Editor, expression: ir.Expr) -> None:
    kind, name = editor.type(expression.value), expression.attr
    if stands_for_list(kind):
        allowed = False
    elif isinstance(kind, types.Array):
        allowed = name in _ARRAY_ATTRIBUTES
    elif isinstance(kind, types.List):
        allowed = name in _LIST_METHODS
    elif is_number(kind):
        allowed = name in ("item", "value")  # the second of an IntEnum
    else:
        allowed = name in _STRING_METHODS or not isinstance(kind, types.UnicodeType | types.Set)
    if not allowed:
        editor.refuse(f".{name} is not known to compile as Python runs it")


def vet_call(editor: Editor, call: ir.Expr, result: ir.Var) -> None:
    kind, function = editor.type(call.func), editor.python.callee(call)
    arguments = [*call.args, *(value for _, value in call.kws)]
    if calls_own_code(editor, call):
        _vet_own_call(editor, call, arguments)
    elif call.vararg is not None:
        editor.refuse("* in a call of a library function")
    elif any(isinstance(editor.type(argument), _OWN_FUNCTIONS) for argument in arguments):
        editor.refuse("a function passed to a library function")
    elif isinstance(kind, types.BoundFunction):
        _vet_method(editor, call, arguments, result)
    elif isinstance(kind, types.NumberClass) or function is bool:
        _vet_conversion(editor, function, arguments, result)
    elif isinstance(function, np.ufunc):
        _vet_ufunc(editor, function, arguments)
    elif _numpy_name(function):
        _vet_numpy(editor, _numpy_name(function), arguments, result)
    elif isinstance(kind, types.NamedTupleClass):
        if len(arguments) != len(kind.instance_class._fields):
            editor.refuse("a named tuple's default. Give every field")
    elif not isinstance(kind, types.ExceptionClass):
        _vet_builtin(editor, function, arguments, result)
    _use_quicker_sine(editor, call, function, result)


def calls_own_code(editor: Editor, call: ir.Expr) -> bool:
    """Whether the callee is a function that has been vetted in the same way, or one of the framework's."""
    kind = editor.type(call.func)
    if isinstance(kind, types.Function):
        return is_ours(getattr(kind.typing_key, "__module__", None)) and isinstance(kind.typing_key, _Intrinsic)
    if isinstance(kind, types.BoundFunction):
        return hasattr(kind.this, "python_numbers")
    return isinstance(kind, _OWN_FUNCTIONS)


def _vet_own_call(editor: Editor, call: ir.Expr, arguments: list[ir.Var]) -> None:
    """The callee knows a number only by its type, which must not hide how it behaves in Python. Draws convert it."""
    for argument in () if editor.python.is_draw(call) else arguments:
        kind = editor.type(argument)
        if is_number(kind) and unusual(editor.python[argument]) - classes_of_type(kind):
            editor.refuse("an argument that may be a truth value or of under 64 bits. Wrap it in int() or float()")
    if isinstance(editor.type(call.func), types.RecursiveCall):
        editor.guard(guards.descend, 1)
        editor.guard(guards.descend, -1, after=True)


def _vet_method(editor: Editor, call: ir.Expr, arguments: list[ir.Var], result: ir.Var) -> None:
    method = editor.python.definition(call.func)
    if not (isinstance(method, ir.Expr) and method.op == "getattr"):
        editor.refuse("a method kept in a variable")
    if isinstance(editor.type(method.value), types.Array):
        _vet_numpy(editor, method.attr, [method.value, *arguments], result)
    elif method.attr == "sort":
        _vet_reduction(editor, sorted, [method.value])
    elif method.attr in ("append", "extend", "insert"):
        vet_list_items(editor, method.value, arguments[-1])


def _vet_conversion(editor: Editor, function: type, arguments: list[ir.Var], result: ir.Var) -> None:
    kind = editor.type(arguments[0])
    if function is bool:
        vet_condition(editor, arguments[0])
    elif not is_number(kind):
        editor.refuse(f"{function.__name__}() of something other than a number")
    guard_conversion(editor, arguments[0], editor.type(result), whole=False)


def _vet_ufunc(editor: Editor, function: np.ufunc, arguments: list[ir.Var]) -> None:
    if function in _UNSAFE_UFUNCS or function.nout != 1 or len(arguments) != function.nin:
        editor.refuse(f"this use of np.{function.__name__}")
    vet_classes(editor, function, arguments)
    on_truth_values = all(editor.python[argument] & {bool, np.bool_} for argument in arguments)
    if on_truth_values and not function.__name__.startswith(("logical_", "bitwise_", "m")):
        editor.refuse(f"np.{function.__name__} of truth values. Convert them to integers")
    if function is np.floor_divide and any(editor.python[each] & {float, np.float64} for each in arguments):
        editor.refuse("np.floor_divide of floats. Write a // b")
    if function is np.power and all(editor.python[argument] & {int, np.int64} for argument in arguments):
        editor.guard(guards.not_negative, arguments[1])


def _numpy_name(function: Any) -> str:
    name = getattr(function, "__name__", "")
    homes = (np, np.linalg, scalars)
    return name if any(vars(home).get(name) is function for home in homes) and function is not None else ""


def _vet_numpy(editor: Editor, name: str, arguments: list[ir.Var], result: ir.Var) -> None:
    if name not in _OF_ANY_TYPE | _OF_WIDE_NUMBERS:
        editor.refuse(f"np.{name} is not known to compile as Python runs it")
    classes = frozenset().union(*(editor.python[argument] for argument in arguments))
    if name not in _OF_ANY_TYPE and classes - WIDE:
        editor.refuse(NARROW)
    if name in _NOT_OF_TRUTH_VALUES and editor.python[arguments[0]] & {bool, np.bool_}:
        editor.refuse(f"np.{name} of truth values. Convert them to integers")
    for argument in arguments if name in _NAN_DIFFERS else ():
        if editor.python[argument] & {float, np.float64}:
            editor.guard(guards.no_nan, argument)
    if name == "ravel" and editor.type(arguments[0]).layout != "C":  # numba copies some that NumPy does not
        editor.refuse("ravel of a slice. Use flatten")
    if name == "argsort" and len(arguments) == 1:
        editor.guard(guards.distinct, arguments[0])
    if name in _SOURCE_OF_ITEMS and _SOURCE_OF_ITEMS[name] < len(arguments):
        array = editor.type(arguments[0] if name == "fill" else result)
        guard_conversion(editor, arguments[_SOURCE_OF_ITEMS[name]], array.dtype, whole=name == "fill")


def _vet_builtin(editor: Editor, function: Any, arguments: list[ir.Var], result: ir.Var) -> None:
    module = getattr(function, "__module__", None) or ""
    if function is not len and any(isinstance(editor.type(argument), types.Set) for argument in arguments):
        editor.refuse("a set, whose order is Python's own")
    elif function in (range, slice):
        if any(np.bool_ in editor.python[argument] for argument in arguments):
            editor.refuse("a truth value as an index. Wrap it in int()")
    elif function in (sorted, min, max, sum, any, all):
        _vet_reduction(editor, function, arguments)
    elif function in _AS_OPERATOR:
        _vet_arithmetic(editor, function, arguments, result)
    elif function is round or module == math.__name__:
        _vet_math(editor, function, arguments, result)
    elif function not in _ALWAYS_SAFE and not module.startswith(("numba.core.", "numba.np.unsafe", "numba.cpython.")):
        editor.refuse(f"{getattr(function, '__name__', 'this function')} is not known to compile as Python runs it")
    if module == "numba.core.unsafe.eh":
        editor.refuse("try and except")


def _vet_reduction(editor: Editor, function: Any, arguments: list[ir.Var]) -> None:
    if any(getattr(editor.type(argument), "ndim", 1) != 1 for argument in arguments):
        editor.refuse(f"{function.__name__}() of an array of several dimensions")
    classes = frozenset().union(*(editor.python[argument] for argument in arguments))
    if (function is sum and classes - WIDE) or classes & {np.float32, np.uint64}:
        editor.refuse(NARROW)
    if function is sorted and classes & {float, np.float64}:
        editor.guard(guards.all_within, arguments[0], -math.inf, math.inf, False)


def _vet_arithmetic(editor: Editor, function: Any, arguments: list[ir.Var], result: ir.Var) -> None:
    on_numbers = all(is_number(editor.type(argument)) for argument in arguments)
    if not on_numbers and (function is not abs or stands_for_list(editor.type(arguments[0]))):
        editor.refuse(f"{function.__name__}() of something other than numbers")
    as_operator = _AS_OPERATOR[function]
    if on_numbers:
        vet_scalars(editor, as_operator, arguments, result)
    else:
        vet_classes(editor, as_operator, arguments)


def _vet_math(editor: Editor, function: Any, arguments: list[ir.Var], result: ir.Var) -> None:
    """Python raises where the C library gives NaN or infinity."""
    if not all(is_number(editor.type(argument)) for argument in arguments) or not is_number(editor.type(result)):
        editor.refuse(f"this use of {function.__name__}")
    if any(as_dtype(editor.type(argument)) == np.float32 for argument in arguments):
        editor.refuse(NARROW)
    if any(np.bool_ in editor.python[argument] for argument in arguments):
        editor.refuse(f"{function.__name__} of a truth value. Wrap it in int()")
    if function is round and len(arguments) == 2:
        editor.guard(guards.clear_of_a_tie, *arguments, editor.python[arguments[0]] != {np.float64})
    elif function in _TO_INTEGER:
        editor.guard(guards.exact, arguments[0])
    elif isinstance(editor.type(result), types.Float) and function not in _QUICKER:
        editor.guard(guards.finite, result, after=True)


def _use_quicker_sine(editor: Editor, call: ir.Expr, function: Any, result: ir.Var) -> None:
    """Ours vectorises, and differs in the last digit. At a fraction of π that can show: int(2 * sin(π/6)) is 0 or 1."""
    if not any(function is known for known in _QUICKER) or not is_number(editor.type(call.args[0])):
        return
    editor.guard(guards.moderate_angle, call.args[0])
    if not _may_be_fraction_of_pi(editor, call.args[0], set()):
        call.func = editor.constant(_QUICKER[function], editor.before)
        editor.retype(call, editor.type(call.func), list(call.args))
        editor.guard(guards.clear_of_a_half, result, after=True)


def _may_be_fraction_of_pi(editor: Editor, angle: ir.Var, seen: set[str]) -> bool:
    """Whether it is computed from π or from a whole-number variable, such as the hour."""
    definition = editor.python.definition(angle)
    if angle.name in seen or isinstance(definition, ir.Const):
        return False
    seen.add(angle.name)
    if isinstance(editor.type(angle), types.Integer):
        return True
    if not isinstance(definition, ir.Expr):
        return getattr(definition, "name", None) in ("pi", "tau")
    if definition.op == "getattr":
        return definition.attr in ("pi", "tau", "radians", "deg2rad")
    sources = definition.list_vars() if definition.op in ("binop", "inplace_binop", "unary", "phi", "call") else []
    return any(_may_be_fraction_of_pi(editor, source, seen) for source in sources)
