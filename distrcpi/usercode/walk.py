"""Visit all that a value reaches: its data, the user's code behind it, and what that code refers to.

Data is hashed where it is found. Globals, and the members of the user's classes and modules, wait in a list, and those
that running code names go first. Only they are *in use*: their imports are made, their caches are filled, and anything
in them that cannot be hashed is an obstacle. The rest of each class is hashed afterwards, and nothing of it is run.
"""

import copyreg
import functools
import hashlib
import inspect
import os
import random
import sys
import threading
import weakref
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import PurePath
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from distrcpi.usercode import bytecode
from distrcpi.usercode.installed import is_framework, is_installed, package_of

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_WITHOUT_DATA = (type(threading.Lock()), type(threading.RLock()), weakref.WeakKeyDictionary, weakref.WeakSet)
_CALLED_BY_US = {
    *("n_actions", "reset", "step", "allowed", "features", "sample_state", "baseline", "action_features"),
    *("action_masks", "snapshot", "restore", "fit", "predict", "transform"),
}
"""Members that are in use although the user's code never names them. So are overrides of an installed class's."""
_SETTING_UP = ("__init__", "__post_init__")
_ANY_NAME = {"getattr", "vars", "__dict__", "attrgetter", "methodcaller", "getmembers"}
_UNFOLLOWABLE = {"eval", "exec", "globals", "__import__"}
_MOST_NAMES = 1000  # a longer list of strings is data, not names of files


class _Member(NamedTuple):
    owner: object
    """The same in every process."""
    name: str
    get: Callable[[], object]
    is_used: bool = False
    """Whether it is known to be in use, whatever the code names."""
    counts_unused: bool = False


class Walk:
    def __init__(self, root: object) -> None:
        self.members: set[bytes] = set()
        """A digest for each global and member."""
        self.sources: set[str] = set()
        """The files of the user's modules. A script or notebook is not among them, since it also starts the run."""
        self.functions: list[FunctionType] = []
        """The user's functions that are in use."""
        self.strings: set[str] = set()
        self.imported: list[ModuleType] = []
        """The user's modules that those functions import."""
        self.caches: list[Any] = []
        """The `functools.cache` functions whose values depend on arguments."""
        self.obstacles: set[str] = set()
        self._names = set(_CALLED_BY_US)
        self._adopted: set[str] = set()
        self._evaluated: set[functools.cached_property] = set()
        self._waiting: list[_Member] = []
        self._digests: dict[int, tuple[object, bytes]] = {}
        self._depths: dict[int, int] = {}
        self._in_use = True
        if isinstance(root, FunctionType):
            self._adopt(root.__module__)
        self.data = self._guarded(root)
        """The digest of the root without the members of its classes."""
        self._visit_members()
        self._in_use = False
        self._visit_members()

    def _visit_members(self) -> None:
        while due := [member for member in self._waiting if self._is_due(member)]:
            self._waiting = [member for member in self._waiting if not self._is_due(member)]
            for member in due:
                self.members.add(_hash(member.owner, member.name, self._guarded(member.get())))

    def _is_due(self, member: _Member) -> bool:
        if member.is_used or (member.counts_unused and not self._in_use):
            return True
        is_named = member.name in self._names or not self._names.isdisjoint(_ANY_NAME)
        return is_named and member.name not in _SETTING_UP

    def _guarded(self, value: object) -> bytes:
        try:
            return self._digest(value)
        except Exception as error:  # nested too deeply, or an object that raises when it is looked at
            self._depths.clear()
            self._block(f"holds an object that cannot be examined ({type(error).__name__})")
            return b""

    def _block(self, obstacle: str) -> None:
        if self._in_use:
            self.obstacles.add(obstacle)

    def _adopt(self, module: str) -> None:
        """The package of a model, policy or plug-in counts as the user's code even if it is installed."""
        if package_of(module) != "distrcpi" and not is_framework(module):
            self._adopted.add(package_of(module))

    def _is_users(self, module: str | None) -> bool:
        return package_of(module) in self._adopted or not is_installed(module)

    def _digest(self, value: Any) -> bytes:
        if type(value) is str:
            self.strings.add(value)
        if type(value) in _SCALARS:
            return _hash(value)
        if id(value) in self._depths:  # a cycle
            return _hash("back", len(self._depths) - self._depths[id(value)])
        if id(value) not in self._digests:
            self._depths[id(value)] = len(self._depths)
            self._digests[id(value)] = value, self._digest_anew(value)  # kept, so that its id is not used again
            del self._depths[id(value)]
        return self._digests[id(value)][1]

    def _all(self, kind: object, values: Iterable[object]) -> bytes:
        items = list(values)
        if len(items) > _MOST_NAMES and set(map(type, items)) <= _SCALARS:
            return _hash(kind, items)
        return _hash(kind, [self._digest(item) for item in items])

    def _digest_anew(self, value: Any) -> bytes:
        kind = type(value)
        if kind in (list, tuple):
            return self._all(kind.__name__, value)
        if kind in (dict, MappingProxyType):
            return _hash(self._all("keys", value), self._all("values", value.values()))
        if isinstance(value, set | frozenset):
            return _hash(self._digest(kind), sorted(map(self._digest, value)))
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            return self._array(np.asarray(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, functools._lru_cache_wrapper):
            return self._cache(value)
        return self._all(self._digest(kind), self._contents(value))

    def _array(self, array: np.ndarray) -> bytes:
        if array.dtype.hasobject:
            return self._all(array.shape, array.ravel().tolist())
        return _hash(str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).digest())

    def _function(self, function: FunctionType) -> bytes:
        code, module = function.__code__, function.__globals__.get("__name__")
        if not self._is_users(function.__module__) and "<" not in function.__qualname__:
            return self._installed(function.__module__, function.__qualname__)
        held = function.__defaults__, function.__kwdefaults__, bytecode.closure_of(function)
        if not self._is_users(module):  # made by a library, as a decorator's wrapper is
            return self._all(self._installed(module, code.co_qualname), held)
        digest = bytecode.code_digest(code)
        self._note_source(function.__globals__)
        self._names |= bytecode.names_in(code)
        for name, value in bytecode.globals_of(function).items():
            if not _is_dunder(name):
                self._waiting.append(_Member(digest, name, _constant(value), is_used=True))
        if self._in_use:
            self._note_use(function)
        return self._all(digest, (*held, vars(function)))

    def _note_use(self, function: FunctionType) -> None:
        code = function.__code__
        self.functions.append(function)
        names = bytecode.names_in(code)
        unfollowable = _UNFOLLOWABLE.intersection(bytecode.globals_in(code)) - function.__globals__.keys()
        for name in unfollowable | (names & {"import_module"}):
            self._block(f"calls {name} in {function.__qualname__}")
        if names & {"environ", "getenv"}:
            for name in os.environ.keys() & bytecode.strings_in(code):
                self._waiting.append(_Member("environ", name, _constant(os.environ[name]), is_used=True))
        for statement in bytecode.imports_in(code):
            if statement.level or self._is_users(statement.name):
                modules = _imported(function, statement)
                self.imported += [module for module in modules if not is_installed(module.__name__)]
                self._waiting.append(_Member("import", statement.name, _constant(modules), is_used=True))

    def _class(self, kind: type) -> bytes:
        is_model = hasattr(kind, "reset") and hasattr(kind, "step")
        if is_model or any(package_of(base.__module__) == "distrcpi" for base in kind.__mro__):
            self._adopt(kind.__module__)
        if not self._is_users(kind.__module__):
            return self._installed(kind.__module__, kind.__qualname__)
        digest = self._all(kind.__qualname__, kind.__bases__)
        for name, member in vars(kind).items():
            if _is_authored(name, member):
                is_used = name not in _SETTING_UP and (_is_dunder(name) or self._overrides(kind, name))
                self._waiting.append(_Member(digest, name, _constant(member), is_used, counts_unused=True))
        return digest

    def _overrides(self, kind: type, name: str) -> bool:
        return any(name in vars(base) and not self._is_users(base.__module__) for base in kind.__mro__)

    def _module(self, module: ModuleType) -> bytes:
        if not self._is_users(module.__name__):
            return self._installed(module.__name__, "")
        self._note_source(vars(module))
        for name, value in vars(module).items():
            if name == "__getattr__" or not _is_dunder(name):
                self._waiting.append(_Member(module.__name__, name, _constant(value), is_used=_is_dunder(name)))
        return _hash("module", module.__name__)

    def _installed(self, module: str | None, name: str) -> bytes:
        """A framework's code counts by name alone. Another package's also counts by its version and its file."""
        package = package_of(module)
        if package == "distrcpi" or is_framework(package):
            return _hash(package, name or module)
        self._note_source(getattr(sys.modules.get(module or ""), "__dict__", {}))
        return _hash(module, name, str(getattr(sys.modules.get(package), "__version__", "")))

    def _note_source(self, namespace: dict[str, Any]) -> None:
        if namespace.get("__file__") and namespace.get("__name__") not in ("__main__", "__mp_main__"):
            self.sources.add(namespace["__file__"])

    def _cache(self, cached: Any) -> bytes:
        """Without arguments it has one value, which counts in place of whatever it was made from."""
        function = cached.__wrapped__
        if self._in_use and self._is_users(getattr(function, "__module__", None)):
            if not inspect.signature(function).parameters:
                self._await_unused(function)
                return self._digest(_outcome(cached))
            self.caches.append(cached)
        return self._digest(function)

    def _await_unused(self, function: object) -> None:
        """Hash a function whose result is already known, and so, like `__init__`, does not run again."""
        self._waiting.append(_Member("cached", "__init__", _constant(function), counts_unused=True))

    def _contents(self, value: Any) -> Iterable[object]:
        """What an instance holds, apart from caches that fill as it is used."""
        kind = type(value)
        if isinstance(value, _WITHOUT_DATA) or value is np.random.mtrand._rand or value is random.random.__self__:  # type: ignore[attr-defined]
            return []
        if isinstance(value, PurePath):
            return [str(value)]
        if isinstance(value, Enum):
            return value.name, value.value
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.cached_property):
            if value not in self._evaluated:  # its instances are out of sight, as inside a pickle
                return [value.func]
            self._await_unused(value.func)
            return []
        if package_of(kind.__module__) == "pandas" and hasattr(value, "axes"):  # how it is laid out changes with use
            columns = [column for _, column in value.items()] if value.ndim == 2 else [value]
            return [[axis.to_numpy() for axis in value.axes], [(x.name, x.to_numpy()) for x in columns]]
        if package_of(kind.__module__) == "scipy" and hasattr(value, "tocoo"):
            entries = value.tocoo()
            return entries.shape, entries.coords, entries.data
        if is_installed(kind.__module__) and hasattr(value, "__wrapped__"):  # staticmethod, njit, vectorize
            return [value.__wrapped__]
        self._await_cached_properties(value)
        return self._pickled(value)

    def _await_cached_properties(self, value: object) -> None:
        kind: type = type(value)
        if self._in_use and self._is_users(kind.__module__):
            for name, member in _cached_properties(kind).items():
                self._evaluated.add(member)
                get = functools.partial(self._cached_value, value, name)
                self._waiting.append(_Member("cached", name, get))

    def _cached_value(self, owner: object, name: str) -> object:
        return (owner, _outcome(lambda: getattr(owner, name))) if self._in_use else None

    def _pickled(self, value: Any) -> Iterable[object]:
        """The parts that pickle would store."""
        kind: type = type(value)
        try:
            parts = copyreg.dispatch_table[kind](value) if kind in copyreg.dispatch_table else value.__reduce_ex__(4)
        except Exception:
            self._block(f"holds an object of type {kind.__name__}")
            return []
        if isinstance(parts, str):  # a global, such as a function of an extension module
            return parts, sys.modules.get(getattr(value, "__module__", None) or "")
        make, arguments, state, items, entries = (*parts, None, None, None)[:5]
        if isinstance(state, dict):
            cached = _cached_properties(kind)
            state = {name: state[name] for name in sorted(state, key=str) if name not in cached} or None
        return make, arguments, state, list(items or ()), list(entries or ())


def _hash(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()


def _constant(value: object) -> Callable[[], object]:
    return lambda: value


def _outcome(compute: Callable[[], object]) -> object:
    """A value, or the error in its place. If the run meets that error too, it is reported there."""
    try:
        return compute()
    except Exception as error:
        return type(error)


def _imported(function: FunctionType, statement: bytecode.Import) -> list[ModuleType]:
    """The module that the statement names, and the one that it returns. They differ in `import package.module`."""
    importer = function.__builtins__["__import__"]  # type: ignore[attr-defined]
    load = functools.partial(importer, statement.name, function.__globals__, None)
    found = [_outcome(functools.partial(load, names, statement.level)) for names in (("__name__",), statement.fromlist)]
    return [module for module in found if isinstance(module, ModuleType)]


@functools.lru_cache(maxsize=256)
def _cached_properties(kind: type) -> dict[str, functools.cached_property]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return {name: member for name, member in members.items() if isinstance(member, functools.cached_property)}


def _is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def _is_authored(name: str, member: object) -> bool:
    """Whether a class member is code or data, and not the bookkeeping of Python, abc or enum."""
    if _is_dunder(name):
        return isinstance(member, FunctionType | staticmethod | classmethod)
    return not name.startswith("_abc_") and name != "_value2member_map_"
