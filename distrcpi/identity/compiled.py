"""The key of the compile cache: a hash of values together with the code behind them."""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from distrcpi.identity.bytecode import code_digest, names_in, references
from distrcpi.installed import is_installed, package_of

_CLASS_NOTES = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__annotations__"}


class Fingerprint:
    """A hash of everything added. Code in `opaque` modules counts by name alone."""

    def __init__(self, opaque: Callable[[str | None], bool] = is_installed) -> None:
        self.names: set[str] = set()
        """The attribute names that the code uses."""
        self._opaque = opaque
        self._hash = hashlib.sha256()
        self._open: list[int] = []
        self._read: set[Any] = set()

    def hex(self) -> str:
        return self._hash.hexdigest()[:24]

    def add(self, *values: Any) -> "Fingerprint":
        for value in values:
            if value is None or isinstance(value, bool | int | float | complex | str | bytes | Path):
                self._hash.update(f"{value!r};".encode())
            elif id(value) not in self._open:
                self._open.append(id(value))
                self._add_object(value)
                self._hash.update(b")")
                self._open.pop()
        return self

    def _add_object(self, value: Any) -> None:
        if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
            self.add(value.dtype.str, value.shape)
            self._hash.update(value.tobytes())
        elif isinstance(value, list | tuple):
            self.add(type(value).__name__, *value)
        elif isinstance(value, dict):
            self.add("dict", *value.items())
        elif isinstance(value, set | frozenset):
            self.add("set", *sorted(Fingerprint(self._opaque).add(item).hex() for item in value))
        elif isinstance(value, FunctionType) and hasattr(value, "twin"):  # what compiled code runs in its place
            self.add(value.twin)
        elif package_of(type(value).__module__) == "numba" and not hasattr(value, "py_func"):  # an intrinsic or a type
            self.add(str(getattr(value, "__name__", type(value).__name__)))
        elif isinstance(value, FunctionType | type):
            self._add_definition(value)
        elif isinstance(value, MethodType):
            self.add(value.__func__, value.__self__)
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, ModuleType):
            self.add(value.__name__)
        elif hasattr(value, "__wrapped__"):  # staticmethod, lru_cache, njit
            self.add(value.__wrapped__)
        else:
            self._add_instance(value)

    def _add_definition(self, value: FunctionType | type) -> None:
        self.add(value.__name__)
        if value in self._read or (self._opaque(value.__module__) and "<" not in value.__qualname__):
            return
        self._read.add(value)
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k not in _CLASS_NOTES and _is_authored(k, v)}
            self.add(value.__bases__, sorted(members.items()))
            return
        names = names_in(value.__code__)
        self.names |= names
        self.add(code_digest(value.__code__), value.__defaults__, value.__kwdefaults__)
        for target in references(value).values():
            self._add_reference(target, names)

    def _add_reference(self, target: Any, names: frozenset[str]) -> None:
        self.add(target)
        if isinstance(target, ModuleType) and not self._opaque(target.__name__) and id(target) not in self._open:
            self._open.append(id(target))
            for name in sorted(names & vars(target).keys()):
                self._add_reference(vars(target)[name], names)
            self._open.pop()

    def _add_instance(self, value: Any) -> None:
        kind = type(value)
        self.add(kind)
        if (hasattr(value, "__dict__") and not self._opaque(kind.__module__)) or hasattr(kind, "__dataclass_fields__"):
            held = getattr(value, "__dict__", None) or {k: getattr(value, k) for k in getattr(kind, "__slots__", ())}
            self.add(
                sorted(x for x in held.items() if not isinstance(getattr(kind, x[0], 0), functools.cached_property))
            )
            return
        try:
            parts = value.__reduce_ex__(4)
        except Exception:  # a lock or an open file: its type is all that identifies it
            return
        self.add(parts if isinstance(parts, str) else [*parts[1:3], *(list(items or ()) for items in parts[3:5])])


def _is_authored(name: str, member: Any) -> bool:
    """Whether a class member was written by its author, not generated by dataclass or abc."""
    if name.startswith(("__", "_abc_")):
        return isinstance(member, FunctionType) and name in ("__init__", "__post_init__", "__call__")
    return True
