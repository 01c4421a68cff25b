"""Where reading and writing items agrees with Python's. Whole-number indices are bounds-checked by numba."""

import itertools
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.python_types import is_number, plain_type, unusual
from distrcpi.compiler.tables import stands_for_list

_BASIC = types.Integer | types.SliceType
_MAKE_PLAIN_ARRAYS = (np.array, np.arange, np.empty, np.full, np.ones, np.zeros)


def vet_index(editor: Editor, container: ir.Var, index: ir.Var | None) -> None:
    if index is None:  # a constant that numba has folded
        return
    kind, by = editor.type(container), editor.type(index)
    is_array = isinstance(kind, types.Array) and not stands_for_list(kind)
    parts = [plain_type(part) for part in by] if is_array and isinstance(by, types.BaseTuple) else [by]
    arrays = [axis for axis, part in enumerate(parts) if isinstance(part, types.Array) and not stands_for_list(part)]
    if not arrays and editor.python[index] & ({np.bool_, bool} if is_array else {np.bool_}):
        editor.refuse("a truth value as an index. Wrap it in int()")
    if all(isinstance(part, _BASIC | types.Boolean | types.NoneType | types.EllipsisType) for part in parts):
        return
    is_simple = len(arrays) == 1 and sum(isinstance(part, _BASIC) for part in parts) == len(parts) - 1 < 2
    if not (is_array and is_simple):
        editor.refuse("this kind of index. Numbers, slices and one array compile")
    indices = editor.item(index, arrays[0]) if isinstance(by, types.BaseTuple) else index
    guard = guards.valid_mask if parts[arrays[0]].dtype == types.boolean else guards.valid_indices
    editor.guard(guard, container, indices, arrays[0])


def vet_store(editor: Editor, statement: Any, index: ir.Var) -> None:
    """Python refuses a fraction in an integer state, and cuts it off in any other array."""
    vet_index(editor, statement.target, index)
    vet_target(editor, statement.target)
    target, by = editor.type(statement.target), editor.type(index)
    guard_conversion(editor, statement.value, target.dtype, whole=_may_be_state(editor, statement.target))
    if any(isinstance(part, types.Array) for part in (by if isinstance(by, types.BaseTuple) else [by])):
        if isinstance(by, types.Array):
            statement.index = editor.guard(guards.unshared, statement.target, index)
        if isinstance(editor.type(statement.value), types.Array):
            statement.value = editor.guard(guards.unshared, statement.target, statement.value)
        editor.retype(statement, operator.setitem, [statement.target, statement.index, statement.value])


def vet_target(editor: Editor, array: ir.Var) -> None:
    """Refuse to write to one such as `np.array([max(0, x), 0])`, which in Python is sometimes of integers."""
    made = editor.python.definition(array)
    if not (isinstance(made, ir.Expr) and made.op == "call" and editor.type(array).dtype == types.float64):
        return
    function, items = editor.python.callee(made), []
    if function is np.full and len(made.args) == 2 and not made.kws:
        items = made.args[1:]
    elif function is np.array and len(made.args) == 1 and not made.kws:
        items = getattr(editor.python.definition(made.args[0]), "items", [])
    if items and all(editor.python[item] & {int, np.int64} for item in items):
        editor.refuse("a write to an array that is sometimes of integers and sometimes of floats. Give it a dtype")


def _may_be_state(editor: Editor, array: ir.Var) -> bool:
    made = editor.python.definition(array)
    is_call = isinstance(made, ir.Expr) and made.op == "call"
    return not (is_call and editor.python.callee(made) in _MAKE_PLAIN_ARRAYS)


def vet_list_items(editor: Editor, items: ir.Var, added: ir.Var) -> None:
    """A compiled list has one type of item, and numba would cut a float down to fit it."""
    held, given = _item_types(editor.type(items)), _item_types(editor.type(added))
    if len(given) % max(len(held), 1) or any(rank(new) > rank(old) for old, new in zip(itertools.cycle(held), given)):
        editor.refuse("a float put in a list of integers. Start the list with floats")
    if unusual(editor.python[added]) - editor.python[items]:
        editor.refuse("a truth value or a number of under 64 bits put in a list of others. Wrap it in int() or float()")


def rank(number: types.Type) -> int:
    """A conversion to a lower rank loses something."""
    return 0 if isinstance(number, types.Boolean) else 1 if isinstance(number, types.Integer) else 2


def guard_conversion(editor: Editor, value: ir.Var, to: types.Type, *, whole: bool) -> None:
    """Before numbers become integers of type `to`. With `whole`, a fraction is left to Python too."""
    if not isinstance(to, types.Integer):
        return
    kind, items = editor.type(value), _item_types(editor.type(value))
    if all(np.can_cast(as_dtype(item), as_dtype(to)) for item in items):
        return
    limits = float(max(to.minval, -guards.EXACT)), float(min(to.maxval, guards.EXACT))
    if is_number(kind):
        editor.guard(guards.within, value, *limits, whole)
    elif isinstance(kind, types.Array):
        editor.guard(guards.entries_within, value, *limits, whole)
    elif isinstance(kind, types.List | types.UniTuple | types.NamedUniTuple) and is_number(plain_type(kind.dtype)):
        editor.guard(guards.all_within, value, *limits, whole)
    else:
        editor.refuse("a conversion of mixed or nested numbers to integers. Wrap each in int()")


def _item_types(kind: types.Type) -> list[types.Type]:
    kind = plain_type(kind)
    if isinstance(kind, types.BaseTuple):
        return [item for member in kind for item in _item_types(member)]
    if isinstance(kind, types.Array | types.List):
        return _item_types(kind.dtype)
    return [kind] if is_number(kind) else []
