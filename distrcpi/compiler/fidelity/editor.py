"""Add guards to a typed function, one statement at a time.

Type inference has already run, so every variable and call that is added must be given its type here.
"""

from typing import NoReturn

from numba import types
from numba.core import ir
from numba.core.compiler import StateDict
from numba.core.typing import Signature

from distrcpi.compiler.fidelity.expressions import Function
from distrcpi.compiler.fidelity.inference import Variables

type Node = ir.Stmt | ir.Expr


class Refusal(Exception):
    """A line that might not do as Python does, and what to write instead."""


class Editor(Variables):
    """`start` chooses the statement. What is added goes before it, except with `guard_after`."""

    def __init__(self, state: StateDict) -> None:
        super().__init__(state)
        self._typing = state.typingctx

    def start(self, block: ir.Block, statement: ir.Stmt) -> None:
        self._scope = block.scope
        self._statement = statement
        self._place = statement.loc
        self._before: list[ir.Stmt] = []
        self._after: list[ir.Stmt] = []

    def finish(self) -> list[ir.Stmt]:
        """The statement, with all that was added."""
        return [*self._before, self._statement, *self._after]

    def refuse(self, reason: str) -> NoReturn:
        raise Refusal(f"{self._place.filename}, line {self._place.line}: {reason}")

    def guard(self, function: Function, *arguments: object) -> ir.Var:
        """Call a function of `guards`, and return its result. Arguments are variables or constants."""
        return self._call(function, arguments, self._before)

    def guard_after(self, function: Function, *arguments: object) -> None:
        self._call(function, arguments, self._after)

    def constant(self, value: object) -> ir.Var:
        return self._constant(value, self._before)

    def variable(self, value: ir.AbstractRHS, kind: types.Type) -> ir.Var:
        """A new variable, to whose type the value is converted."""
        return self._assign(value, kind, self._before)

    def item(self, items: ir.Var, position: int) -> ir.Var:
        """Of a tuple."""
        read = ir.Expr.static_getitem(items, position, None, self._place)
        self._calltypes[read] = None
        return self.variable(read, self._typemap[items.name][position])

    def signature(self, node: Node) -> Signature | None:
        return self._calltypes.get(node)

    def set_signature(self, node: Node, signature: Signature) -> None:
        self._calltypes.pop(node)
        self._calltypes[node] = signature

    def retype(self, node: Node, function: Function | types.Type, operands: list[ir.Var]) -> None:
        """After a change to the operands of a statement or expression."""
        self.set_signature(node, self._resolve(function, operands))

    def _call(self, function: Function, arguments: tuple[object, ...], statements: list[ir.Stmt]) -> ir.Var:
        variables = [each if isinstance(each, ir.Var) else self._constant(each, statements) for each in arguments]
        callee = self._constant(function, statements)
        call = ir.Expr.call(callee, variables, (), self._place)
        signature = self._resolve(self.type_of(callee), variables)
        self._calltypes[call] = signature
        return self._assign(call, signature.return_type, statements)

    def _constant(self, value: object, statements: list[ir.Stmt]) -> ir.Var:
        kind = self._typing.resolve_value_type(value)
        return self._assign(ir.Global("guard", value, self._place), kind, statements)

    def _assign(self, value: ir.AbstractRHS, kind: types.Type, statements: list[ir.Stmt]) -> ir.Var:
        variable = self._scope.redefine("guarded", self._place)
        self._typemap[variable.name] = kind
        statements.append(ir.Assign(value, variable, self._place))
        return variable

    def _resolve(self, function: Function | types.Type, arguments: list[ir.Var]) -> Signature:
        return self._typing.resolve_function_type(function, tuple(map(self.type_of, arguments)), {})
