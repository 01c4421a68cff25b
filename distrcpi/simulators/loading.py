"""Whatever may be passed as a simulator, as a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from distrcpi.errors import InputError
from distrcpi.identity import fingerprint
from distrcpi.model import Model
from distrcpi.naming import construct, resolve

SIMULATORS = {
    "mountain-car": "distrcpi.simulators.mountain_car:MountainCar",
    "inverted-pendulum": "distrcpi.simulators.inverted_pendulum:InvertedPendulum",
    "lost-sales": "distrcpi.simulators.lost_sales:LostSales",
}


def load_simulator(spec: Any, parameters: Mapping[str, Any] | None = None) -> Any:
    """A simulator from a name, `file.py:Class`, `module:Class`, a class or an instance."""
    if isinstance(spec, str):
        return resolve("simulator", spec, SIMULATORS, parameters)
    return construct(spec, parameters or {})


def as_model(spec: Any, discount: float | None = None) -> Model:
    simulator = load_simulator(spec)
    if not all(callable(getattr(simulator, method, None)) for method in ("reset", "step")):
        raise InputError(f"{spec!r} is not a simulator: it needs the methods reset and step.")
    return Model(simulator, discount)


def describe(simulator: Any) -> dict[str, Any]:
    """A simulator's name, its parameters, those that `--set` could have changed, and whether it is built in."""
    kind = type(simulator)
    names = [name for name, path in SIMULATORS.items() if path == f"{kind.__module__}:{kind.__name__}"]
    fields = dataclasses.fields(simulator) if dataclasses.is_dataclass(simulator) else ()
    parameters = {field.name: getattr(simulator, field.name) for field in fields if field.init}
    changed = [f.name for f in fields if f.init and fingerprint(f.default) != fingerprint(parameters[f.name])]
    changed = [name for name in changed if _is_literal(parameters[name])]
    return {
        "name": names[0] if names else kind.__name__,
        "parameters": parameters,
        "changed": changed,
        "built_in": bool(names),
    }


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | str)
