"""Copy all that a function can read into a `FrozenFunction`, so that later changes cannot reach its machine code.

Of a module, a class or an object, only the attributes that some of the code names are copied.
"""

from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import NamedTuple, cast

import numpy as np
from numba.core.dispatcher import Dispatcher

from distrcpi.compiler.frozen import Frozen, FrozenFunction, FrozenNamespace, FrozenTuple, Unusable
from distrcpi.compiler.lists import convert_list
from distrcpi.compiler.replacements import replacement_of
from distrcpi.compiler.values import freeze_value, is_named_tuple
from distrcpi.usercode.bytecode import names_in, references
from distrcpi.usercode.installed import is_library, is_ours

_MAX_DEPTH = 8  # of attributes of attributes; a property can make new objects for ever
_own_functions: dict[FunctionType, FrozenFunction] = {}


def freeze(function: FunctionType) -> FrozenFunction:
    """A function as it is now. Our own globals never change, so our functions are read once."""
    if function in _own_functions:
        return _own_functions[function]
    freezer = _Freezer()
    frozen = freezer.function(function)
    freezer.complete_namespaces()
    frozen.names.update(freezer.names)
    if is_ours(function.__module__) and not function.__closure__:
        _own_functions[function] = frozen
    return frozen


class _OpenNamespace(NamedTuple):
    """One to which attributes may still be added."""

    source: object
    frozen: FrozenNamespace
    depth: int


class _Freezer:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._functions: dict[FunctionType, FrozenFunction] = {}
        self._namespaces: dict[int, _OpenNamespace] = {}

    def function(self, function: FunctionType) -> FrozenFunction:
        replacement = replacement_of(function)
        if isinstance(replacement, FunctionType):
            return self.function(replacement)
        if function not in self._functions:
            self._functions[function] = FrozenFunction(function.__code__, is_ours(function.__module__))
            self._fill(self._functions[function], function)
        return self._functions[function]

    def _fill(self, frozen: FrozenFunction, function: FunctionType) -> None:
        self.names |= names_in(function.__code__)
        for name, value in references(function).items():
            frozen.variables[name] = self._value(value)
        for value in function.__defaults__ or ():
            frozen.defaults.append(self._value(value))
        for name, value in (function.__kwdefaults__ or {}).items():
            frozen.keyword_defaults[name] = self._value(value)

    def complete_namespaces(self) -> None:
        """Read every attribute that any of the code names. Each may bring more code, and so more names."""
        added = True
        while added:
            added = False
            for source, frozen, depth in list(self._namespaces.values()):
                missing = self.names.intersection(dir(source)) - frozen.members.keys()
                for name in sorted(missing):
                    frozen.members[name] = self._attribute(source, name, depth + 1)
                    added = True

    def _attribute(self, source: object, name: str, depth: int) -> Frozen:
        try:
            value = getattr(source, name)
        except Exception as error:  # Python raises it again, if the code really reads this
            return Unusable(type(error).__name__)
        return self._value(value, depth)

    def _value(self, value: object, depth: int = 0) -> Frozen:
        value = _as_compiled_code_sees(value)
        frozen = freeze_value(value)
        if frozen is not None:
            return frozen
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self.function(value)
        if isinstance(value, MethodType) and not is_library(value.__module__):
            return self.function(_as_function(value.__func__, value.__self__))
        if type(value) is tuple or is_named_tuple(type(value)):
            return self._tuple(cast(tuple, value), depth)
        if _is_library_value(value) or depth > _MAX_DEPTH:
            return Unusable(type(value).__name__)
        return self._namespace(value, depth)

    def _tuple(self, items: tuple, depth: int) -> FrozenTuple:
        kind = freeze_value(type(items))
        assert kind is not None
        return FrozenTuple(kind, [self._value(item, depth) for item in items])

    def _namespace(self, source: object, depth: int) -> FrozenNamespace:
        """Empty until `complete_namespaces` fills it."""
        if id(source) not in self._namespaces:
            self._namespaces[id(source)] = _OpenNamespace(source, FrozenNamespace(), depth)
        return self._namespaces[id(source)].frozen


def _as_compiled_code_sees(value: object) -> object:
    value = convert_list(value)
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, FunctionType) and replacement_of(value) is not None:
        return _as_compiled_code_sees(replacement_of(value))
    return value


def _as_function(method: Callable[..., object], owner: object) -> FunctionType:
    return cast(FunctionType, lambda *args: method(owner, *args))


def _is_library_value(value: object) -> bool:
    """Such as a dictionary, a generator or a DataFrame; or a number or an array of a class of the user's."""
    if isinstance(value, ModuleType):
        return is_library(value.__name__)
    if isinstance(value, type):
        return is_library(value.__module__)
    return is_library(type(value).__module__) or isinstance(value, int | float | str | tuple | np.ndarray)
