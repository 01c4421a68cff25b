"""Describe a simulator, so that a later one can be compared with it or rebuilt."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from distrcpi.models.members import Members
from distrcpi.simulators.description import Description
from distrcpi.simulators.loading import SIMULATORS, is_table
from distrcpi.simulators.table import simulated_table
from distrcpi.tabular.names import Names
from distrcpi.usercode.identity import data_digest

_BUILT_IN_NAMES = {path: name for name, path in SIMULATORS.items()}


def describe(simulator: Any) -> Description:
    if isinstance(simulator, Members):
        return describe(simulator.simulator)._replace(vary=simulator.varied.stored, members=simulator.most)
    if isinstance(getattr(simulator, "description", None), Description):  # of an environment
        return simulator.description
    if (table := simulated_table(simulator)) and table.title:
        return Description(table.title, {}, [], built_in=True)
    if is_table(simulator):  # whose arrays are its content, and not parameters
        objective = {"discount": simulator.discount, "average_reward": simulator.average_reward}
        return Description(simulator.title or "TabularMDP", objective, [], built_in=False)
    return _describe_instance(simulator)


def _describe_instance(simulator: object) -> Description:
    """Its parameters are the fields of its dataclass."""
    kind = type(simulator)
    defaults = _defaults_of(kind)
    parameters = {name: getattr(simulator, name) for name in defaults}
    changed = [name for name in defaults if _is_changed_literal(parameters[name], defaults[name])]
    built_in_name = _BUILT_IN_NAMES.get(f"{kind.__module__}:{kind.__name__}")
    return Description(built_in_name or kind.__name__, parameters, changed, built_in=bool(built_in_name))


def _defaults_of(kind: type) -> dict[str, object]:
    if not dataclasses.is_dataclass(kind):
        return {}
    return {field.name: field.default for field in dataclasses.fields(kind) if field.init}


def unstored_parameters(simulator: object) -> dict[str, str]:
    """A digest of each parameter that cannot be rebuilt from JSON, such as an array or a nested dataclass."""
    description = describe(simulator)
    others = {name: value for name, value in description.parameters.items() if name not in description.changed}
    return {name: data_digest(value) for name, value in others.items() if not _is_literal(value, value)}


def numbering(simulator: object) -> str | None:
    """For a table, a digest of the order of its states and actions, which a policy knows only by number."""
    table = simulated_table(simulator)
    if table is None:
        return None
    names = [_as_list(table.states), _as_list(table.actions)]
    return hashlib.sha256(repr(names).encode()).hexdigest()[:24]


def _as_list(names: Names) -> list:
    return names.tolist() if isinstance(names, np.ndarray) else list(names)


def _is_changed_literal(value: object, default: object) -> bool:
    return _is_literal(value, default) and repr(default) != repr(value)


def _is_literal(value: object, default: object = None) -> bool:
    """Whether the value can be stored as JSON and set again. A named tuple takes its type from the default."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value) is type(default) and all(map(_is_literal, value, default, strict=True))  # type: ignore[call-overload]
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | str | np.number | np.bool_)
