"""What a run or a sweep records about its simulator."""

import dataclasses
import hashlib
from typing import Any

from distrcpi.identity import fingerprint
from distrcpi.simulators.loading import SIMULATORS
from distrcpi.simulators.table import TableSimulator


def describe(simulator: Any) -> dict[str, Any]:
    """A simulator's name, its parameters, those that `--set` could have changed, and whether it is built in."""
    if type(simulator).__module__.startswith("distrcpi.") and hasattr(simulator, "origin"):
        return simulator.origin
    if isinstance(simulator, TableSimulator) and simulator.mdp.title:
        return {"name": simulator.mdp.title, "parameters": {}, "changed": [], "built_in": True}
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


def numbering(simulator: Any) -> str | None:
    """For a table, a digest of the order of its states and actions, which a policy knows only by number."""
    if not isinstance(simulator, TableSimulator):
        return None
    names = [getattr(x, "tolist", lambda x=x: x)() for x in (simulator.mdp.states, simulator.mdp.actions)]
    return hashlib.sha256(repr([list(x) for x in names]).encode()).hexdigest()[:24]


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return value is None or isinstance(value, int | float | str)
