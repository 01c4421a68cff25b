"""Jit a Python function together with the helpers and tables that it refers to."""

import math
from collections.abc import Callable
from enum import Enum
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numba.core.dispatcher import Dispatcher

from distrcpi.compiler import scalars
from distrcpi.compiler.inlining import inlined
from distrcpi.identity import Fingerprint, is_framework, package_of, references

F = TypeVar("F", bound=Callable[..., Any])

_SUBSTITUTES = {
    id(math.sin): scalars.sin,
    id(np.sin): scalars.sin,
    id(math.cos): scalars.cos,
    id(np.cos): scalars.cos,
    id(np.clip): scalars.clip,
}
_translated: dict[str, Any] = {}


def compiled_as(twin: Any) -> Callable[[F], F]:
    """Mark a function as one that compiled code replaces by `twin`, a function or an intrinsic."""

    def mark(function: F) -> F:
        function.twin = twin  # type: ignore[attr-defined]
        return function

    return mark


_own_code: dict[FunctionType, tuple[str, frozenset[str]]] = {}


def inspect_code(function: Any) -> tuple[str, frozenset[str]]:
    """A digest of all that the function would compile in, and the attribute names used there."""
    if isinstance(function, FunctionType) and function in _own_code:
        return _own_code[function]
    found = Fingerprint(is_framework).add(function)
    result = found.hex(), frozenset(found.names)
    if (
        isinstance(function, FunctionType)
        and package_of(function.__module__) == "distrcpi"
        and not function.__closure__
    ):
        _own_code[function] = result  # users' globals may change between calls; ours do not
    return result


def translate(function: FunctionType) -> Any:
    """A jitted copy. It is always inlined, so that a loop over lanes around it can vectorise."""
    if hasattr(function, "twin"):
        return translate(function.twin) if isinstance(function.twin, FunctionType) else function.twin
    digest = inspect_code(function)[0]
    if digest not in _translated:
        code = function.__code__
        cells = {name: CellType() for name in code.co_freevars}
        scope: dict[str, Any] = {"__name__": __name__}  # numba imports this module when it loads cached code
        copy = FunctionType(code, scope, function.__name__, function.__defaults__, tuple(cells.values()))
        ours = package_of(function.__module__) == "distrcpi" and ".simulators." not in function.__module__
        _translated[digest] = _inlined(copy, digest, boundscheck=not ours)
        scope |= {} if ours else {"int": np.int64, "float": np.float64, "bool": np.bool_}  # which work as dtypes too
        for name, value in references(function).items():
            if name in cells:
                cells[name].cell_contents = _translate_value(value)
            else:
                scope[name] = _translate_value(value)
    return _translated[digest]


def _translate_value(value: Any) -> Any:
    if id(value) in _SUBSTITUTES:
        return _SUBSTITUTES[id(value)]
    if isinstance(value, Dispatcher):
        value = value.py_func
    if isinstance(value, FunctionType):
        return value if is_framework(value.__module__) else translate(value)
    if isinstance(value, MethodType) and not is_framework(value.__module__):
        owner, method = _stand_in(value.__self__), _translate_value(value.__func__)
        return _inlined(lambda *args: method(owner, *args), inspect_code(value)[0], boundscheck=False)
    if isinstance(value, ModuleType):
        return _stand_in(value) if value in (math, np) or not is_framework(value.__name__) else value
    if isinstance(value, type | tuple | Enum) or is_framework(type(value).__module__):
        return as_table(value)
    return _stand_in(value)


def _stand_in(source: Any) -> ModuleType:
    """A namespace of `source`'s attributes, translated. numba compiles those of a module in as constants."""
    namespace = ModuleType(f"constants_{id(source)}")

    def get(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(namespace).setdefault(name, _translate_value(getattr(source, name)))

    vars(namespace)["__getattr__"] = get
    return namespace


def _inlined(function: Any, digest: str, boundscheck: bool) -> Any:
    function.__qualname__ = f"{function.__name__}_{digest}"  # symbols of cached code must not collide
    return inlined(function, boundscheck=boundscheck)


def as_table(value: Any) -> Any:
    """A list of numbers as an array, and a tuple of mixed numbers as floats, so that both can be indexed."""
    if isinstance(value, list | tuple) and value:
        try:
            table = np.array(value)
        except ValueError:  # ragged
            return value
        if table.dtype.kind in "biuf":
            if isinstance(value, list) or table.ndim > 1 or len(value) > 16:
                return table
            return value if hasattr(value, "_fields") else tuple(table.tolist())
    return value
