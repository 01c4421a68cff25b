"""Fingerprints of values together with the user's code behind them.

They key the compile cache and identify runs, so that results of old and new code never mix.
Comments, line numbers and file names do not count.
"""

import dis
import functools
import hashlib
import site
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_FRAMEWORKS = {"numpy", "scipy", "sklearn", "numba", "gymnasium", "pandas", "torch"}
_CLASS_NOTES = {"__module__", "__doc__", "__dict__", "__weakref__", "__firstlineno__", "__annotations__"}


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


def is_installed(module: str | None) -> bool:
    """Whether a module is part of Python, of distrcpi or of an installed package."""
    if module == "__main__":
        return False
    path = getattr(sys.modules.get(module or ""), "__file__", None)
    if path is None:
        return package_of(module) in sys.stdlib_module_names
    return package_of(module) == "distrcpi" or path.startswith(_INSTALLED)


def is_framework(module: str | None) -> bool:
    """Whether a module is part of Python or of a library that no model lives in."""
    package = package_of(module)
    return package in _FRAMEWORKS or (package in sys.stdlib_module_names and is_installed(module))


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Every global and attribute name that the code, or code nested in it, uses."""
    return frozenset(code.co_names).union(*(names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


@functools.cache
def _globals_in(code: CodeType) -> tuple[str, ...]:
    own = {op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"}
    return tuple(sorted(own.union(*(_globals_in(c) for c in code.co_consts if isinstance(c, CodeType)))))


def references(function: FunctionType) -> dict[str, Any]:
    """The global and enclosing variables that a function reads, by name."""
    found = {
        name: function.__globals__[name] for name in _globals_in(function.__code__) if name in function.__globals__
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


@functools.cache
def _code_digest(code: CodeType) -> bytes:
    operations = [
        (op.opname, _code_digest(op.argval) if isinstance(op.argval, CodeType) else fingerprint(op.argval))
        if op.opname == "LOAD_CONST"
        else (op.opname, op.argval if op.opname != "KW_NAMES" else code.co_consts[op.arg or 0])
        for op in dis.get_instructions(code)
    ]
    parameters = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    return hashlib.sha256(repr((operations, parameters)).encode()).digest()


class Fingerprint:
    """A hash of everything added. Code in `opaque` modules counts by name alone."""

    def __init__(self, opaque: Callable[[str | None], bool] = is_installed) -> None:
        self.modules: set[str] = set()
        """The modules whose code was read."""
        self.names: set[str] = set()
        """The attribute names that this code uses."""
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
        self.modules.add(value.__module__)
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k not in _CLASS_NOTES and _is_authored(k, v)}
            self.add(value.__bases__, sorted(members.items()))
            return
        names = names_in(value.__code__)
        self.names |= names
        self.add(_code_digest(value.__code__), value.__defaults__, value.__kwdefaults__)
        for target in references(value).values():
            self._add_reference(target, names)

    def _add_reference(self, target: Any, names: frozenset[str]) -> None:
        self.add(target)
        if isinstance(target, ModuleType) and not self._opaque(target.__name__) and id(target) not in self._open:
            self.modules.add(target.__name__)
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


def fingerprint(value: Any) -> str:
    """Identify a value and the user's code that it reaches, in its own package too if that is installed."""
    home = package_of(getattr(value, "__module__", None))
    if home == "distrcpi" or is_framework(home):
        return Fingerprint().add(value).hex()
    return Fingerprint(lambda module: package_of(module) != home and is_installed(module)).add(value).hex()
