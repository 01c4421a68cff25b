"""Lists and tuples of numbers in a form that compiled code can index.

numba cannot compile in a list, and is slow with a long tuple, so they become arrays. `+` and `*` mean something else
on an array, so its numba type has a mark by which `fidelity` knows it: it is read-only and unaligned. Its rows and
slices inherit the mark, and no other array here has it.
"""

import functools
from collections.abc import Callable
from typing import TypeGuard, cast

import numba
import numpy as np
from numba import types
from numba.extending import overload, typeof_impl

_LONGEST_TUPLE = 16
_MOST_ARRAYS = 100


class ListArray(np.ndarray):
    """An array that stands for a list or a tuple."""


class MixedArray(ListArray):
    """Of integers and floats, which are all floats here."""


def convert_list(value: object) -> object:
    """A list, or a long or mixed tuple, of numbers as a `ListArray`; a list of arrays as a tuple; the rest as it is."""
    if not _is_filled_sequence(value):
        return value
    if len(value) <= _MOST_ARRAYS and _holds_arrays(value):
        return tuple(value)
    array = _exact_array(value)
    if array is None:
        return value
    if array.dtype.kind == "f" and not _holds_only_floats(value):
        return array.view(MixedArray)
    if isinstance(value, list) or array.ndim > 1 or len(value) > _LONGEST_TUPLE:
        return array.view(ListArray)
    has_one_type = len(set(map(type, value))) == 1
    return value if has_one_type else tuple(array.tolist())


def _is_filled_sequence(value: object) -> TypeGuard[list | tuple]:
    return type(value) in (list, tuple) and bool(value)


def _holds_arrays(value: object) -> bool:
    if _is_filled_sequence(value):
        return _holds_arrays(value[0])
    return isinstance(value, np.ndarray)


def _holds_only_floats(items: list | tuple) -> bool:
    classes = set(map(type, np.array(items, object).flat))
    return all(issubclass(each, float) for each in classes)


def _exact_array(items: list | tuple) -> np.ndarray | None:
    """None if the items are ragged or not numbers, or if a large integer would be rounded to a float."""
    try:
        array = np.array(items)
    except ValueError, TypeError:
        return None
    if not is_numeric_array(array):
        return None
    may_be_rounded = array.dtype.kind == "f" and (np.abs(array) >= 2**53).any()
    if may_be_rounded and not (np.array(items, object) == array.astype(object)).all():
        return None
    return array


def is_numeric_array(value: object) -> TypeGuard[np.ndarray]:
    """Subclasses, such as masked arrays and matrices, have other arithmetic."""
    if type(value) not in (np.ndarray, ListArray, MixedArray):
        return False
    dtype = cast(np.ndarray, value).dtype
    return dtype.kind in "biuf" and dtype.isnative and dtype not in (np.float16, np.longdouble)


def array_type(array: np.ndarray, *, readonly: bool) -> types.Array:
    if isinstance(array, ListArray):
        return _array_type(array.dtype, array.ndim, readonly=True, aligned=False)
    return _array_type(array.dtype, array.ndim, readonly=readonly, aligned=True)


@functools.cache
def _array_type(dtype: np.dtype, ndim: int, *, readonly: bool, aligned: bool) -> types.Array:
    return types.Array(numba.from_dtype(dtype), ndim, "C", readonly, aligned=aligned)


@typeof_impl.register(ListArray)
def _typeof_list(array: ListArray, context: object) -> types.Array:
    return array_type(array, readonly=True)


def stands_for_list(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and not kind.aligned and not kind.mutable


def is_true_array(kind: types.Type) -> bool:
    """Whether it is an array in Python too."""
    return isinstance(kind, types.Array) and not stands_for_list(kind)


@overload(np.array, strict=False)
def _array_of_array(items: types.Type, dtype: types.Type | None = None) -> Callable[..., np.ndarray] | None:
    """numba has `np.array` of a list, but not of the array that stands for it."""
    if not isinstance(items, types.Array):
        return None
    return lambda items, dtype=None: np.asarray(items.copy(), dtype)
