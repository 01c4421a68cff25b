"""Turn a frozen function into a jitted one.

numba is given a new function with the same code, whose variables hold the frozen values in forms that it compiles.
"""

import functools
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType

import numpy as np
from numba.core.dispatcher import Dispatcher

from distrcpi.compiler import scalars
from distrcpi.compiler.fidelity.passes import inlined_faithfully
from distrcpi.compiler.frozen import Frozen, FrozenFunction, FrozenNamespace, FrozenTuple, FrozenValue
from distrcpi.compiler.inlining import inlined

_NUMPY_REPLACEMENTS = {"clip": scalars.clip, "asarray": scalars.asarray}
_CONVERSIONS = {"int": np.int64, "float": np.float64, "bool": np.bool_}  # which work as dtypes too
_INTROSPECTION = ("isinstance", "hasattr", "getattr", "type", "callable")  # would tell of numba's types, not Python's
_translated: dict[str, Dispatcher] = {}


def translate(frozen: FrozenFunction) -> Dispatcher:
    """It is always inlined, so that a loop over lanes around it can vectorise."""
    if frozen.digest not in _translated:
        function = _without_variables(frozen)
        _translated[frozen.digest] = _jitted(function, frozen)  # first, since it may be among its own variables
        _set_variables(function, _thaw_all(frozen.variables))
    return _translated[frozen.digest]


def _without_variables(frozen: FrozenFunction) -> FunctionType:
    code = frozen.code
    scope = {"__name__": __name__}  # numba imports this module when it loads cached code
    defaults = tuple(map(_thaw, frozen.defaults))
    cells = tuple(CellType() for _ in code.co_freevars)
    function = FunctionType(code, scope, code.co_name, defaults or None, cells)
    function.__qualname__ = frozen.name
    function.__kwdefaults__ = _thaw_all(frozen.keyword_defaults) or None
    return function


def _jitted(function: FunctionType, frozen: FrozenFunction) -> Dispatcher:
    if frozen.is_ours:
        return inlined(function)
    function.__globals__.update(_CONVERSIONS)
    function.__globals__.update({name: _unusable(name) for name in _INTROSPECTION})
    return inlined_faithfully(function)


def _set_variables(function: FunctionType, variables: dict[str, object]) -> None:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for name, value in variables.items():
        if name in cells:
            cells[name].cell_contents = value
        else:
            function.__globals__[name] = value


def _thaw(frozen: Frozen) -> object:
    """The value that numba is shown."""
    if isinstance(frozen, FrozenValue):
        return _with_our_numpy(frozen.value)
    if isinstance(frozen, FrozenFunction):
        return translate(frozen)
    if isinstance(frozen, FrozenTuple):
        return tuple.__new__(frozen.kind.value, map(_thaw, frozen.items))
    if isinstance(frozen, FrozenNamespace):
        return _as_module(frozen)
    return _unusable(frozen.class_name)


def _thaw_all(members: dict[str, Frozen]) -> dict[str, object]:
    return {name: _thaw(member) for name, member in members.items()}


def _unusable(class_name: str) -> object:
    """An object that numba refuses, with a message that names this class."""
    return type(class_name, (), {})()


def _with_our_numpy(value: object) -> object:
    if value is np:
        return _our_numpy()
    for name, replacement in _NUMPY_REPLACEMENTS.items():
        if value is getattr(np, name):
            return replacement
    return value


@functools.cache
def _our_numpy() -> ModuleType:
    return _lazy_module("np", lambda name: _with_our_numpy(getattr(np, name)))


def _as_module(namespace: FrozenNamespace) -> ModuleType:
    def read(name: str) -> object:
        if name not in namespace.members:
            raise AttributeError(name)
        return _thaw(namespace.members[name])

    return _lazy_module(f"constants_{id(namespace)}", read)


def _lazy_module(name: str, read: Callable[[str], object]) -> ModuleType:
    """A module whose attributes are read when first used. numba compiles those in as constants."""
    module = ModuleType(name)

    def get(attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return vars(module).setdefault(attribute, read(attribute))

    vars(module)["__getattr__"] = get
    return module
