"""numba reads 0 from a variable that has not been assigned, where Python raises.

So each variable that might not be assigned gets a flag, which an assignment sets and every read tests.
"""

from numba.core import analysis, ir

from distrcpi.compiler.fidelity import guards


def guard_unassigned(blocks: dict[int, ir.Block]) -> bool:
    """Returns whether any variable needed a flag."""
    names = _perhaps_unassigned(blocks)
    if not names:
        return False
    entry = blocks[min(blocks)]
    flags = {name: entry.scope.redefine("assigned", entry.loc) for name in sorted(names)}
    for block in blocks.values():
        block.body = _with_flags(block, flags)
    for flag in flags.values():
        entry.prepend(ir.Assign(ir.Const(False, entry.loc), flag, entry.loc))
    return True


def _perhaps_unassigned(blocks: dict[int, ir.Block]) -> set[str]:
    """The variables that are read on some path from the start before they are assigned."""
    graph = analysis.compute_cfg_from_blocks(blocks)
    names = analysis.compute_use_defs(blocks)
    needed = {label: set(used) for label, used in names.usemap.items()}
    pending = list(graph.nodes())
    while pending:
        label = pending.pop()
        for earlier, _ in graph.predecessors(label):
            newly_needed = needed[label] - names.defmap[earlier] - needed[earlier]
            if newly_needed:
                needed[earlier] |= newly_needed
                pending.append(earlier)
    return needed[min(blocks)]


def _with_flags(block: ir.Block, flags: dict[str, ir.Var]) -> list[ir.Stmt]:
    body = []
    for statement in block.body:
        place = statement.loc
        for variable in _read_by(statement):
            if variable.name in flags:
                body += _test_flag(flags[variable.name], block.scope, place)
        body.append(statement)
        if isinstance(statement, ir.Assign) and statement.target.name in flags:
            body.append(ir.Assign(ir.Const(True, place), flags[statement.target.name], place))
    return body


def _read_by(statement: ir.Stmt) -> list[ir.Var]:
    source = statement.value if isinstance(statement, ir.Assign) else statement
    if isinstance(source, ir.Var):
        return [source]
    if isinstance(source, ir.Inst):
        return source.list_vars()
    return []


def _test_flag(flag: ir.Var, scope: ir.Scope, place: ir.Loc) -> list[ir.Stmt]:
    """The statements of `guards.holds(flag)`."""
    guard = scope.redefine("guarded", place)
    result = scope.redefine("guarded", place)
    return [
        ir.Assign(ir.Global("guard", guards.holds, place), guard, place),
        ir.Assign(ir.Expr.call(guard, [flag], (), place), result, place),
    ]
