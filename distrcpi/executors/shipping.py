"""Pickle an object along with the user's code that it reaches, which workers may not be able to import."""

import functools
import io
import sys
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from distrcpi.core.errors import InputError
from distrcpi.usercode.installed import is_installed
from distrcpi.usercode.reach import Reach


def pack(obj: object) -> bytes:
    """`pickle.loads` gives the object back, and makes importable the modules that its functions import."""
    data = io.BytesIO()
    pickler = _Pickler(data)
    try:
        pickler.dump(_WithModules(obj, _imported_by(obj)))
    except Exception as error:
        raise InputError(
            f"The model or policy cannot be sent to workers ({error}). Fix that, or use workers=1."
        ) from error
    finally:
        for module in pickler.registered:
            cloudpickle.unregister_pickle_by_value(module)
    return data.getvalue()


def _imported_by(obj: object) -> dict[str, ModuleType]:
    modules: dict[str, ModuleType] = {}
    for module in filter(_is_shipped, Reach(obj).imported):
        first = modules.setdefault(module.__name__, module)
        if first.__file__ != module.__file__:
            raise ValueError(f"functions import two different modules named {module.__name__}; rename one")
    return modules


def _is_shipped(module: ModuleType) -> bool:
    """An extension module cannot be sent, and cloudpickle always sends what the script itself defines."""
    file = getattr(module, "__file__", None)
    is_python = not file or file.endswith((".py", ".pyc"))
    return is_python and module.__name__ != "__main__" and not is_installed(module.__name__)


class _WithModules:
    """Unpickles as the object alone, after putting the modules in `sys.modules`."""

    def __init__(self, obj: object, modules: dict[str, ModuleType]) -> None:
        self.obj = obj
        self.modules = modules

    def __reduce__(self) -> tuple[object, ...]:
        return _unpack, (self.obj, self.modules)


def _unpack(obj: object, modules: dict[str, ModuleType]) -> object:
    sys.modules.update(modules)
    return obj


class _Pickler(cloudpickle.Pickler):
    """Sends each of the user's modules that it meets by value."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.registered: list[ModuleType] = []

    def reducer_override(self, obj: object) -> object:
        if isinstance(obj, ModuleType):
            self._register(obj.__name__)
        elif isinstance(obj, FunctionType | type):
            self._register(obj.__module__)
        elif isinstance(obj, functools._lru_cache_wrapper) and not is_installed(obj.__module__):
            return _cached, (obj.__wrapped__, obj.cache_parameters())  # pickle would send only its name
        elif isinstance(obj, ForwardRef):
            return str, (obj.__forward_arg__,)
        if isinstance(obj, FunctionType):
            _settle_annotations(obj)
        return super().reducer_override(obj)

    def _register(self, name: str) -> None:
        module = sys.modules.get(name)
        if module and _is_shipped(module) and module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


def _settle_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates them. Where they use names that only a type checker knows, they become text."""
    try:
        get_annotations(function)
    except NameError:
        function.__annotations__ = get_annotations(function, format=Format.STRING)


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> Callable[..., object]:
    return functools.lru_cache(**parameters)(function)
