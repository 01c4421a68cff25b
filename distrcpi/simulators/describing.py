"""Describe a simulator, so that a later one can be compared with it or rebuilt."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from distrcpi.simulators.description import Description
from distrcpi.simulators.loading import SIMULATORS, is_table
from distrcpi.simulators.table import TableSimulator
from distrcpi.usercode.identity import data_digest


def describe(simulator: Any) -> Description:
    if isinstance(getattr(simulator, "description", None), Description):  # of an environment
        return simulator.description
    if isinstance(simulator, TableSimulator) and simulator.mdp.title:
        return Description(simulator.mdp.title, {}, [], built_in=True)
    if is_table(simulator):  # whose arrays are its content, and not parameters
        objective = {"discount": simulator.discount, "average_reward": simulator.average_reward}
        return Description(simulator.title or "TabularMDP", objective, [], built_in=False)
    kind = type(simulator)
    fields = [f for f in dataclasses.fields(kind) if f.init] if dataclasses.is_dataclass(kind) else []
    parameters = {field.name: getattr(simulator, field.name) for field in fields}
    literals = [field for field in fields if _is_literal(parameters[field.name], field.default)]
    changed = [field.name for field in literals if repr(field.default) != repr(parameters[field.name])]
    built_in_name = {path: name for name, path in SIMULATORS.items()}.get(f"{kind.__module__}:{kind.__name__}")
    return Description(built_in_name or kind.__name__, parameters, changed, built_in=bool(built_in_name))


def unstored_parameters(simulator: object) -> dict[str, str]:
    """A digest of each parameter that cannot be rebuilt from JSON, such as an array or a nested dataclass."""
    description = describe(simulator)
    others = {name: value for name, value in description.parameters.items() if name not in description.changed}
    return {name: data_digest(value) for name, value in others.items() if not _is_literal(value, value)}


def numbering(simulator: object) -> str | None:
    """For a table, a digest of the order of its states and actions, which a policy knows only by number."""
    if not isinstance(simulator, TableSimulator):
        return None
    both = simulator.mdp.states, simulator.mdp.actions
    names = [names.tolist() if isinstance(names, np.ndarray) else list(names) for names in both]
    return hashlib.sha256(repr(names).encode()).hexdigest()[:24]


def _is_literal(value: object, default: object = None) -> bool:
    """Whether the value can be stored as JSON and set again. A named tuple takes its type from the default."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value) is type(default) and all(map(_is_literal, value, default))  # type: ignore[call-overload]
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | str | np.number | np.bool_)
