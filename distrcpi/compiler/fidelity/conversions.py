"""Where turning a number into one of another type agrees with Python. numba cuts it down to fit, in silence."""

import itertools

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.classes import is_number, plain_type, unusual
from distrcpi.compiler.fidelity.editor import Editor, Node
from distrcpi.compiler.fidelity.expressions import Function


def review_implicit_conversions(editor: Editor, node: Node, operands: list[ir.Var]) -> None:
    """numba cuts a float down to an integer wherever one is wanted, as in a list of integers."""
    signature = editor.signature(node)
    if signature is None:
        return
    for operand, parameter in zip(operands, signature.args, strict=False):
        given = editor.type_of(operand)
        wanted = plain_type(parameter)
        if is_number(given) and is_number(wanted) and _loses_something(given, wanted):
            editor.refuse(f"a number of type {given} where {wanted} is needed. Convert it with int()")


def review_list_items(editor: Editor, items: ir.Var, added: ir.Var) -> None:
    """A compiled list has one type of item, and numba would cut a float down to fit it."""
    held = _item_types(editor.type_of(items))
    given = _item_types(editor.type_of(added))
    fills_whole_items = len(given) % max(len(held), 1) == 0  # an item may be a tuple
    if not fills_whole_items or any(map(_loses_something, given, itertools.cycle(held))):
        editor.refuse("a float put in a list of integers. Start the list with floats")
    if unusual(editor.classes_of(added)) - editor.classes_of(items):
        editor.refuse("a truth value or a number of under 64 bits put in a list of others. Wrap it in int() or float()")


def guard_conversion(editor: Editor, value: ir.Var, to: types.Type, *, whole: bool) -> None:
    """Before numbers become integers of type `to`. With `whole`, a fraction is left to Python too."""
    if not isinstance(to, types.Integer):
        return
    kind = editor.type_of(value)
    if all(np.can_cast(as_dtype(item), as_dtype(to)) for item in _item_types(kind)):
        return
    low = float(max(to.minval, -guards.EXACT))
    high = float(min(to.maxval, guards.EXACT))
    editor.guard(_range_guard(editor, kind), value, low, high, whole)


def _range_guard(editor: Editor, kind: types.Type) -> Function:
    if is_number(kind):
        return guards.within
    if isinstance(kind, types.Array):
        return guards.entries_within
    if isinstance(kind, types.List | types.UniTuple | types.NamedUniTuple) and is_number(plain_type(kind.dtype)):
        return guards.all_within
    editor.refuse("a conversion of mixed or nested numbers to integers. Wrap each in int()")


def _loses_something(source: types.Type, target: types.Type) -> bool:
    return _rank(source) > _rank(target)


def _rank(number: types.Type) -> int:
    if isinstance(number, types.Boolean):
        return 0
    if isinstance(number, types.Integer):
        return 1
    return 2


def _item_types(kind: types.Type) -> list[types.Type]:
    """The types of the numbers in it: one for an array or a list of numbers, and one for each member of a tuple."""
    kind = plain_type(kind)
    if isinstance(kind, types.BaseTuple):
        return [item for member in kind for item in _item_types(member)]
    if isinstance(kind, types.Array | types.List):
        return _item_types(kind.dtype)
    return [kind] if is_number(kind) else []
