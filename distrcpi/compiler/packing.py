"""Lay out an object's attributes in 64-bit words, which compiled code is given as data.

A number takes one word. An array takes one for its address, and one for each dimension. The items of a tuple and the
attributes of an inner object follow one another. Strings, truth values, functions and each `Constant` take none,
because they are part of the `View`, and so are compiled in.
"""

import sys
from collections.abc import Set
from enum import Enum, IntEnum
from types import FunctionType, MethodType
from typing import NamedTuple

import numba
import numpy as np
from numba import types

from distrcpi.compiler import attributes  # noqa: F401 (registers the attributes of views with numba)
from distrcpi.compiler.freezing import freeze
from distrcpi.compiler.frozen import FrozenFunction
from distrcpi.compiler.lists import MixedArray, array_type, convert_list, is_numeric_array
from distrcpi.compiler.values import freeze_value
from distrcpi.compiler.views import Field, FieldType, View, Views
from distrcpi.usercode.installed import is_library, is_ours

_MAX_DEPTH = 6
_PYTHON_NUMBERS = (bool, int, float)
_UNREADABLE = object()


class Constant(int):
    """An integer attribute that is compiled in, for sizes that loops unroll over."""


class _Members(NamedTuple):
    """What compiled code may use of one object."""

    methods: dict[str, FrozenFunction]
    values: dict[str, object]
    names: set[str]
    """Every attribute name in the code so far, and so all that it may use of the objects among the values."""


class _Owner(NamedTuple):
    """The object whose attribute is being packed."""

    names: Set[str]
    depth: int
    is_users: bool


class Packed:
    """An object laid out in words. It keeps alive the arrays that the words point to.

    Only the attributes in `names` are packed, and those that the methods among them refer to.
    Compiled code cannot write to the arrays of a user's object that the root holds: all that changes is in the state.
    """

    def __init__(self, root: object, names: Set[str], *, is_held: bool = False) -> None:
        """An object that `is_held` is packed as if it were an attribute of the root."""
        self._words: list[int] = []
        self._arrays: list[np.ndarray] = []
        self.view = self._pack_object(root, names, depth=int(is_held))
        self.words = np.array([*self._words, 0], np.int64)

    def _pack_object(self, obj: object, names: Set[str], depth: int) -> View:
        members = _members(obj, names)
        owner = _Owner(members.names, depth, is_users=depth > 0 and not is_ours(type(obj).__module__))
        start = len(self._words)
        fields = {}
        python_numbers = []
        for name in sorted(members.values):
            offset = len(self._words) - start
            converted = _convert_lists(members.values[name])
            kind = self._pack(converted, owner)
            if kind is None:
                continue
            fields[name] = Field(kind, offset)
            if owner.is_users and _holds_python_numbers(members.values[name], converted):
                python_numbers.append(name)
        python_numbers += getattr(type(obj), "python_numbers", ())
        return View(type(obj).__name__, fields, dict(sorted(members.methods.items())), python_numbers)

    def _pack(self, value: object, owner: _Owner) -> FieldType | None:
        """Append a value's words and return its type, or None if compiled code cannot use it."""
        compiled_in = _compiled_in_type(value)
        if compiled_in is not None:
            return compiled_in
        if isinstance(value, IntEnum | int | float | np.number):
            return self._pack_number(value)
        if isinstance(value, Enum):
            return self._pack_enum(value)
        if is_numeric_array(value):
            return self._pack_array(value, owner)
        if type(value) is tuple:
            return self._pack_tuple(value, owner)
        if isinstance(value, type | str | np.ndarray) or is_library(type(value).__module__):
            return None
        if owner.depth >= _MAX_DEPTH:
            return None
        return self._pack_object(value, owner.names, owner.depth + 1)

    def _pack_number(self, value: object) -> types.Type | None:
        is_plain = type(value) in _PYTHON_NUMBERS or isinstance(value, IntEnum | np.generic)
        number = np.array(value)
        is_too_large = type(value) is int and number.dtype != np.int64
        if not is_plain or not is_numeric_array(number) or is_too_large:
            return None
        padded = number.tobytes().ljust(8, b"\0")
        self._words.append(int.from_bytes(padded, sys.byteorder, signed=True))
        return numba.from_dtype(number.dtype)

    def _pack_enum(self, member: Enum) -> types.Type | None:
        if freeze_value(member) is None or self._pack_number(member.value) is None:
            return None
        return numba.typeof(member)

    def _pack_array(self, array: np.ndarray, owner: _Owner) -> types.Array:
        contiguous = array if array.flags.c_contiguous else array.copy()
        self._arrays.append(contiguous)
        self._words += [contiguous.ctypes.data, *array.shape]
        return array_type(array, readonly=owner.is_users)

    def _pack_tuple(self, items: tuple, owner: _Owner) -> types.BaseTuple | None:
        kinds = []
        for item in items:
            if isinstance(item, bool | np.bool_):  # not compiled in, so that all have one type and any index works
                kinds.append(self._pack_number(item))
            else:
                kinds.append(self._pack(item, owner))
        if all(isinstance(kind, types.Type) and not isinstance(kind, View) for kind in kinds):
            return types.BaseTuple.from_types(kinds)
        return None


def _compiled_in_type(value: object) -> FieldType | None:
    """The type of a value that takes no words, because its type tells it."""
    if value is None:
        return types.none
    if isinstance(value, Constant):
        return types.literal(int(value))
    if type(value) in (str, np.str_):
        return types.literal(str(value))
    if isinstance(value, bool | np.bool_):
        return types.literal(bool(value))  # a switch that is compiled in leaves no branch to block vectorisation
    if isinstance(value, FrozenFunction | Views):
        return value
    return None


def _members(obj: object, names: Set[str]) -> _Members:
    """The attributes in `names`, and those that the functions among them name in turn.

    An object that is passed to others' code lists the methods for that code in `compiled_methods`.
    """
    members = _Members(methods={}, values={}, names=set(names))
    unread = set(dir(obj))
    pending = unread & {*names, *getattr(type(obj), "compiled_methods", ())}
    while pending:
        name = pending.pop()
        unread.remove(name)
        value = _read_attribute(obj, name)
        if isinstance(value, MethodType) and value.__self__ is obj and isinstance(value.__func__, FunctionType):
            value = freeze(value.__func__)
            members.methods[name] = value
        else:
            members.values[name] = value
        if isinstance(value, FrozenFunction):
            members.names.update(value.names)
            pending |= unread & value.names
    return members


def _read_attribute(obj: object, name: str) -> object:
    """A plain function comes back frozen."""
    try:
        value = getattr(obj, name)
    except Exception:  # Python raises it again, if the code really reads this
        return _UNREADABLE
    if isinstance(value, FunctionType) and not is_library(value.__module__):
        return freeze(value)
    return value


def _convert_lists(value: object) -> object:
    """As `convert_list`, and inside tuples too."""
    converted = convert_list(value)
    if type(converted) is tuple:
        return tuple(map(_convert_lists, converted))
    return converted


def _holds_python_numbers(value: object, converted: object) -> bool:
    """Whether it is one of Python's numbers, a tuple of such, or a mix of integers and floats."""
    if isinstance(converted, MixedArray):
        return True
    if type(value) is not tuple:
        return type(value) in _PYTHON_NUMBERS
    converted_items = converted if type(converted) is tuple else value  # an array that is not mixed has no mixed row
    return all(map(_holds_python_numbers, value, converted_items, strict=True))
