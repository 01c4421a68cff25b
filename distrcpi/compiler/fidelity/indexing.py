"""Where reading and writing items agrees with Python's. Whole-number indices are bounds-checked by numba."""

import operator
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.python_types import is_number, plain_type
from distrcpi.compiler.tables import stands_for_list


def vet_index(editor: Editor, container: ir.Var, index: ir.Var | None) -> None:
    if index is None:  # a constant that numba has folded
        return
    kind, by = editor.type(container), editor.type(index)
    is_array = isinstance(kind, types.Array) and not stands_for_list(kind)
    if editor.python[index] & ({np.bool_, bool} if is_array else {np.bool_}) and not isinstance(by, types.Array):
        editor.refuse("a truth value as an index. Wrap it in int()")
    if _is_basic(by) or (is_array and isinstance(by, types.BaseTuple) and all(map(_is_basic, by))):
        return
    if not (is_array and isinstance(by, types.Array) and not stands_for_list(by)):
        editor.refuse("this kind of index. Numbers, slices and one array compile")
    if by.dtype == types.boolean:
        editor.guard(guards.valid_mask, container, index)
    else:
        editor.guard(guards.valid_indices, container, index)


def _is_basic(index: types.Type) -> bool:
    return isinstance(plain_type(index), types.Integer | types.Boolean | types.SliceType | types.NoneType)


def vet_store(editor: Editor, statement: Any, index: ir.Var | None) -> None:
    vet_index(editor, statement.target, index)
    target = editor.type(statement.target)
    guard_conversion(editor, statement.value, target.dtype, whole=True)
    if index is not None and isinstance(editor.type(index), types.Array):
        statement.index = editor.guard(guards.unshared, statement.target, index)
        if isinstance(editor.type(statement.value), types.Array):
            statement.value = editor.guard(guards.unshared, statement.target, statement.value)
        editor.retype(statement, operator.setitem, [statement.target, statement.index, statement.value])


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
