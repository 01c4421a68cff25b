"""Which values can be compiled in as they are, and the text that identifies each of them."""

import hashlib
import math
import sys
from enum import Enum
from types import FunctionType

import numpy as np
from numba.core.extending import _Intrinsic

from distrcpi.compiler.frozen import FrozenValue
from distrcpi.compiler.lists import is_numeric_array
from distrcpi.usercode.installed import is_library, is_ours

_LIBRARY_MODULES = (math, np)
_SCALARS = (type(None), bool, int, float, str)


def freeze_value(value: object) -> FrozenValue | None:
    """None for what is not such a value, as a user's function or object is not."""
    if type(value) in _SCALARS or isinstance(value, np.number | np.bool_ | np.dtype):
        return FrozenValue(value, f"{type(value).__name__} {value!r}")
    if is_numeric_array(value):
        return _array(value)
    if isinstance(value, Enum):
        return _enum_member(value)
    if isinstance(value, _Intrinsic):
        return _intrinsic(value)
    if isinstance(value, type):
        return _class(value)
    for module in _LIBRARY_MODULES:
        if value is module:
            return FrozenValue(module, module.__name__)
    return _library_function(value)


def _array(array: np.ndarray) -> FrozenValue:
    copy = array.copy(order="C")
    copy.flags.writeable = False
    digest = hashlib.sha256(copy).hexdigest()  # type: ignore[arg-type]
    return FrozenValue(copy, f"{type(copy).__name__} {copy.dtype} {copy.shape} {digest}")


def _enum_member(member: Enum) -> FrozenValue | None:
    if not _is_plain_enum(type(member)):
        return None
    return FrozenValue(member, f"{_enum_text(type(member))} {member.name}")


def _intrinsic(intrinsic: _Intrinsic) -> FrozenValue | None:
    if not is_ours(intrinsic.__module__):
        return None
    return FrozenValue(intrinsic, f"{intrinsic.__module__} {intrinsic.__name__}")


def _class(kind: type) -> FrozenValue | None:
    if issubclass(kind, BaseException):  # compiled code only says that it failed; Python then raises the real one
        return FrozenValue(ValueError, "an exception")
    if issubclass(kind, Enum) and _is_plain_enum(kind):
        return FrozenValue(kind, _enum_text(kind))
    if is_named_tuple(kind):
        fields = f"{kind._fields} {kind._field_defaults}"  # type: ignore[attr-defined]
        return FrozenValue(kind, f"{kind.__module__} {kind.__qualname__} {fields}")
    return _library_function(kind)


def _library_function(value: object) -> FrozenValue | None:
    """A function or class that is what its name says, so that the library's version identifies it."""
    if not callable(value):
        return None
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    name = getattr(value, "__name__", None)
    if not (isinstance(module, str) and isinstance(name, str) and is_library(module)):
        return None
    if getattr(sys.modules.get(module), name, None) is not value:
        return None
    return FrozenValue(value, f"{module}.{name}")


def is_named_tuple(kind: type) -> bool:
    return kind.__bases__ == (tuple,) and hasattr(kind, "_fields") and not _has_operators(kind)


def _is_plain_enum(kind: type[Enum]) -> bool:
    return not _has_operators(kind) and all(type(member.value) is int for member in kind)


def _has_operators(kind: type) -> bool:
    """Whether its author wrote special methods, which numba would ignore."""
    special = [member for name, member in vars(kind).items() if name.startswith("__")]
    return any(isinstance(member, FunctionType) and not is_library(member.__module__) for member in special)


def _enum_text(kind: type[Enum]) -> str:
    values = {name: member.value for name, member in kind.__members__.items()}
    return f"{kind.__module__} {kind.__qualname__} {issubclass(kind, int)} {values}"
