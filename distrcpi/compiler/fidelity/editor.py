"""Add guards to a typed function, one statement at a time."""

from collections.abc import Callable
from typing import Any, NoReturn

from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity.python_types import PythonTypes


class Refusal(Exception):
    """A line that might not do as Python does, and what to write instead."""


class Editor:
    def __init__(self, state: Any) -> None:
        self._state = state
        self.python = PythonTypes(state)
        self.type = self.python.type
        self.before: list[ir.Stmt] = []
        self.after: list[ir.Stmt] = []
        self._scope: Any = None
        self._place: Any = None

    def start(self, block: ir.Block, statement: ir.Stmt) -> None:
        self._scope, self._place = block.scope, statement.loc
        self.before, self.after = [], []

    def refuse(self, reason: str) -> NoReturn:
        raise Refusal(f"{self._place.filename}, line {self._place.line}: {reason}")

    def signature(self, node: Any) -> Any:
        return self._state.calltypes.get(node)

    def set_signature(self, node: Any, signature: Any) -> None:
        self._state.calltypes.pop(node)
        self._state.calltypes[node] = signature

    def retype(self, node: Any, function: Any, operands: list[ir.Var]) -> None:
        """After a change to the operands of a statement or expression."""
        self.set_signature(node, self._resolve(function, [self.type(operand) for operand in operands]))

    def guard(self, function: Callable[..., Any], *arguments: Any, after: bool = False) -> ir.Var:
        """Call a function of `guards` before the statement, or `after` it. Arguments are variables or constants."""
        statements = self.after if after else self.before
        variables = [each if isinstance(each, ir.Var) else self.constant(each, statements) for each in arguments]
        callee = self.constant(function, statements)
        call = ir.Expr.call(callee, variables, (), self._place)
        signature = self._resolve(self.type(callee), [self.type(variable) for variable in variables])
        self._state.calltypes[call] = signature
        return self.assign(call, signature.return_type, statements)

    def constant(self, value: Any, statements: list[ir.Stmt]) -> ir.Var:
        kind = self._state.typingctx.resolve_value_type(value)
        return self.assign(ir.Global("guard", value, self._place), kind, statements)

    def assign(self, value: Any, kind: types.Type, statements: list[ir.Stmt]) -> ir.Var:
        """A new variable, to whose type the value is converted."""
        variable = self._scope.redefine("guarded", self._place)
        self._state.typemap[variable.name] = kind
        statements.append(ir.Assign(value, variable, self._place))
        return variable

    def converted(self, variable: ir.Var, kind: types.Type) -> ir.Var:
        return self.assign(variable, kind, self.before)

    def item(self, items: ir.Var, position: int) -> ir.Var:
        """Of a tuple."""
        read = ir.Expr.static_getitem(items, position, None, self._place)
        self._state.calltypes[read] = None
        return self.assign(read, self._state.typemap[items.name][position], self.before)

    def _resolve(self, function: Any, arguments: list[types.Type]) -> Any:
        return self._state.typingctx.resolve_function_type(function, tuple(arguments), {})
