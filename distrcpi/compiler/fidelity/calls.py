"""Which attributes and calls compile in a user's code. The rules for each library's functions have their own file."""

import numpy as np
from numba import types
from numba.core import ir
from numba.core.extending import _Intrinsic

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.classes import classes_of_type, is_number, unusual
from distrcpi.compiler.fidelity.conversions import guard_conversion, review_list_items
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import arguments_of, is_expression
from distrcpi.compiler.fidelity.numpy_functions import NUMPY_FUNCTIONS, numpy_name, review_numpy, review_ufunc
from distrcpi.compiler.fidelity.operators import review_condition
from distrcpi.compiler.fidelity.python_functions import review_python_function, review_reduction
from distrcpi.compiler.fidelity.sines import use_vectorised_sine
from distrcpi.compiler.fidelity.sums import use_numpys_order
from distrcpi.compiler.lists import stands_for_list
from distrcpi.compiler.views import is_view_method
from distrcpi.usercode.installed import is_ours

_ARRAY_ATTRIBUTES = NUMPY_FUNCTIONS | {"T", "dtype", "ndim", "shape", "size"}
_LIST_METHODS = {"append", "clear", "copy", "count", "extend", "index", "insert", "pop", "remove", "reverse", "sort"}
_NUMBER_ATTRIBUTES = {"item", "value"}  # the second of an IntEnum
_STRING_METHODS = {"endswith", "lower", "startswith", "upper"}
_OWN_FUNCTIONS = types.Dispatcher | types.FunctionType | types.RecursiveCall


def review_attribute(editor: Editor, expression: ir.Expr) -> None:
    if not _is_known_attribute(editor.type_of(expression.value), expression.attr):
        editor.refuse(f".{expression.attr} is not known to compile as Python runs it. Write it as a loop")


def _is_known_attribute(owner: types.Type, name: str) -> bool:
    if stands_for_list(owner):
        return False
    if isinstance(owner, types.Array):
        return name in _ARRAY_ATTRIBUTES
    if isinstance(owner, types.List):
        return name in _LIST_METHODS
    if is_number(owner):
        return name in _NUMBER_ATTRIBUTES
    if isinstance(owner, types.UnicodeType | types.Set):
        return name in _STRING_METHODS
    return True


def review_call(editor: Editor, call: ir.Expr, result: ir.Var) -> None:
    if calls_own_code(editor, call):
        _review_own_call(editor, call)
    elif call.vararg is not None:
        editor.refuse("* in a call of a library function. Write the arguments out")
    elif any(isinstance(editor.type_of(argument), _OWN_FUNCTIONS) for argument in arguments_of(call)):
        editor.refuse("a function passed to a library function. Write a loop")
    else:
        _review_library_call(editor, call, result)
        use_vectorised_sine(editor, call, result)
        use_numpys_order(editor, call)


def calls_own_code(editor: Editor, call: ir.Expr) -> bool:
    """Whether the callee is a function that has been reviewed in the same way, or one of distrcpi's."""
    kind = editor.type_of(call.func)
    if isinstance(kind, types.Function):
        return isinstance(kind.typing_key, _Intrinsic) and is_ours(kind.typing_key.__module__)
    return is_view_method(kind) or isinstance(kind, _OWN_FUNCTIONS)


def _review_own_call(editor: Editor, call: ir.Expr) -> None:
    if not editor.is_draw(call):  # which converts its arguments
        for argument in arguments_of(call):
            _review_own_argument(editor, argument)
    if editor.misjudges_action(call):
        editor.refuse("an action that may be a NumPy integer. Wrap it in int()")
    if isinstance(editor.type_of(call.func), types.RecursiveCall):
        editor.guard(guards.descend, 1)
        editor.guard_after(guards.descend, -1)


def _review_own_argument(editor: Editor, argument: ir.Var) -> None:
    """The callee knows a number only by its type, which must not hide how it behaves in Python."""
    kind = editor.type_of(argument)
    if is_number(kind) and unusual(editor.classes_of(argument)) - classes_of_type(kind):
        editor.refuse("an argument that may be a truth value or of under 64 bits. Wrap it in int() or float()")


def _review_library_call(editor: Editor, call: ir.Expr, result: ir.Var) -> None:
    kind = editor.type_of(call.func)
    function = editor.callee(call)
    arguments = arguments_of(call)
    if isinstance(kind, types.BoundFunction):
        _review_method(editor, editor.definition(call.func), arguments, result)
    elif isinstance(kind, types.NumberClass) or function is bool:
        _review_conversion(editor, function, arguments[0], result)
    elif isinstance(function, np.ufunc):
        review_ufunc(editor, function, arguments)
    elif numpy_name(function):
        review_numpy(editor, numpy_name(function), arguments, result)
    elif isinstance(kind, types.NamedTupleClass):
        if len(arguments) != len(kind.instance_class._fields):
            editor.refuse("a named tuple's default. Give every field")
    elif not isinstance(kind, types.ExceptionClass):
        review_python_function(editor, function, arguments, result)


def _review_method(editor: Editor, method: ir.AbstractRHS | None, arguments: list[ir.Var], result: ir.Var) -> None:
    if not is_expression(method, "getattr"):
        editor.refuse("a method kept in a variable. Call it on its array or list")
    owner = method.value
    if isinstance(editor.type_of(owner), types.Array):
        review_numpy(editor, method.attr, [owner, *arguments], result)
    elif method.attr == "sort":
        review_reduction(editor, sorted, [owner])
    elif method.attr in ("append", "extend", "insert"):
        review_list_items(editor, owner, arguments[-1])


def _review_conversion(editor: Editor, to: type, value: ir.Var, result: ir.Var) -> None:
    if to is bool:
        review_condition(editor, value)
    elif not is_number(editor.type_of(value)):
        editor.refuse(f"{to.__name__}() of something other than a number")
    guard_conversion(editor, value, editor.type_of(result), whole=False)
