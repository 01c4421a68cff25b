"""Hash any value, so that it has the same digest in every process, and note what is met on the way.

Data is hashed where it is found. Globals, and the members of the user's classes and modules, are left waiting.
"""

import functools
import hashlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from distrcpi.usercode import bytecode
from distrcpi.usercode.contents import pickled_contents, special_contents
from distrcpi.usercode.installed import is_installed, is_library, package_of
from distrcpi.usercode.members import SETTING_UP, Member, WaitingMembers, is_authored, is_dunder

_SCALARS = {type(None), bool, int, float, complex, str, bytes}
_MOST_NAMES = 1000  # a longer list of strings is data, not names of files


class _Hashed(NamedTuple):
    value: object
    """Kept, so that its id is not used again."""
    digest: bytes


@dataclass
class Reached:
    """What the hashers of one `Reach` share."""

    member_digests: set[bytes] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    waiting: WaitingMembers = field(default_factory=WaitingMembers)
    adopted_packages: set[str] = field(default_factory=set)
    evaluated_properties: set[functools.cached_property] = field(default_factory=set)
    hashed: dict[int, _Hashed] = field(default_factory=dict)


class Unevaluated(NamedTuple):
    """A cached property of one instance, as the value of a member."""

    instance: object
    name: str


class Hasher:
    """For what is not in use: it runs none of that, and passes over what it cannot hash."""

    def __init__(self, reached: Reached) -> None:
        self._reached = reached
        self._waiting = reached.waiting
        self._depths: dict[int, int] = {}
        """Of the values that are being hashed, by id."""

    def digest_of(self, value: object) -> bytes:
        try:
            return self._digest(value)
        except Exception as error:  # nested too deeply, or an object that raises when it is looked at
            self._depths.clear()
            self._note_obstacle(f"holds an object that cannot be examined ({type(error).__name__})")
            return b""

    def hash_members(self) -> None:
        """Until none is due. Each may bring more members, and more names."""
        while due := self._take_due():
            for member in due:
                value = self._evaluate(member.value) if type(member.value) is Unevaluated else member.value
                self._reached.member_digests.add(_hash(member.owner, member.name, self.digest_of(value)))

    def adopt(self, module: str) -> None:
        """The package of a model, policy or plug-in counts as the user's code even if it is installed."""
        if package_of(module) != "distrcpi" and not is_library(module):
            self._reached.adopted_packages.add(package_of(module))

    def _is_users(self, module: str | None) -> bool:
        return package_of(module) in self._reached.adopted_packages or not is_installed(module)

    # What differs for code that is in use.

    def _take_due(self) -> list[Member]:
        return self._waiting.take_counted()

    def _evaluate(self, cached: Unevaluated) -> object:
        return None

    def _note_obstacle(self, obstacle: str) -> None:
        pass

    def _note_function(self, function: FunctionType) -> None:
        pass

    def _note_instance(self, instance: object) -> None:
        pass

    def _cached_function(self, cached: functools._lru_cache_wrapper) -> bytes:
        return self._digest(cached.__wrapped__)

    # The digest of each kind of value.

    def _digest(self, value: object) -> bytes:
        if type(value) is str:
            self._reached.strings.add(value)
        if type(value) in _SCALARS:
            return _hash(value)
        if id(value) in self._depths:  # a cycle
            return _hash("back", len(self._depths) - self._depths[id(value)])
        hashed = self._reached.hashed
        if id(value) not in hashed:
            self._depths[id(value)] = len(self._depths)
            hashed[id(value)] = _Hashed(value, self._digest_anew(value))
            del self._depths[id(value)]
        return hashed[id(value)].digest

    def _digest_anew(self, value: Any) -> bytes:
        kind = type(value)
        if kind in (list, tuple):
            return self._items(kind.__name__, value)
        if kind in (dict, MappingProxyType):
            return _hash(self._items("keys", value), self._items("values", value.values()))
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
            return self._cached_function(value)
        return self._items(self._digest(kind), self._contents(value))

    def _items(self, label: object, values: Iterable[object]) -> bytes:
        items = list(values)
        if len(items) > _MOST_NAMES and set(map(type, items)) <= _SCALARS:
            return _hash(label, items)
        return _hash(label, [self._digest(item) for item in items])

    def _array(self, array: np.ndarray) -> bytes:
        if array.dtype.hasobject:
            return self._items(array.shape, array.ravel().tolist())
        return _hash(str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).digest())

    def _function(self, function: FunctionType) -> bytes:
        has_own_name = "<" not in function.__qualname__
        if not self._is_users(function.__module__) and has_own_name:
            return self._installed(function.__module__, function.__qualname__)
        held = function.__defaults__, function.__kwdefaults__, bytecode.closure_of(function)
        written_in = function.__globals__.get("__name__")
        if not self._is_users(written_in):  # made by a library, as a decorator's wrapper is
            return self._items(self._installed(written_in, function.__code__.co_qualname), held)
        digest = bytecode.code_digest(function.__code__)
        self._note_source(function.__globals__)
        self._await_globals(function, digest)
        self._note_function(function)
        return self._items(digest, (*held, vars(function)))

    def _await_globals(self, function: FunctionType, owner: bytes) -> None:
        self._waiting.names |= bytecode.names_in(function.__code__)
        for name, value in bytecode.globals_of(function).items():
            if not is_dunder(name):
                self._waiting.add(Member(owner, name, value, is_used=True))

    def _class(self, kind: type) -> bytes:
        is_model = hasattr(kind, "reset") and hasattr(kind, "step")
        if is_model or any(package_of(base.__module__) == "distrcpi" for base in kind.__mro__):
            self.adopt(kind.__module__)
        if not self._is_users(kind.__module__):
            return self._installed(kind.__module__, kind.__qualname__)
        digest = self._items(kind.__qualname__, kind.__bases__)
        for name, value in vars(kind).items():
            if is_authored(name, value):
                is_used = self._is_called_unnamed(kind, name)
                self._waiting.add(Member(digest, name, value, is_used=is_used, counts_unused=True))
        return digest

    def _is_called_unnamed(self, kind: type, name: str) -> bool:
        """Whether Python, or an installed base class, may call a member that the user's code does not name."""
        if name in SETTING_UP:
            return False
        if is_dunder(name):
            return True
        return any(name in vars(base) and not self._is_users(base.__module__) for base in kind.__mro__)

    def _module(self, module: ModuleType) -> bytes:
        if not self._is_users(module.__name__):
            return self._installed(module.__name__, "")
        self._note_source(vars(module))
        for name, value in vars(module).items():
            if name == "__getattr__":
                self._waiting.add(Member(module.__name__, name, value, is_used=True))
            elif not is_dunder(name):
                self._waiting.add(Member(module.__name__, name, value))
        return _hash("module", module.__name__)

    def _installed(self, module: str | None, name: str) -> bytes:
        """The code of distrcpi or a framework counts by name alone. Another package's also by its version and file."""
        package = package_of(module)
        if package == "distrcpi" or is_library(package):
            return _hash(package, name or module)
        self._note_source(getattr(sys.modules.get(module or ""), "__dict__", {}))
        version = getattr(sys.modules.get(package), "__version__", "")
        return _hash(module, name, str(version))

    def _note_source(self, namespace: dict[str, Any]) -> None:
        is_script = namespace.get("__name__") in ("__main__", "__mp_main__")
        if namespace.get("__file__") and not is_script:
            self._reached.sources.add(namespace["__file__"])

    def _contents(self, instance: object) -> Iterable[object]:
        if isinstance(instance, functools.cached_property):
            return self._cached_property_contents(instance)
        contents = special_contents(instance)
        if contents is not None:
            return contents
        self._note_instance(instance)
        contents = pickled_contents(instance)
        if contents is None:
            self._note_obstacle(f"holds an object of type {type(instance).__name__}")
            return []
        return contents

    def _cached_property_contents(self, cached: functools.cached_property) -> list[object]:
        if cached not in self._reached.evaluated_properties:  # its instances are out of sight, as inside a pickle
            return [cached.func]
        self._await_unused(cached.func)
        return []

    def _await_unused(self, function: object) -> None:
        """Hash a function whose result is already known, and so, like `__init__`, does not run again."""
        self._waiting.add(Member("cached", "__init__", function, counts_unused=True))


def _hash(*values: object) -> bytes:
    return hashlib.sha256(repr(values).encode()).digest()
