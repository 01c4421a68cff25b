"""The classes that a variable may have when the same function runs in Python.

numba has one int64 for Python's int, which never overflows, and NumPy's, which wraps; and likewise for truth values
and floats. The classes of an array, tuple or list are those of its items.
"""

import itertools
import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba import typeof, types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.tables import MixedArray, stands_for_list

Classes = frozenset[type]

WIDE = frozenset({bool, int, float, np.bool_, np.int64, np.float64})
_MIXED = frozenset({int, float})
_IN_PYTHON = {np.bool_: bool, np.int64: int, np.float64: float}
_CONVERSIONS = {"bool": bool, "int": int, "float": float}
_ALWAYS_BOOL = (operator.not_, operator.is_, operator.is_not, operator.contains)
_TAKES_AN_ACTION = ("step", "allowed")
_returned: dict[tuple[str, tuple[types.Type, ...]], Classes] = {}
"""By a function's unique name and its arguments' types. A function is compiled before those that call it."""


def plain_type(kind: types.Type) -> types.Type:
    """Without what numba knows of its value."""
    kind = kind.type if isinstance(kind, types.Optional) else kind
    if isinstance(kind, types.Omitted):
        return typeof(kind.value)
    return kind.dtype if isinstance(kind, types.IntEnumMember) else types.unliteral(kind)


def is_number(kind: types.Type) -> bool:
    return isinstance(kind, types.Boolean | types.Integer | types.Float)


def is_unknown_number(kind: types.Type) -> bool:
    """A continuous draw while a model is being enumerated. It can only be compared."""
    return getattr(kind, "is_unknown_number", False)


def classes_of_type(kind: types.Type) -> Classes:
    """All that a value of this type might be."""
    kind = plain_type(kind)
    if is_number(kind):
        numpy_class = as_dtype(kind).type
        return frozenset({numpy_class, _IN_PYTHON.get(numpy_class, numpy_class)})
    if is_unknown_number(kind):
        return frozenset({float})
    if isinstance(kind, types.Array) and not stands_for_list(kind):
        return frozenset({as_dtype(kind.dtype).type})
    if isinstance(kind, types.BaseTuple):
        return _union(map(classes_of_type, kind))
    if isinstance(kind, types.Array | types.List):
        return classes_of_type(kind.dtype)
    return frozenset()


def unusual(classes: Classes) -> Classes:
    """Those whose arithmetic is not that of 64-bit numbers."""
    return classes - (WIDE - {np.bool_})


def results(function: Callable[..., Any], *operands: Classes) -> Classes:
    """The classes that a function returns for numbers of those classes. TypeError, too, if it may raise that."""
    return frozenset(_result(function, classes) for classes in itertools.product(*operands))


def _result(function: Callable[..., Any], classes: tuple[type, ...]) -> type:
    try:
        with np.errstate(all="ignore"):
            return type(function(*(number(1) for number in classes)))
    except TypeError:
        return TypeError


def _union(sets: Iterable[Classes]) -> Classes:
    return frozenset().union(*sets)


class PythonTypes:
    """Follows classes through a typed function in single-assignment form, until they stop growing."""

    def __init__(self, state: Any) -> None:
        function = state.func_ir
        self._typemap, self._calltypes, self._name = state.typemap, state.calltypes, function.func_id.code.co_name
        assignments = [each for block in function.blocks.values() for each in block.find_insts(ir.Assign)]
        self._definitions = {each.target.name: each.value for each in assignments}
        self._classes: dict[str, Classes] = {}
        grown = True
        while grown:
            grown = False
            for each in assignments:
                found = self._of_value(each.value, self.type(each.target)) - {TypeError}
                if not found <= self[each.target]:
                    self._classes[each.target.name], grown = found | self[each.target], True
        returns = [each.value for block in function.blocks.values() for each in block.find_insts(ir.Return)]
        _returned[function.func_id.func_qualname, tuple(state.args)] = _union(self[value] for value in returns)

    def __getitem__(self, variable: ir.Var) -> Classes:
        return self._classes.get(variable.name, frozenset())

    def type(self, variable: ir.Var) -> types.Type:
        return plain_type(self._typemap[variable.name])

    def definition(self, variable: ir.Var) -> Any:
        """The expression, constant or argument that gave a variable its value."""
        found = self._definitions.get(variable.name)
        return self.definition(found) if isinstance(found, ir.Var) else found

    def callee(self, call: ir.Expr) -> Any:
        """The function or class that is called, or None for a method or a function of the user's."""
        kind, definition = self.type(call.func), self.definition(call.func)
        if isinstance(kind, types.NumberClass):
            number = as_dtype(kind.instance_type).type
            return _CONVERSIONS.get(definition.name, number) if isinstance(definition, ir.Global) else number
        return kind.typing_key if isinstance(kind, types.Function) else None

    def is_draw(self, call: ir.Expr) -> bool:
        """Whether it calls one of the methods of `rng` that take any numbers and return Python's."""
        method = self.type(call.func)
        return isinstance(method, types.BoundFunction) and method.typing_key[1] in _python_numbers(method.this)

    def _of_value(self, value: Any, kind: types.Type) -> Classes:
        if isinstance(value, ir.Var):
            return self[value]
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar) and type(value.value) in WIDE:
            return frozenset({type(value.value)})
        if isinstance(value, ir.Global | ir.FreeVar) and isinstance(value.value, MixedArray):
            return _MIXED
        if isinstance(value, ir.Arg) and value.index == 2 and self._name in _TAKES_AN_ACTION and kind == types.int64:
            return frozenset({int})
        return self._of_expression(value, kind) if isinstance(value, ir.Expr) else classes_of_type(kind)

    def _of_expression(self, expression: ir.Expr, kind: types.Type) -> Classes:
        match expression.op:
            case "phi" | "cast" | "getiter" | "iternext" | "exhaust_iter" | "build_tuple":
                return self._of_sources(expression)
            case "build_list":  # which may be given other items later
                return self._of_sources(expression) | classes_of_type(kind)
            case "pair_first" | "getitem" | "static_getitem":
                return self._of_item(expression.value, kind)
            case "binop" | "inplace_binop" | "unary":
                return self._of_operator(expression, kind)
            case "getattr":
                return self._of_attribute(expression, kind)
            case "call":
                return self._of_call(expression, kind)
        return classes_of_type(kind)

    def _of_sources(self, expression: ir.Expr) -> Classes:
        return _union(self[variable] for variable in expression.list_vars())

    def _of_item(self, container: ir.Var, kind: types.Type) -> Classes:
        while isinstance(self.type(container), types.Pair | types.IteratorType):
            definition = self.definition(container)
            if not (isinstance(definition, ir.Expr) and definition.op in ("iternext", "getiter")):
                break
            container = definition.value
        holder = self.type(container)
        if isinstance(holder, types.RangeType):
            return frozenset({int})
        if isinstance(holder, types.Array | types.UniTuple | types.List):
            return self[container]
        return classes_of_type(kind)

    def _of_operator(self, expression: ir.Expr, kind: types.Type) -> Classes:
        function, operands = operator_of(expression), operands_of(expression)
        if function in _ALWAYS_BOOL:
            return frozenset({bool})
        if all(is_number(each) or is_unknown_number(each) for each in map(self.type, operands)):
            return results(function, *(self[operand] for operand in operands))
        return classes_of_type(kind)

    def _of_attribute(self, expression: ir.Expr, kind: types.Type) -> Classes:
        owner, name = self.type(expression.value), expression.attr
        if isinstance(owner, types.Module) and is_number(kind):
            return frozenset({type(getattr(owner.pymod, name))}) & WIDE or classes_of_type(kind)
        if isinstance(owner, types.Array) and name in ("size", "ndim", "shape"):
            return frozenset({int})
        if name in _python_numbers(owner):
            return _MIXED if isinstance(kind, types.Array) else _in_python(kind)
        return classes_of_type(kind)

    def _of_call(self, call: ir.Expr, kind: types.Type) -> Classes:
        function = self.callee(call)
        if function in (min, max) or function is abs:
            return _union(self[argument] for argument in call.args)
        if function in (bool, int, float, len) or getattr(function, "__module__", None) == math.__name__:
            return _in_python(kind)
        if self.is_draw(call):
            return _in_python(kind)
        return (self._returned_by(call) if is_number(kind) else None) or classes_of_type(kind)

    def _returned_by(self, call: ir.Expr) -> Classes | None:
        callee, signature = self.type(call.func), self._calltypes[call]
        if isinstance(callee, types.Dispatcher):
            return _returned.get((callee.dispatcher.py_func.__qualname__, signature.args))
        if isinstance(callee, types.BoundFunction) and hasattr(callee.this, "methods"):
            return _returned.get((callee.this.methods[callee.typing_key[1]].name, signature.as_function().args))
        return None


def _python_numbers(owner: types.Type) -> Iterable[str]:
    return getattr(owner, "python_numbers", ())


def _in_python(kind: types.Type) -> Classes:
    return frozenset(_IN_PYTHON.get(each, each) for each in classes_of_type(kind))


def operator_of(expression: ir.Expr) -> Callable[..., Any]:
    return expression.immutable_fn if expression.op == "inplace_binop" else expression.fn


def operands_of(expression: ir.Expr) -> list[ir.Var]:
    return [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]
