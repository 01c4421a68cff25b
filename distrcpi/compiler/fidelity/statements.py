"""Hand each statement of a typed function to the rules for its kind, and refuse the kinds that have none."""

from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity.calls import calls_own_code, review_attribute, review_call
from distrcpi.compiler.fidelity.conversions import review_implicit_conversions, review_list_items
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import OPERATORS, arguments_of, is_expression, operands_of
from distrcpi.compiler.fidelity.indexing import review_array_store, review_index
from distrcpi.compiler.fidelity.operators import review_operator
from distrcpi.compiler.inlining import is_inlined

_HARMLESS = (
    *("build_list", "build_tuple", "build_set", "cast", "exhaust_iter", "iternext", "pair_first", "pair_second"),
    *("make_function", "null", "phi", "undef"),
)


def review_block(editor: Editor, block: ir.Block) -> None:
    may_write_arrays = any(_may_write_arrays(editor, call) for call in block.find_exprs("call"))
    body = []
    for statement in block.body:
        editor.start(block, statement)
        _review_statement(editor, statement)
        if may_write_arrays:
            _compute_now(editor, statement)
        body += editor.finish()
    block.body = body


def _review_statement(editor: Editor, statement: ir.Stmt) -> None:
    if isinstance(statement, ir.Assign):
        _review_assignment(editor, statement)
    elif isinstance(statement, ir.SetItem):
        _review_store(editor, statement, statement.index)
    elif isinstance(statement, ir.StaticSetItem):
        _review_store(editor, statement, statement.index_var)
    elif not isinstance(statement, ir.Terminator | ir.Print | ir.Del | ir.PopBlock):
        editor.refuse("this kind of statement")


def _review_assignment(editor: Editor, assignment: ir.Assign) -> None:
    if isinstance(assignment.value, ir.Expr):
        _review_expression(editor, assignment.value, assignment.target)
    elif isinstance(assignment.value, ir.Yield):
        editor.refuse("a generator. Write a loop, or fill an array")
    _review_type(editor, assignment.target)


def _review_type(editor: Editor, variable: ir.Var) -> None:
    kind = editor.type_of(variable)
    if kind == types.uint64 and int in editor.classes_of(variable):
        editor.refuse("an integer of 2**63 or more. Write it as a float")
    if isinstance(kind, types.Complex | types.DictType):
        editor.refuse("a complex number or a dictionary. Use numbers, tuples and arrays")
    if isinstance(kind, types.Dispatcher) and not is_inlined(kind.dispatcher):
        editor.refuse("an inner function that is passed on. Define it outside")


def _review_store(editor: Editor, store: ir.SetItem | ir.StaticSetItem, index: ir.Var) -> None:
    if isinstance(editor.type_of(store.target), types.Array):
        review_array_store(editor, store, index)
    else:
        review_implicit_conversions(editor, store, [store.target, index, store.value])
        review_index(editor, store.target, index)
        review_list_items(editor, store.target, store.value)


def _review_expression(editor: Editor, expression: ir.Expr, result: ir.Var) -> None:
    if expression.op in OPERATORS:
        review_implicit_conversions(editor, expression, operands_of(expression))
        review_operator(editor, expression, result)
    elif expression.op == "call":
        if not expression.vararg:
            review_implicit_conversions(editor, expression, expression.args)
        review_call(editor, expression, result)
    elif expression.op == "getattr":
        review_attribute(editor, expression)
    elif expression.op == "getiter":
        if isinstance(editor.type_of(expression.value), types.Set):
            editor.refuse("a loop over a set, whose order is Python's own. Use a tuple")
    elif expression.op == "getitem":
        review_implicit_conversions(editor, expression, [expression.value, expression.index])
        review_index(editor, expression.value, expression.index)
    elif expression.op == "static_getitem":
        review_index(editor, expression.value, expression.index_var)
    elif expression.op not in _HARMLESS:
        editor.refuse("a dictionary, or another such expression. Use a tuple or an array, by position")


def _may_write_arrays(editor: Editor, call: ir.Expr) -> bool:
    kinds = [editor.type_of(argument) for argument in arguments_of(call)]
    return calls_own_code(editor, call) and any(isinstance(kind, types.Array) and kind.mutable for kind in kinds)


def _compute_now(editor: Editor, statement: ir.Stmt) -> None:
    """numba would put off `state + 1` in `(state + 1) * self.move(state)` until after the call. Not if it is named."""
    if not (isinstance(statement, ir.Assign) and statement.target.is_temp):
        return
    kind = editor.type_of(statement.target)
    if isinstance(kind, types.Array) and is_expression(statement.value, "binop", "unary", "call"):
        statement.value = editor.variable(statement.value, kind)
