"""Visit all that a value reaches: its data, the user's code behind it, and what that code refers to.

The globals and members that running code names go first. Only they are *in use*: their imports are made, their caches
are filled, and anything in them that cannot be hashed is an obstacle. The rest of each class is hashed afterwards, and
nothing of it is run.
"""

import functools
import inspect
import os
from collections.abc import Callable
from types import FunctionType, ModuleType

from distrcpi.usercode import bytecode
from distrcpi.usercode.contents import cached_properties
from distrcpi.usercode.hashing import Findings, Hasher, Unevaluated
from distrcpi.usercode.installed import is_installed
from distrcpi.usercode.members import Member

_UNFOLLOWABLE = {"eval", "exec", "globals", "__import__"}


class Reach:
    def __init__(self, root: object) -> None:
        findings = Findings()
        in_use = _InUseHasher(findings)
        if isinstance(root, FunctionType):
            in_use.adopt(root.__module__)
        self.data = in_use.digest_of(root)
        """The digest of the root without the members of its classes."""
        in_use.hash_members()
        Hasher(findings).hash_members()

        self.members = findings.member_digests
        """A digest for each global and member."""
        self.sources = findings.sources
        """The files of the user's modules. A script or notebook is not among them, since it also starts the run."""
        self.strings = findings.strings
        self.functions = in_use.functions
        """The user's functions that are in use."""
        self.imported = in_use.imported
        """The user's modules that those functions import."""
        self.caches = in_use.caches
        """The `functools.cache` functions whose values depend on arguments."""
        self.obstacles = in_use.obstacles


class _InUseHasher(Hasher):
    def __init__(self, findings: Findings) -> None:
        super().__init__(findings)
        self.functions: list[FunctionType] = []
        self.imported: list[ModuleType] = []
        self.caches: list[functools._lru_cache_wrapper] = []
        self.obstacles: set[str] = set()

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
        for name in _environment_variables(function):
            self._waiting.add(Member("environ", name, os.environ[name], is_used=True))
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
                self._findings.evaluated_properties.add(cached)
                self._waiting.add(Member("cached", name, Unevaluated(instance, name)))

    def _cached_function(self, cached: functools._lru_cache_wrapper) -> bytes:
        """Without arguments it has one value, which counts in place of whatever it was made from."""
        function = cached.__wrapped__
        if not self._is_users(getattr(function, "__module__", None)):
            return self._digest(function)
        if inspect.signature(function).parameters:
            self.caches.append(cached)
            return self._digest(function)
        self._await_unused(function)
        return self._digest(_outcome(cached))


def _unfollowable_calls(function: FunctionType) -> set[str]:
    code = function.__code__
    builtins = _UNFOLLOWABLE.intersection(bytecode.globals_in(code)) - function.__globals__.keys()
    return builtins | (bytecode.names_in(code) & {"import_module"})


def _environment_variables(function: FunctionType) -> set[str]:
    """Those that are set and that it may read."""
    if bytecode.names_in(function.__code__).isdisjoint({"environ", "getenv"}):
        return set()
    return os.environ.keys() & bytecode.strings_in(function.__code__)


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
