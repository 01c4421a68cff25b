"""A function together with a copy of every value that it can read.

Machine code is made from a snapshot alone and is keyed by the snapshot's digest, so the key covers exactly what was
compiled in. A value of a kind that is not understood here becomes `Unusable`, and code that reads it stays in Python.
"""

import functools
import hashlib
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from distrcpi.compiler.tables import as_table, is_numeric_array
from distrcpi.usercode.bytecode import names_in, references
from distrcpi.usercode.installed import is_framework, package_of

F = TypeVar("F", bound=Callable[..., Any])

_LIBRARY_MODULES = (math, np)
_SCALARS = (type(None), bool, int, float, str)
_MAX_DEPTH = 8  # of attributes of attributes; a property can make new objects for ever


def compiled_as(twin: Any) -> Callable[[F], F]:
    """Mark a function as one that compiled code replaces by `twin`, a function or an intrinsic."""

    def mark(function: F) -> F:
        function.compiled_twin = twin  # type: ignore[attr-defined]
        return function

    return mark


def is_ours(module: str | None) -> bool:
    """Whether code is the framework's. The built-in simulators count as a user's."""
    return package_of(module) == "distrcpi" and not str(module).startswith("distrcpi.simulators")


@dataclass(frozen=True, eq=False)
class Fixed:
    """A value that cannot change, and text that tells it from any other."""

    value: Any
    text: str


@dataclass(frozen=True, eq=False)
class Unusable:
    kind: str


@dataclass(frozen=True, eq=False)
class Namespace:
    """The attributes of a module, class or object that the code might read."""

    members: dict[str, "Part"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Row:
    """A tuple, or a named tuple if `kind` is its class."""

    kind: Fixed
    members: dict[str, "Part"]


@dataclass(frozen=True, eq=False)
class Snapshot:
    code: CodeType
    ours: bool
    members: dict[str, "Part"] = field(default_factory=dict)
    """Its global and enclosing variables, and under DEFAULTS and KEYWORD_DEFAULTS its arguments' defaults."""
    names: set[str] = field(default_factory=set)
    """The attribute names used by it and by all that it calls."""

    DEFAULTS, KEYWORD_DEFAULTS = "<defaults>", "<keyword defaults>"

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(_text(self, {}).encode()).hexdigest()[:24]

    @property
    def name(self) -> str:
        """Unique, since the symbols of cached code must not collide."""
        return f"{self.code.co_name}_{self.digest}"


Part = Fixed | Unusable | Namespace | Row | Snapshot
_own_snapshots: dict[FunctionType, Snapshot] = {}


def take_snapshot(function: FunctionType) -> Snapshot:
    """Of a function as it is now. Our own globals never change, so our functions are read once."""
    if function in _own_snapshots:
        return _own_snapshots[function]
    reader = _Reader()
    snapshot = reader.function(function)
    reader.complete_namespaces()
    snapshot.names.update(reader.names)
    if is_ours(function.__module__) and not function.__closure__:
        _own_snapshots[function] = snapshot
    return snapshot


class _Reader:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._functions: dict[FunctionType, Snapshot] = {}
        self._namespaces: dict[int, tuple[Any, Namespace, int]] = {}

    def function(self, function: FunctionType) -> Snapshot:
        while isinstance(twin := _twin_of(function), FunctionType):
            function = twin
        if function not in self._functions:
            snapshot = self._functions[function] = Snapshot(function.__code__, is_ours(function.__module__))
            self.names |= names_in(function.__code__)
            for name, value in references(function).items():
                snapshot.members[name] = self.value(value)
            snapshot.members[Snapshot.DEFAULTS] = self._row(tuple, function.__defaults__ or (), 0)
            keywords = function.__kwdefaults__ or {}
            snapshot.members[Snapshot.KEYWORD_DEFAULTS] = Namespace({k: self.value(v) for k, v in keywords.items()})
        return self._functions[function]

    def complete_namespaces(self) -> None:
        """Read every attribute that any of the code names. Each may bring more code, and so more names."""
        added = True
        while added:
            added = False
            for source, namespace, depth in list(self._namespaces.values()):
                for name in sorted(self.names.intersection(dir(source)) - namespace.members.keys()):
                    namespace.members[name] = self._attribute(source, name, depth + 1)
                    added = True

    def _attribute(self, source: Any, name: str, depth: int) -> Part:
        try:
            value = getattr(source, name)
        except Exception as error:  # Python raises it again, if the code really reads this
            return Unusable(type(error).__name__)
        return self.value(value, depth)

    def value(self, value: Any, depth: int = 0) -> Part:
        value = as_table(value)
        if isinstance(value, Dispatcher):
            value = value.py_func
        if isinstance(value, FunctionType) and _twin_of(value) is not None:
            return self.value(_twin_of(value), depth)
        if fixed := _as_fixed(value):
            return fixed
        if isinstance(value, FunctionType) and not is_framework(value.__module__):
            return self.function(value)
        if isinstance(value, MethodType) and not is_framework(value.__module__):
            return self.function(_bound(value.__func__, value.__self__))
        if type(value) is tuple or _is_named_tuple(type(value)):
            return self._row(type(value), value, depth)
        if _is_library_value(value) or depth > _MAX_DEPTH:
            return Unusable(type(value).__name__)
        return self._namespaces.setdefault(id(value), (value, Namespace(), depth))[1]

    def _row(self, kind: type, items: tuple, depth: int) -> Row:
        fixed = _as_fixed(kind)
        assert fixed is not None
        return Row(fixed, {f"{i:06}": self.value(item, depth) for i, item in enumerate(items)})


def _twin_of(function: FunctionType) -> Any:
    return getattr(function, "compiled_twin", None)


def _bound(method: Any, owner: Any) -> Any:
    return lambda *args: method(owner, *args)


def _as_fixed(value: Any) -> Fixed | None:
    if type(value) in _SCALARS or isinstance(value, np.number | np.bool_ | np.dtype):
        return Fixed(value, f"{type(value).__name__} {value!r}")
    if is_numeric_array(value):
        copy = value.copy(order="C")
        copy.flags.writeable = False
        return Fixed(copy, f"{type(copy).__name__} {copy.dtype} {copy.shape} {hashlib.sha256(copy).hexdigest()}")
    if isinstance(value, Enum):
        return Fixed(value, f"{_enum_text(type(value))} {value.name}") if _is_plain_enum(type(value)) else None
    if isinstance(value, _Intrinsic):
        return Fixed(value, f"{value.__module__} {value.__name__}") if is_ours(value.__module__) else None
    if any(value is module for module in _LIBRARY_MODULES):
        return Fixed(value, value.__name__)
    if isinstance(value, type) and (fixed := _fixed_class(value)):
        return fixed
    return _library_function(value)


def _fixed_class(kind: type) -> Fixed | None:
    if issubclass(kind, BaseException):  # compiled code only says that it failed; Python then raises the real one
        return Fixed(ValueError, "an exception")
    if issubclass(kind, Enum) and _is_plain_enum(kind):
        return Fixed(kind, _enum_text(kind))
    if _is_named_tuple(kind):
        return Fixed(kind, f"{kind.__module__} {kind.__qualname__} {kind._fields} {kind._field_defaults}")  # type: ignore[attr-defined]
    return None


def _library_function(value: Any) -> Fixed | None:
    """A function or class that is what its name says, so that the library's version identifies it."""
    if not callable(value):
        return None
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    name = getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or not is_framework(module):
        return None
    return Fixed(value, f"{module}.{name}") if getattr(sys.modules.get(module), name, None) is value else None


def _is_library_value(value: Any) -> bool:
    """Such as a dictionary, a generator or a DataFrame; or a number or an array of a class of the user's."""
    if isinstance(value, ModuleType):
        return is_framework(value.__name__)
    if isinstance(value, type):
        return is_framework(value.__module__)
    return is_framework(type(value).__module__) or isinstance(value, int | float | str | tuple | np.ndarray)


def _is_named_tuple(kind: type) -> bool:
    return kind.__bases__ == (tuple,) and hasattr(kind, "_fields") and not _has_operators(kind)


def _is_plain_enum(kind: type[Enum]) -> bool:
    return not _has_operators(kind) and all(type(member.value) is int for member in kind)


def _has_operators(kind: type) -> bool:
    """Whether its author wrote special methods, which numba would ignore."""
    special = [member for name, member in vars(kind).items() if name.startswith("__")]
    return any(isinstance(member, FunctionType) and not is_framework(member.__module__) for member in special)


def _enum_text(kind: type[Enum]) -> str:
    values = {name: member.value for name, member in kind.__members__.items()}
    return f"{kind.__module__} {kind.__qualname__} {issubclass(kind, int)} {values}"


def _text(part: Part, seen: dict[Part, int]) -> str:
    if isinstance(part, Fixed):
        return part.text
    if isinstance(part, Unusable):
        return "unusable"
    if part in seen:
        return f"as part {seen[part]}"
    seen[part] = len(seen)
    members = [(name, _text(member, seen)) for name, member in sorted(part.members.items())]
    if isinstance(part, Snapshot):
        head = f"{_code_text(part.code)} {part.ours}"
    else:
        head = part.kind.text if isinstance(part, Row) else "namespace"
    return hashlib.sha256(repr((head, members)).encode()).hexdigest()


def _code_text(code: CodeType) -> str:
    """File names and line numbers do not count."""
    constants = [_code_text(value) if isinstance(value, CodeType) else repr(value) for value in code.co_consts]
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    return repr((code.co_code, code.co_exceptiontable, constants, names, arguments))
