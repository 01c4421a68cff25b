"""Lists and tuples of numbers in a form that compiled code can index."""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload, typeof_impl

_LONGEST_TUPLE, _MOST_ARRAYS = 16, 100


class ListArray(np.ndarray):
    """An array that stands for a list or a tuple. `+` and `*` mean something else there, so they must not compile."""


class MixedArray(ListArray):
    """Of integers and floats, which are all floats here."""


def array_type(array: np.ndarray, *, readonly: bool) -> types.Array:
    """A list is marked as unaligned, which its rows and slices inherit and no other array here is."""
    return _array_type(array.dtype, array.ndim, readonly, isinstance(array, ListArray))


@functools.cache
def _array_type(dtype: np.dtype, ndim: int, readonly: bool, is_list: bool) -> types.Array:
    return types.Array(numba.from_dtype(dtype), ndim, "C", readonly or is_list, aligned=not is_list)


@typeof_impl.register(ListArray)
def _typeof_list(array: ListArray, context: Any) -> types.Array:
    return array_type(array, readonly=True)


def stands_for_list(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not kind.aligned and not kind.mutable


@overload(np.array, strict=False)
def _array_of_array(items: Any, dtype: Any = None) -> Any:
    """numba has `np.array` of a list, but not of the array that stands for it."""
    return (lambda items, dtype=None: np.asarray(items.copy(), dtype)) if isinstance(items, types.Array) else None


def is_numeric_array(value: Any) -> bool:
    """Subclasses, such as masked arrays and matrices, have other arithmetic."""
    if type(value) not in (np.ndarray, ListArray, MixedArray):
        return False
    return value.dtype.kind in "biuf" and value.dtype.isnative and value.dtype not in (np.float16, np.longdouble)


def as_table(value: Any) -> Any:
    """A list, or a long or mixed tuple, of numbers as a `ListArray`; and a list of arrays as a tuple."""
    if type(value) not in (list, tuple) or not value:
        return value
    if len(value) <= _MOST_ARRAYS and _holds_arrays(value):
        return tuple(value)
    try:
        table = np.array(value)
    except (ValueError, TypeError):  # ragged, or not numbers
        return value
    if not is_numeric_array(table) or not _is_exact(table, value):
        return value
    if table.dtype.kind == "f" and not all(isinstance(item, float) for item in np.array(value, object).flat):
        return table.view(MixedArray)
    if isinstance(value, list) or table.ndim > 1 or len(value) > _LONGEST_TUPLE:
        return table.view(ListArray)
    return value if len(set(map(type, value))) == 1 else tuple(table.tolist())


def _holds_arrays(value: Any) -> bool:
    return isinstance(value, np.ndarray) or (type(value) in (list, tuple) and bool(value) and _holds_arrays(value[0]))


def _is_exact(table: np.ndarray, value: Any) -> bool:
    """Whether no large integer was rounded to a float."""
    if table.dtype.kind != "f" or not (np.abs(table) >= 2**53).any():
        return True
    return bool((np.array(value, object) == table.astype(object)).all())
