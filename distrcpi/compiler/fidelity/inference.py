"""Find the classes that each variable may have when the same function runs in Python.

A variable's type allows several (see `classes`). Where its value came from often rules some out: `len(x)` is Python's
int, and an item of an array is NumPy's. The fewer remain, the fewer guards are needed.
"""

import math
import operator
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler import StateDict
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity.classes import (
    TRUTH_VALUES,
    WIDE,
    Classes,
    classes_of_type,
    is_number,
    is_unknown_number,
    plain_type,
    python_classes_of_type,
    result_classes,
    union,
)
from distrcpi.compiler.fidelity.expressions import OPERATORS, arguments_of, is_expression, operands_of, operator_of
from distrcpi.compiler.lists import MixedArray
from distrcpi.compiler.views import View, frozen_method, is_view_method, method_name

_PYTHON_INT: Classes = frozenset({int})
_MIXED: Classes = frozenset({int, float})
_CONVERSIONS = {"bool": bool, "int": int, "float": float}
_ALWAYS_BOOL = (operator.not_, operator.is_, operator.is_not, operator.contains)
_ALIKE_ON_TRUTH_VALUES = (*_ALWAYS_BOOL, operator.and_, operator.or_, operator.xor, operator.eq, operator.ne)
_TAKES_AN_ACTION = ("step", "allowed")
_ACTION_POSITION = 2  # after self and the state


class _Summary(NamedTuple):
    """What a caller needs to know of a function."""

    returned: Classes
    assumes_python_action: bool
    """Whether its action, which the rollout loop gives as Python's int, was taken to be one."""
    computes_with_truth_values: bool
    """As in `(action > 0) + (action > 1)`, which is 2 for Python's int and True for NumPy's."""


_summaries: dict[tuple[str, tuple[types.Type, ...]], _Summary] = {}
"""By a function's unique name and its arguments' types. A function is compiled before those that call it."""


class Variables:
    """What is known of the variables of a typed function in single-assignment form."""

    def __init__(self, state: StateDict) -> None:
        function = state.func_ir
        self._typemap = state.typemap
        self._calltypes = state.calltypes
        self._function_name = function.func_id.code.co_name
        assignments = _statements(function, ir.Assign)
        self._definitions = {each.target.name: each.value for each in assignments}
        self._classes: dict[str, Classes] = {}
        self._follow(assignments)
        returned = union(self.classes_of(each.value) for each in _statements(function, ir.Return))
        values = [(each.value, self.type_of(each.target)) for each in assignments]
        _summaries[function.func_id.func_qualname, tuple(state.args)] = _Summary(
            returned,
            any(isinstance(value, ir.Arg) and self._is_action(value, kind) for value, kind in values),
            any(self._is_arithmetic_on_truth_values(value) for value, _ in values),
        )

    def type_of(self, variable: ir.Var) -> types.Type:
        return plain_type(self._typemap[variable.name])

    def classes_of(self, variable: ir.Var) -> Classes:
        return self._classes.get(variable.name, frozenset())

    def may_be(self, variable: ir.Var, classes: Classes) -> bool:
        return not self.classes_of(variable).isdisjoint(classes)

    def definition(self, variable: ir.Var) -> ir.AbstractRHS | None:
        """The expression, constant or argument that gave a variable its value."""
        found = self._definitions.get(variable.name)
        return self.definition(found) if isinstance(found, ir.Var) else found

    def callee(self, call: ir.Expr) -> Any:
        """The function or class that is called, or None for a method or a function of the user's."""
        kind = self.type_of(call.func)
        if isinstance(kind, types.Function):
            return kind.typing_key
        if not isinstance(kind, types.NumberClass):
            return None
        definition = self.definition(call.func)
        if isinstance(definition, ir.Global) and definition.name in _CONVERSIONS:
            return _CONVERSIONS[definition.name]
        return as_dtype(kind.instance_type).type

    def is_draw(self, call: ir.Expr) -> bool:
        """Whether it calls one of the methods of `rng` that take any numbers and return Python's."""
        method = self.type_of(call.func)
        return is_view_method(method) and method_name(method) in method.this.python_numbers

    def misjudges_action(self, call: ir.Expr) -> bool:
        """Whether it may pass NumPy's integer to a `step` or `allowed` whose answer is right only for Python's."""
        summary = self._summary_of_callee(call)
        return summary is not None and summary.computes_with_truth_values and self._passes_numpy_action(call, summary)

    def _passes_numpy_action(self, call: ir.Expr, summary: _Summary) -> bool:
        numbers = [argument for argument in arguments_of(call) if is_number(self.type_of(argument))]
        return summary.assumes_python_action and np.int64 in union(map(self.classes_of, numbers))

    def _is_arithmetic_on_truth_values(self, value: ir.AbstractRHS) -> bool:
        if not (is_expression(value, *OPERATORS) and operator_of(value) not in _ALIKE_ON_TRUTH_VALUES):
            return False
        return all(self.may_be(operand, TRUTH_VALUES) for operand in operands_of(value))

    def _follow(self, assignments: list[ir.Assign]) -> None:
        """Pass classes from values to their variables, until none gains any more."""
        grown = True
        while grown:
            grown = False
            for assignment in assignments:
                target = assignment.target
                known = self.classes_of(target)
                found = self._of_value(assignment.value, self.type_of(target)) - {TypeError}
                if not found <= known:
                    self._classes[target.name] = known | found
                    grown = True

    def _of_value(self, value: ir.AbstractRHS, kind: types.Type) -> Classes:
        if isinstance(value, ir.Var):
            return self.classes_of(value)
        if isinstance(value, ir.Expr):
            return self._of_expression(value, kind)
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar) and type(value.value) in WIDE:
            return frozenset({type(value.value)})
        if isinstance(value, ir.Global | ir.FreeVar) and isinstance(value.value, MixedArray):
            return _MIXED
        if isinstance(value, ir.Arg) and self._is_action(value, kind):
            return _PYTHON_INT
        return classes_of_type(kind)

    def _is_action(self, argument: ir.Arg, kind: types.Type) -> bool:
        return self._function_name in _TAKES_AN_ACTION and argument.index == _ACTION_POSITION and kind == types.int64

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
        return union(map(self.classes_of, expression.list_vars()))

    def _of_item(self, source: ir.Var, kind: types.Type) -> Classes:
        container = self._container_behind(source)
        container_type = self.type_of(container)
        if isinstance(container_type, types.RangeType):
            return _PYTHON_INT
        if isinstance(container_type, types.Array | types.UniTuple | types.List):
            return self.classes_of(container)
        return classes_of_type(kind)

    def _container_behind(self, source: ir.Var) -> ir.Var:
        """Of an iterator, what it goes through. Anything else is its own container."""
        definition = self.definition(source)
        is_iterator = isinstance(self.type_of(source), types.Pair | types.IteratorType)
        if is_iterator and is_expression(definition, "iternext", "getiter"):
            return self._container_behind(definition.value)
        return source

    def _of_operator(self, expression: ir.Expr, kind: types.Type) -> Classes:
        function = operator_of(expression)
        operands = operands_of(expression)
        if function in _ALWAYS_BOOL:
            return frozenset({bool})
        if all(is_number(each) or is_unknown_number(each) for each in map(self.type_of, operands)):
            return result_classes(function, map(self.classes_of, operands))
        return classes_of_type(kind)

    def _of_attribute(self, expression: ir.Expr, kind: types.Type) -> Classes:
        owner = self.type_of(expression.value)
        name = expression.attr
        if isinstance(owner, types.Module) and is_number(kind):
            actual_class = type(getattr(owner.pymod, name))
            return frozenset({actual_class}) if actual_class in WIDE else classes_of_type(kind)
        if isinstance(owner, types.Array) and name in ("size", "ndim", "shape"):
            return _PYTHON_INT
        if isinstance(owner, View) and name in owner.python_numbers:
            return _MIXED if isinstance(kind, types.Array) else python_classes_of_type(kind)
        return classes_of_type(kind)

    def _of_call(self, call: ir.Expr, kind: types.Type) -> Classes:
        function = self.callee(call)
        if function in (min, max, abs):
            return union(map(self.classes_of, call.args))
        is_of_math = getattr(function, "__module__", None) == math.__name__
        if function in (bool, int, float, len) or is_of_math or self.is_draw(call):
            return python_classes_of_type(kind)
        summary = self._summary_of_callee(call)
        if is_number(kind) and summary and not self._passes_numpy_action(call, summary):
            return summary.returned or classes_of_type(kind)
        return classes_of_type(kind)

    def _summary_of_callee(self, call: ir.Expr) -> _Summary | None:
        callee = self.type_of(call.func)
        if isinstance(callee, types.Dispatcher):
            return _summaries.get((callee.dispatcher.py_func.__qualname__, self._calltypes[call].args))
        if is_view_method(callee):
            return _summaries.get((frozen_method(callee).name, self._calltypes[call].as_function().args))
        return None


def _statements(function: ir.FunctionIR, kind: type[ir.Stmt]) -> list[ir.Stmt]:
    return [statement for block in function.blocks.values() for statement in block.find_insts(kind)]
