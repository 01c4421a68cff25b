"""Where reading and writing items agrees with Python's. Whole-number indices are bounds-checked by numba."""

import operator

import numpy as np
from numba import types
from numba.core import ir

from distrcpi.compiler.fidelity import guards
from distrcpi.compiler.fidelity.classes import INTEGERS, TRUTH_VALUES, Classes, plain_type
from distrcpi.compiler.fidelity.conversions import guard_conversion
from distrcpi.compiler.fidelity.editor import Editor
from distrcpi.compiler.fidelity.expressions import is_expression
from distrcpi.compiler.lists import is_true_array

TRUTH_VALUE_AS_INDEX = "a truth value as an index. Wrap it in int()"

_OTHER_INDEX = "this kind of index. Numbers, slices and one array compile"
_NUMBER_OR_SLICE = types.Integer | types.SliceType
_BASIC = _NUMBER_OR_SLICE | types.Boolean | types.NoneType | types.EllipsisType
_MAKE_PLAIN_ARRAYS = (np.array, np.arange, np.empty, np.full, np.ones, np.zeros)


def review_index(editor: Editor, container: ir.Var, index: ir.Var | None) -> None:
    if index is None:  # a constant that numba has folded
        return
    if is_true_array(editor.type_of(container)):
        _review_array_index(editor, container, index)
    else:
        _review_sequence_index(editor, index)


def _review_sequence_index(editor: Editor, index: ir.Var) -> None:
    """Python's own truth values are 0 and 1 here."""
    kind = editor.type_of(index)
    if is_true_array(kind):
        editor.refuse(_OTHER_INDEX)
    _review_basic_index(editor, index, [kind], refused=frozenset({np.bool_}))


def _review_array_index(editor: Editor, array: ir.Var, index: ir.Var) -> None:
    kind = editor.type_of(index)
    by_axis = [plain_type(each) for each in kind] if isinstance(kind, types.BaseTuple) else [kind]
    if any(map(is_true_array, by_axis)):
        _review_index_with_array(editor, array, index, by_axis)
    else:
        _review_basic_index(editor, index, by_axis, refused=TRUTH_VALUES)


def _review_basic_index(editor: Editor, index: ir.Var, by_axis: list[types.Type], refused: Classes) -> None:
    if editor.may_be(index, refused):
        editor.refuse(TRUTH_VALUE_AS_INDEX)
    if not all(isinstance(kind, _BASIC) for kind in by_axis):
        editor.refuse(_OTHER_INDEX)


def _review_index_with_array(editor: Editor, array: ir.Var, index: ir.Var, by_axis: list[types.Type]) -> None:
    """One array compiles, alone or beside one number or slice. numba does not check its bounds."""
    array_axes = [axis for axis, kind in enumerate(by_axis) if not isinstance(kind, _NUMBER_OR_SLICE)]
    if len(array_axes) > 1 or len(by_axis) > 2:
        editor.refuse(_OTHER_INDEX)
    (axis,) = array_axes
    indices = editor.item(index, axis) if isinstance(editor.type_of(index), types.BaseTuple) else index
    guard = guards.valid_mask if by_axis[axis].dtype == types.boolean else guards.valid_indices
    editor.guard(guard, array, indices, axis)


def review_array_store(editor: Editor, store: ir.SetItem | ir.StaticSetItem, index: ir.Var) -> None:
    """Python refuses a fraction in an integer state, and cuts it off in any other array."""
    array = store.target
    review_index(editor, array, index)
    review_written_array(editor, array)
    guard_conversion(editor, store.value, editor.type_of(array).dtype, whole=_may_be_state(editor, array))
    kind = editor.type_of(index)
    by_axis = list(kind) if isinstance(kind, types.BaseTuple) else [kind]
    if any(isinstance(each, types.Array) for each in by_axis):
        _unshare_operands(editor, store, index)


def _unshare_operands(editor: Editor, store: ir.SetItem, index: ir.Var) -> None:
    """With an array as index, numba writes while it is still reading the index and the value."""
    if isinstance(editor.type_of(index), types.Array):
        store.index = editor.guard(guards.unshared, store.target, index)
    if isinstance(editor.type_of(store.value), types.Array):
        store.value = editor.guard(guards.unshared, store.target, store.value)
    editor.retype(store, operator.setitem, [store.target, store.index, store.value])


def review_written_array(editor: Editor, array: ir.Var) -> None:
    """Refuse to write to one such as `np.array([max(0, x), 0])`, which in Python is sometimes of integers."""
    definition = editor.definition(array)
    if not (is_expression(definition, "call") and editor.type_of(array).dtype == types.float64):
        return
    items = _items_that_choose_the_dtype(editor, definition)
    if items and all(editor.may_be(item, INTEGERS) for item in items):
        editor.refuse("a write to an array that is sometimes of integers and sometimes of floats. Give it a dtype")


def _items_that_choose_the_dtype(editor: Editor, call: ir.Expr) -> list[ir.Var]:
    """Those of `np.full(shape, item)` or `np.array([items])`."""
    if call.kws:
        return []
    function = editor.callee(call)
    if function is np.full and len(call.args) == 2:
        return [call.args[1]]
    if function is np.array and len(call.args) == 1:
        return getattr(editor.definition(call.args[0]), "items", [])
    return []


def _may_be_state(editor: Editor, array: ir.Var) -> bool:
    definition = editor.definition(array)
    is_new = is_expression(definition, "call") and editor.callee(definition) in _MAKE_PLAIN_ARRAYS
    return not is_new
