"""What a run or a sweep records about its simulator."""

import dataclasses
import hashlib
from typing import Any

import numpy as np

from distrcpi.simulators.loading import SIMULATORS
from distrcpi.simulators.table import TableSimulator
from distrcpi.usercode.identity import data_digest


def describe(simulator: Any) -> dict[str, Any]:
    """A simulator's name, its parameters, those that `--set` could have changed, and whether it is built in."""
    if type(simulator).__module__.startswith("distrcpi.") and hasattr(simulator, "origin"):
        return simulator.origin
    if isinstance(simulator, TableSimulator) and simulator.mdp.title:
        return {"name": simulator.mdp.title, "parameters": {}, "changed": [], "built_in": True}
    if hasattr(type(simulator), "from_transitions"):  # a table, whose arrays are its content and not parameters
        objective = {"discount": simulator.discount, "average_reward": simulator.average_reward}
        return {"name": simulator.title or "TabularMDP", "parameters": objective, "changed": [], "built_in": False}
    kind = type(simulator)
    names = [name for name, path in SIMULATORS.items() if path == f"{kind.__module__}:{kind.__name__}"]
    fields = dataclasses.fields(simulator) if dataclasses.is_dataclass(simulator) else ()
    parameters = {field.name: getattr(simulator, field.name) for field in fields if field.init}
    literals = [field for field in fields if field.init and _is_literal(parameters[field.name], field.default)]
    changed = [field.name for field in literals if repr(field.default) != repr(parameters[field.name])]
    return {
        "name": names[0] if names else kind.__name__,
        "parameters": parameters,
        "changed": changed,
        "built_in": bool(names),
    }


def unstored_parameters(simulator: Any) -> dict[str, str]:
    """A digest of each parameter that cannot be rebuilt from JSON, such as an array or a nested dataclass."""
    about = describe(simulator)
    others = {name: value for name, value in about["parameters"].items() if name not in about["changed"]}
    return {name: data_digest(value) for name, value in others.items() if not _is_literal(value, value)}


def numbering(simulator: Any) -> str | None:
    """For a table, a digest of the order of its states and actions, which a policy knows only by number."""
    if not isinstance(simulator, TableSimulator):
        return None
    names = [getattr(x, "tolist", lambda x=x: x)() for x in (simulator.mdp.states, simulator.mdp.actions)]
    return hashlib.sha256(repr([list(x) for x in names]).encode()).hexdigest()[:24]


def _is_literal(value: object, default: object = None) -> bool:
    """Whether the value can be stored as JSON and set again. A named tuple takes its type from the default."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value) is type(default) and all(map(_is_literal, value, default))  # type: ignore[call-overload]
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | str | np.number | np.bool_)
