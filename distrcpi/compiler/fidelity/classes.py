"""The classes that a value of a numba type may have when the same function runs in Python.

numba has one int64 for Python's int, which never overflows, and NumPy's, which wraps; and likewise for truth values
and floats. The classes of an array, tuple or list are those of its items.
"""

import itertools
from collections.abc import Iterable

import numpy as np
from numba import typeof, types
from numba.np.numpy_support import as_dtype

from distrcpi.compiler.fidelity.expressions import Function
from distrcpi.compiler.lists import is_true_array

Classes = frozenset[type]

TRUTH_VALUES: Classes = frozenset({bool, np.bool_})
INTEGERS: Classes = frozenset({int, np.int64})
FLOATS: Classes = frozenset({float, np.float64})
WIDE = TRUTH_VALUES | INTEGERS | FLOATS
"""All but the unsigned numbers and those of under 64 bits, which are *narrow*."""
_IN_PYTHON = {np.bool_: bool, np.int64: int, np.float64: float}


def plain_type(kind: types.Type) -> types.Type:
    """Without what numba knows of its value."""
    if isinstance(kind, types.Optional):
        kind = kind.type
    if isinstance(kind, types.Omitted):
        return typeof(kind.value)
    if isinstance(kind, types.IntEnumMember):
        return kind.dtype
    return types.unliteral(kind)


def is_number(kind: types.Type) -> bool:
    return isinstance(kind, types.Boolean | types.Integer | types.Float)


def is_unknown_number(kind: types.Type) -> bool:
    """A continuous draw while a model is being enumerated. It can only be compared."""
    return getattr(kind, "is_unknown_number", False)


def classes_of_type(kind: types.Type) -> Classes:
    """All that a value of this type might be."""
    kind = plain_type(kind)
    if is_number(kind):
        numpy_class = as_dtype(kind).type
        return frozenset({numpy_class, _IN_PYTHON.get(numpy_class, numpy_class)})
    if is_unknown_number(kind):
        return frozenset({float})
    if is_true_array(kind):
        return frozenset({as_dtype(kind.dtype).type})
    if isinstance(kind, types.BaseTuple):
        return union(map(classes_of_type, kind))
    if isinstance(kind, types.Array | types.List):
        return classes_of_type(kind.dtype)
    return frozenset()


def python_classes_of_type(kind: types.Type) -> Classes:
    """The same, for a value that is known to be one of Python's numbers and not NumPy's."""
    return frozenset(_IN_PYTHON.get(each, each) for each in classes_of_type(kind))


def unusual(classes: Classes) -> Classes:
    """Those whose arithmetic is not that of 64-bit numbers: the narrow ones, and NumPy's truth values."""
    return classes - (WIDE - {np.bool_})


def result_classes(function: Function, operands: Iterable[Classes]) -> Classes:
    """The classes that a function returns for numbers of those classes. TypeError, too, if it may raise that."""
    return frozenset(_result_class(function, classes) for classes in itertools.product(*operands))


def _result_class(function: Function, classes: tuple[type, ...]) -> type:
    try:
        with np.errstate(all="ignore"):
            examples = [number_class(1) for number_class in classes]
            return type(function(*examples))
    except TypeError:
        return TypeError


def union(sets: Iterable[Classes]) -> Classes:
    return frozenset().union(*sets)
