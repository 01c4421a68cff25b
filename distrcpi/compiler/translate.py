"""Turn a snapshot of a function into a jitted one."""

import functools
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from distrcpi.compiler import scalars
from distrcpi.compiler.fidelity.passes import inlined_faithfully
from distrcpi.compiler.inlining import inlined
from distrcpi.compiler.snapshots import Fixed, Namespace, Part, Row, Snapshot, Unusable

_SUBSTITUTES = {"clip": scalars.clip, "asarray": scalars.asarray}
_CONVERSIONS = {"int": np.int64, "float": np.float64, "bool": np.bool_}  # which work as dtypes too
_INTROSPECTION = ("isinstance", "hasattr", "getattr", "type", "callable")  # would tell of numba's types, not Python's
_translated: dict[str, Any] = {}


def translate(snapshot: Snapshot) -> Any:
    """It is always inlined, so that a loop over lanes around it can vectorise."""
    if snapshot.digest not in _translated:
        code = snapshot.code
        cells = {name: CellType() for name in code.co_freevars}
        scope: dict[str, Any] = {"__name__": __name__}  # numba imports this module when it loads cached code
        defaults = _value(snapshot.members[Snapshot.DEFAULTS]) or None
        copy = FunctionType(code, scope, code.co_name, defaults, tuple(cells.values()))
        copy.__qualname__ = snapshot.name
        copy.__kwdefaults__ = _members(snapshot.members[Snapshot.KEYWORD_DEFAULTS]) or None
        _translated[snapshot.digest] = inlined(copy) if snapshot.ours else inlined_faithfully(copy)
        if not snapshot.ours:
            scope |= _CONVERSIONS | {name: _value(Unusable(name)) for name in _INTROSPECTION}
        for name, value in _members(snapshot).items():
            if name in cells:
                cells[name].cell_contents = value
            else:
                scope[name] = value
    return _translated[snapshot.digest]


def _members(part: Any) -> dict[str, Any]:
    return {name: _value(member) for name, member in part.members.items()}


def _value(part: Part) -> Any:
    if isinstance(part, Fixed):
        return _library_value(part.value)
    if isinstance(part, Snapshot):
        return translate(part)
    if isinstance(part, Row):
        return tuple.__new__(part.kind.value, _members(part).values())
    if isinstance(part, Namespace):
        return _stand_in(part)
    return type(part.kind, (), {})()  # numba refuses it, and names its kind


def _library_value(value: Any) -> Any:
    if value is np:
        return _numpy()
    return next((ours for name, ours in _SUBSTITUTES.items() if value is getattr(np, name)), value)


@functools.cache
def _numpy() -> ModuleType:
    return _module("np", lambda name: _library_value(getattr(np, name)))


def _stand_in(namespace: Namespace) -> ModuleType:
    def read(name: str) -> Any:
        if name not in namespace.members:
            raise AttributeError(name)
        return _value(namespace.members[name])

    return _module(f"constants_{id(namespace)}", read)


def _module(name: str, read: Any) -> ModuleType:
    """A module whose attributes are read when first used. numba compiles those in as constants."""
    module = ModuleType(name)

    def get(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return vars(module).setdefault(attribute, read(attribute))

    vars(module)["__getattr__"] = get
    return module
