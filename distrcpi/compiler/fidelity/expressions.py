"""Read the expressions of numba's intermediate code."""

from collections.abc import Callable
from typing import TypeGuard

from numba.core import ir

OPERATORS = ("binop", "inplace_binop", "unary")

Function = Callable[..., object]


def is_expression(value: object, *ops: str) -> TypeGuard[ir.Expr]:
    return isinstance(value, ir.Expr) and value.op in ops


def is_in_place(expression: ir.Expr) -> bool:
    return expression.op == "inplace_binop"


def operator_of(expression: ir.Expr) -> Function:
    """Of `a += b` too, it is `operator.add`."""
    return expression.immutable_fn if is_in_place(expression) else expression.fn


def operands_of(expression: ir.Expr) -> list[ir.Var]:
    return [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]


def arguments_of(call: ir.Expr) -> list[ir.Var]:
    """Those given by position, and then those given by name."""
    return [*call.args, *(value for _, value in call.kws)]
