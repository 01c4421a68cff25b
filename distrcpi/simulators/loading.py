"""Whatever may be passed as a simulator, as a model."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeGuard

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import Simulator, defines
from distrcpi.models.model import Model
from distrcpi.plugins.names import construct, load, resolve
from distrcpi.simulators.table import model_of_table, simulated_table

if TYPE_CHECKING:
    import gymnasium

    from distrcpi.tabular.mdp import TabularMDP

type ModelLike = Simulator | TabularMDP | gymnasium.Env | Callable[..., object] | str | os.PathLike[str]
"""A simulator, a table or an environment; a class or function that makes one; or a name or file that stands for one."""

SIMULATORS = {
    "mountain-car": "distrcpi.simulators.mountain_car:MountainCar",
    "inverted-pendulum": "distrcpi.simulators.inverted_pendulum:InvertedPendulum",
    "lost-sales": "distrcpi.simulators.lost_sales:LostSales",
    "tetris": "distrcpi.simulators.tetris:Tetris",
    "race-car": "distrcpi.tabular.examples:race_car",
    "corridor": "distrcpi.tabular.examples:corridor",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")
_GYM_PREFIX = "gym:"


def load_simulator(spec: ModelLike, parameters: Mapping[str, Any] | None = None) -> Any:
    """A simulator, table or Gymnasium environment from a name, a file, `module:Class`, a class or an instance."""
    parameters = parameters or {}
    if is_table_file(spec):
        return _read_table(spec, parameters)
    if isinstance(spec, str) and spec.lower().startswith(_GYM_PREFIX):
        return _gym().make(_gym_id(spec), parameters)
    return resolve("simulator", spec, SIMULATORS, parameters)


def is_table_file(spec: object) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(spec, str | os.PathLike) and str(spec).lower().endswith(TABLE_SUFFIXES)


def _read_table(path: str | os.PathLike[str], parameters: Mapping[str, Any]) -> TabularMDP:
    from distrcpi.tabular.mdp import TabularMDP  # which imports scipy.sparse

    return construct(partial(TabularMDP.from_file, path), parameters)


def resolve_class(spec: Any) -> Any:
    """The class that `file.py:Class` names, so that its file runs once for many parameter values; else `spec`."""
    if isinstance(spec, str) and re.search(r"\.py:\w+$", spec):
        return load(spec)
    return spec


def _gym_id(name: str) -> str:
    return name[len(_GYM_PREFIX) :]


def _gym() -> ModuleType:
    try:
        return importlib.import_module("distrcpi.simulators.gym")
    except ModuleNotFoundError as error:
        raise InputError("Gymnasium is not installed. Install it with: pip install gymnasium") from error


def is_built_in(name: str) -> bool:
    """Whether a name in a stored run may be built, which must run nobody's code but ours and Gymnasium's."""
    if name.startswith(_GYM_PREFIX):
        return _gym().is_built_in(_gym_id(name))
    return name in SIMULATORS


def _is_env(source: object) -> bool:
    return hasattr(source, "unwrapped") and hasattr(source, "action_space")


def is_table(source: object) -> bool:
    return hasattr(type(source), "from_transitions")  # not isinstance, which would import scipy.sparse


def table_of(source: Any) -> TabularMDP | None:
    """The `TabularMDP` that a loaded source is or has, or None."""
    if _is_env(source):
        return _gym().table_of(source)
    return source if is_table(source) else simulated_table(source)


def as_model(spec: ModelLike, discount: float | None = None) -> Model:
    """`discount` replaces the model's own."""
    source = load_simulator(spec)
    if _is_env(source):
        model = _gym().model_of(source)
    elif is_table(source):
        model = model_of_table(source)
    elif defines(source, "reset") and defines(source, "step"):
        model = Model.of(source)
    else:
        raise InputError(f"{spec!r} is not a simulator: it needs the methods reset and step.")
    if discount is None:
        return model
    return replace(model, objective=model.objective.with_discount(discount))
