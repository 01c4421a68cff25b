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


def literal(text: str) -> Any:
    """A number, list, boolean or None as written; anything else as text."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def assignments(items: list[str]) -> dict[str, Any]:
    """Parse `key=value` items."""
    for item in items:
        if "=" not in item:
            raise InputError(f"Expected key=value, not {item!r}.")
    return {key.strip(): literal(value) for key, _, value in (item.partition("=") for item in items)}


def resolve(kind: str, spec: object, built_in: Mapping[str, str], parameters: Mapping[str, Any] | None = None) -> Any:
    """Build `name[:key=value,...]`, where a name is in `built_in`, or is `file.py:Class` or `module:Class`.

    What is not text is passed to `construct`.
    """
    if not isinstance(spec, str):
        return construct(spec, parameters or {})
    name, listed = re.fullmatch(r"(.*?)(?::(\s*\w+\s*=.*))?", spec, re.DOTALL).groups()  # type: ignore[union-attr]
    given = assignments(re.split(r",(?=\s*\w+\s*=)", listed) if listed else []) | dict(parameters or {})
    path = built_in.get(name.lower().replace("_", "-"), name)
    if path.endswith(".py"):
        raise InputError(f"Name the class in that file too: {path}:ClassName.")
    if ":" not in path:
        raise unknown(kind, name, built_in)
    if path.partition(":")[0] in built_in:
        raise InputError(f"Parameters are written as {path.partition(':')[0]}:key=value, not {spec!r}.")
    return construct(load(path), given)


def construct(factory: Any, parameters: Mapping[str, Any]) -> Any:
    """Call a class with checked parameters. An instance is returned as it is."""
    if not isinstance(factory, type | FunctionType | partial):
        if parameters:
            raise InputError(f"Parameters can be set on a class, not on an instance of {type(factory).__name__}.")
        return factory
    name = getattr(factory, "__name__", "the table")
    accepted = inspect.signature(factory).parameters
    if not any(p.kind == p.VAR_KEYWORD for p in accepted.values()):
        for key in parameters.keys() - accepted.keys():
            raise unknown(f"parameter of {name}", key, accepted)
    values = {key: _like(key, value, getattr(accepted.get(key), "default", None)) for key, value in parameters.items()}
    with blame(name):
        return factory(**values)


def _like(key: str, value: Any, default: Any) -> Any:
    """A value in the type of the parameter's default, where that loses nothing."""
    if type(default) in (int, float) and isinstance(value, str):
        raise InputError(f"{key} must be a number, not {value!r}.")
    if type(default) is float and type(value) is int:
        return float(value)
    if not (isinstance(default, tuple) and isinstance(value, list)):
        return value
    if not hasattr(default, "_fields"):
        return tuple(value)
    if len(value) != len(default):
        raise InputError(f"{key} needs a value for each of {', '.join(default._fields)}, not {value!r}.")
    return type(default)(*(_like(key, item, usual) for item, usual in zip(value, default, strict=True)))


def title_of(part: object) -> str:
    """How an allocator, a learner or the like is shown among stored settings."""
    shown = getattr(part, "estimator", part)
    has_own_repr = dataclasses.is_dataclass(shown) or hasattr(shown, "get_params")
    if has_own_repr and " at 0x" not in repr(shown):
        return " ".join(repr(shown).split())
    return type(shown).__name__


def load(path: str) -> Callable[..., Any]:
    """The object that `file.py:name` or `module:name` refers to."""
    where, _, name = path.rpartition(":")
    module = load_file(Path(where)) if where.endswith(".py") else _import(where)
    if not hasattr(module, name):
        raise unknown(f"name in {where}", name, (key for key, value in vars(module).items() if inspect.isclass(value)))
    return getattr(module, name)


def _import(name: str) -> ModuleType:
    if not name.startswith(("distrcpi.", "sklearn.")) and "" not in sys.path:
        sys.path.append("")
    with blame(f"Importing {name}"):
        return importlib.import_module(name)
