"""Visit all that a value reaches: its data, the user's code behind it, and what that code refers to.

The globals and members that running code names go first. Only they are *in use*: their imports are made, their caches
are filled, and anything in them that cannot be hashed is an obstacle. The rest of each class is hashed afterwards, and
nothing of it is run.
"""

import functools
import os
from collections.abc import Callable
from types import FunctionType, ModuleType

from distrcpi.usercode import bytecode
from distrcpi.usercode.contents import cached_properties
from distrcpi.usercode.hashing import Hasher, Reached, Unevaluated
from distrcpi.usercode.installed import is_installed
from distrcpi.usercode.members import Member
from distrcpi.usercode.signatures import arguments_of

_UNFOLLOWABLE = {"eval", "exec", "globals", "__import__"}


class Reach:
    def __init__(self, root: object) -> None:
        reached = Reached()
        in_use = _InUseHasher(reached)
        if isinstance(root, FunctionType):
            in_use.adopt(root.__module__)
        self.data = in_use.digest_of(root)
        """The digest of the root without the members of its classes."""
        in_use.hash_members()
        in_use.hash_environment()
        Hasher(reached).hash_members()

        self.members = reached.member_digests
        """A digest for each global and member."""
        self.sources = reached.sources
        """The files of the user's modules. A script or notebook is not among them, since it also starts the run."""
        self.strings = reached.strings
        self.functions = in_use.functions
        """The user's functions that are in use."""
        self.imported = in_use.imported
        """The user's modules that those functions import."""
        self.caches = in_use.caches
        """The `functools.cache` functions whose values depend on arguments."""
        self.obstacles = in_use.obstacles


class _InUseHasher(Hasher):
    def __init__(self, reached: Reached) -> None:
        super().__init__(reached)
        self.functions: list[FunctionType] = []
        self.imported: list[ModuleType] = []
        self.caches: list[functools._lru_cache_wrapper] = []
        self.obstacles: set[str] = set()

    def hash_environment(self) -> None:
        """If any function reads it, each variable counts whose name is in the code or among the data."""
        codes = [function.__code__ for function in self.functions]
        if any(bytecode.names_in(code) & {"environ", "getenv"} for code in codes):
            for name in os.environ.keys() & self._reached.strings.union(*map(bytecode.strings_in, codes)):
                self._waiting.add(Member("environ", name, os.environ[name], is_used=True))
            self.hash_members()

    def _take_due(self) -> list[Member]:
        return self._waiting.take_used()

    def _evaluate(self, cached: Unevaluated) -> object:
        return cached.instance, _outcome(getattr, cached.instance, cached.name)

    def _note_obstacle(self, obstacle: str) -> None:
        self.obstacles.add(obstacle)

    def _note_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        for name in _unfollowable_calls(function):
            self._note_obstacle(f"calls {name} in {function.__qualname__}")
        for statement in bytecode.imports_in(function.__code__):
            if statement.level or self._is_users(statement.name):
                self._follow_import(function, statement)

    def _follow_import(self, function: FunctionType, statement: bytecode.Import) -> None:
        modules = _imported(function, statement)
        self.imported += [module for module in modules if not is_installed(module.__name__)]
        self._waiting.add(Member("import", statement.name, modules, is_used=True))

    def _note_instance(self, instance: object) -> None:
        kind: type = type(instance)
        if self._is_users(kind.__module__):
            for name, cached in cached_properties(kind).items():
                self._reached.evaluated_properties.add(cached)
                self._waiting.add(Member("cached", name, Unevaluated(instance, name)))

    def _cached_function(self, cached: functools._lru_cache_wrapper) -> bytes:
        """Without arguments it has one value, which counts in place of whatever it was made from."""
        function = cached.__wrapped__
        if not self._is_users(getattr(function, "__module__", None)):
            return self._digest(function)
        if arguments_of(function):
            self.caches.append(cached)
            return self._digest(function)
        self._await_unused(function)
        return self._digest(_outcome(cached))


def _unfollowable_calls(function: FunctionType) -> set[str]:
    code = function.__code__
    builtins = _UNFOLLOWABLE.intersection(bytecode.globals_in(code)) - function.__globals__.keys()
    return builtins | (bytecode.names_in(code) & {"import_module"})


def _imported(function: FunctionType, statement: bytecode.Import) -> list[ModuleType]:
    """The module that the statement names, and the one that it returns. They differ in `import package.module`."""
    importer = function.__builtins__["__import__"]  # type: ignore[attr-defined]
    load = functools.partial(importer, statement.name, function.__globals__, None)
    named = _outcome(load, ("__name__",), statement.level)
    returned = _outcome(load, statement.fromlist, statement.level)
    return [module for module in (named, returned) if isinstance(module, ModuleType)]


def _outcome(function: Callable[..., object], *arguments: object) -> object:
    """The result of a call, or the error in its place. If the run meets that error too, it is reported there."""
    try:
        return function(*arguments)
    except Exception as error:
        return type(error)
