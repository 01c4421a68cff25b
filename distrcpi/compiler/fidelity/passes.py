"""numba's pipeline for a user's function, with two steps more."""

from typing import Any

from numba import types
from numba.core import analysis, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.functions import calls_own_code, vet_attribute, vet_call
from distrcpi.compiler.fidelity.indexing import rank, vet_index, vet_list_items, vet_store
from distrcpi.compiler.fidelity.operators import vet_operator
from distrcpi.compiler.fidelity.python_types import is_number, operands_of, plain_type
from distrcpi.compiler.inlining import FragmentPipeline, inlined

_OPERATORS = ("binop", "inplace_binop", "unary")
_HARMLESS = (
    *("build_list", "build_tuple", "build_set", "cast", "exhaust_iter", "iternext", "pair_first", "pair_second"),
    *("make_function", "null", "phi", "undef"),
)


class _Pass(FunctionPass):
    def __init__(self) -> None:  # abstract in numba
        FunctionPass.__init__(self)


@register_pass(mutates_CFG=False, analysis_only=False)
class GuardUnassigned(_Pass):
    """numba reads 0 from a variable that has not been assigned. Each that might not be gets a flag."""

    _name = "distrcpi_guard_unassigned"

    def run_pass(self, state: Any) -> bool:
        blocks = state.func_ir.blocks
        entry = blocks[min(blocks)]
        flags = {name: entry.scope.redefine("assigned", entry.loc) for name in sorted(_perhaps_unassigned(blocks))}
        for block in blocks.values() if flags else ():
            block.body = [each for old in block.body for each in self._flagged(block, old, flags)]
        for flag in flags.values():
            entry.prepend(ir.Assign(ir.Const(False, entry.loc), flag, entry.loc))
        state.func_ir._definitions = build_definitions(blocks)
        return bool(flags)

    def _flagged(self, block: ir.Block, statement: ir.Stmt, flags: dict[str, ir.Var]) -> list[ir.Stmt]:
        place, before, after = statement.loc, [], []
        is_assignment = isinstance(statement, ir.Assign)
        source = statement.value if is_assignment else statement
        read = [source] if isinstance(source, ir.Var) else source.list_vars() if isinstance(source, ir.Inst) else []
        for flag in (flags[variable.name] for variable in read if variable.name in flags):
            guard, nothing = (block.scope.redefine("guarded", place) for _ in range(2))
            before.append(ir.Assign(ir.Global("guard", guards.holds, place), guard, place))
            before.append(ir.Assign(ir.Expr.call(guard, [flag], (), place), nothing, place))
        if is_assignment and statement.target.name in flags:
            after.append(ir.Assign(ir.Const(True, place), flags[statement.target.name], place))
        return [*before, statement, *after]


def _perhaps_unassigned(blocks: dict[int, ir.Block]) -> set[str]:
    """The variables that are read on some path from the start before they are assigned."""
    graph, names = analysis.compute_cfg_from_blocks(blocks), analysis.compute_use_defs(blocks)
    needed = {label: set(used) for label, used in names.usemap.items()}
    pending = list(graph.nodes())
    while pending:
        label = pending.pop()
        for earlier, _ in graph.predecessors(label):
            if more := needed[label] - names.defmap[earlier] - needed[earlier]:
                needed[earlier] |= more
                pending.append(earlier)
    return needed[min(blocks)]


@register_pass(mutates_CFG=False, analysis_only=False)
class Vet(_Pass):
    """Leaves, guards or refuses each statement."""

    _name = "distrcpi_vet"

    def run_pass(self, state: Any) -> bool:
        editor = Editor(state)
        for block in state.func_ir.blocks.values():
            may_write = any(_may_write_arrays(editor, call) for call in block.find_exprs("call"))
            body = []
            for statement in block.body:
                editor.start(block, statement)
                _vet_statement(editor, statement)
                if may_write:
                    _compute_now(editor, statement)
                body += [*editor.before, statement, *editor.after]
            block.body = body
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


class _VettingPipeline(FragmentPipeline):
    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(GuardUnassigned, InlineClosureLikes)
        passes.add_pass_after(Vet, NopythonTypeInference)
        passes.finalize()
        return [passes]


def inlined_faithfully(function: Any) -> Any:
    """As `inlined`, for a user's function."""
    return inlined(function, _VettingPipeline, boundscheck=True)


def _vet_statement(editor: Editor, statement: ir.Stmt) -> None:
    if isinstance(statement, ir.Assign):
        if isinstance(statement.value, ir.Expr):
            _vet_expression(editor, statement.value, statement.target)
        elif isinstance(statement.value, ir.Yield):
            editor.refuse("a generator")
        _vet_type(editor, statement.target)
    elif isinstance(statement, ir.SetItem):
        _vet_store(editor, statement, statement.index)
    elif isinstance(statement, ir.StaticSetItem):
        _vet_store(editor, statement, statement.index_var)
    elif not isinstance(statement, ir.Terminator | ir.Print | ir.Del | ir.PopBlock):
        editor.refuse("this kind of statement")


def _vet_type(editor: Editor, variable: ir.Var) -> None:
    kind = editor.type(variable)
    if kind == types.uint64 and int in editor.python[variable]:
        editor.refuse("an integer of 2**63 or more")
    if isinstance(kind, types.Complex | types.DictType):
        editor.refuse("a complex number or a dictionary")
    if isinstance(kind, types.Dispatcher) and not getattr(kind.dispatcher, "is_inlined", False):
        editor.refuse("an inner function that is passed on. Define it outside")


def _vet_store(editor: Editor, statement: Any, index: ir.Var) -> None:
    if isinstance(editor.type(statement.target), types.Array):
        vet_store(editor, statement, index)
    else:
        _vet_conversions(editor, statement, [statement.target, index, statement.value])
        vet_index(editor, statement.target, index)
        vet_list_items(editor, statement.target, statement.value)


def _vet_expression(editor: Editor, expression: ir.Expr, result: ir.Var) -> None:
    if expression.op in _OPERATORS:
        _vet_conversions(editor, expression, operands_of(expression))
        vet_operator(editor, expression, result)
    elif expression.op == "call":
        _vet_conversions(editor, expression, [] if expression.vararg else expression.args)
        vet_call(editor, expression, result)
    elif expression.op == "getattr":
        vet_attribute(editor, expression)
    elif expression.op == "getiter":
        if isinstance(editor.type(expression.value), types.Set):
            editor.refuse("a loop over a set, whose order is Python's own")
    elif expression.op == "getitem":
        _vet_conversions(editor, expression, [expression.value, expression.index])
        vet_index(editor, expression.value, expression.index)
    elif expression.op == "static_getitem":
        vet_index(editor, expression.value, expression.index_var)
    elif expression.op not in _HARMLESS:
        editor.refuse("a dictionary, or another such expression")


def _vet_conversions(editor: Editor, node: Any, operands: list[ir.Var]) -> None:
    """numba cuts a float down to an integer wherever one is wanted, as in a list of integers."""
    signature = editor.signature(node)
    if signature is None:
        return
    for operand, wanted in zip(operands, map(plain_type, signature.args), strict=False):
        given = editor.type(operand)
        if is_number(given) and is_number(wanted) and rank(given) > rank(wanted):
            editor.refuse(f"a number of type {given} where {wanted} is needed. Convert it with int()")


def _may_write_arrays(editor: Editor, call: ir.Expr) -> bool:
    kinds = [editor.type(argument) for argument in call.args]
    return calls_own_code(editor, call) and any(isinstance(kind, types.Array) and kind.mutable for kind in kinds)


def _compute_now(editor: Editor, statement: ir.Stmt) -> None:
    """numba would put off `state + 1` in `(state + 1) * self.move(state)` until after the call. Not if it is named."""
    if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Expr) and statement.target.is_temp:
        kind = editor.type(statement.target)
        if isinstance(kind, types.Array) and statement.value.op in ("binop", "unary", "call"):
            statement.value = editor.assign(statement.value, kind, editor.before)
