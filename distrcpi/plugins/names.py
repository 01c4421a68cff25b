"""Turn names such as `ucb-e:hardness=400` and `model.py:Queue` into objects."""

import ast
import dataclasses
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from distrcpi.core.arguments import unknown
from distrcpi.core.errors import InputError, blame
from distrcpi.plugins.files import load_file
from distrcpi.usercode.signatures import arguments_of

_START_OF_PARAMETERS = r":(?=\s*\w+\s*=)"
_NEXT_PARAMETER = r",(?=\s*\w+\s*=)"


def literal(text: str) -> object:
    """A number, list, boolean or None as written; anything else as text."""
    text = text.strip()
    is_keyword = text.lower() in ("true", "false", "none")
    try:
        return ast.literal_eval(text.title() if is_keyword else text)
    except ValueError, SyntaxError:
        return text


def assignments(items: list[str], read: Callable[[str], object] = literal) -> dict[str, Any]:
    """Parse `key=value` items."""
    for item in items:
        if "=" not in item:
            raise InputError(f"Expected key=value, not {item!r}.")
    pairs = [item.split("=", maxsplit=1) for item in items]
    return {key.strip(): read(value) for key, value in pairs}


def resolve(kind: str, spec: object, built_in: Mapping[str, str], parameters: Mapping[str, Any] | None = None) -> Any:
    """Build `name[:key=value,...]`, where a name is in `built_in`, or is `file.py:Class` or `module:Class`.

    What is not text is passed to `construct`.
    """
    if not isinstance(spec, str):
        return construct(spec, parameters or {})
    name, given = _split(spec)
    given.update(parameters or {})
    path = built_in.get(name.lower().replace("_", "-"), name)
    if path.endswith(".py"):
        raise InputError(f"Name the class in that file too: {path}:ClassName.")
    if ":" not in path:
        raise unknown(kind, name, built_in)
    before_colon = path.partition(":")[0]
    if before_colon in built_in:
        raise InputError(f"Parameters are written as {before_colon}:key=value, not {spec!r}.")
    return construct(load(path), given)


def _split(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the parameters. Only a colon or comma before `key=` separates, so both may hold others."""
    colon = re.search(_START_OF_PARAMETERS, spec)
    if colon is None:
        return spec, {}
    items = re.split(_NEXT_PARAMETER, spec[colon.end() :])
    return spec[: colon.start()], assignments(items)


def construct(factory: object, parameters: Mapping[str, Any]) -> Any:
    """Call a class with checked parameters. An instance is returned as it is."""
    if not isinstance(factory, type | FunctionType | partial):
        if parameters:
            raise InputError(f"Parameters can be set on a class, not on an instance of {type(factory).__name__}.")
        return factory
    name = getattr(factory, "__name__", "the table")
    values = _checked(name, arguments_of(factory), parameters)
    with blame(name):
        return factory(**values)


def _checked(name: str, accepted: Mapping[str, inspect.Parameter], given: Mapping[str, object]) -> dict[str, object]:
    accepts_any = any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values())
    unexpected = given.keys() - accepted.keys()
    if unexpected and not accepts_any:
        raise unknown(f"parameter of {name}", unexpected.pop(), accepted)
    defaults = {key: parameter.default for key, parameter in accepted.items()}
    return {key: _like_default(key, value, defaults.get(key)) for key, value in given.items()}


def _like_default(key: str, value: object, default: object) -> object:
    """A value in the type of the parameter's default, where that loses nothing."""
    if type(default) in (int, float) and isinstance(value, str):
        raise InputError(f"{key} must be a number, not {value!r}.")
    if type(default) is float and type(value) is int:
        return float(value)
    if isinstance(default, tuple) and isinstance(value, list):
        return _like_tuple(key, value, default)
    return value


def _like_tuple(key: str, value: list[object], default: tuple) -> tuple:
    if not hasattr(default, "_fields"):
        return tuple(value)
    if len(value) != len(default):
        raise InputError(f"{key} needs a value for each of {', '.join(default._fields)}, not {value!r}.")
    items: list[Any] = [_like_default(key, item, usual) for item, usual in zip(value, default, strict=True)]
    return type(default)(*items)


def title_of(plugin: object) -> str:
    """How an allocator, a learner or the like is shown among stored settings."""
    shown = getattr(plugin, "estimator", plugin)
    has_own_repr = dataclasses.is_dataclass(shown) or hasattr(shown, "get_params")
    if has_own_repr and " at 0x" not in repr(shown):
        return " ".join(repr(shown).split())
    return type(shown).__name__


def load(path: str) -> Callable[..., Any]:
    """The object that `file.py:name` or `module:name` refers to."""
    where, _, name = path.rpartition(":")
    module = load_file(Path(where)) if where.endswith(".py") else _import(where)
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if inspect.isclass(value)]
        raise unknown(f"name in {where}", name, classes)
    return getattr(module, name)


def _import(name: str) -> ModuleType:
    if not name.startswith(("distrcpi.", "sklearn.")) and "" not in sys.path:
        sys.path.append("")
    with blame(f"Importing {name}"):
        return importlib.import_module(name)
