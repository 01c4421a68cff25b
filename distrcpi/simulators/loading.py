"""Whatever may be passed as a simulator, as a model."""

import importlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import Simulator, defines
from distrcpi.models.model import Model
from distrcpi.plugins.names import construct, load, resolve
from distrcpi.simulators.table import TableSimulator, model_of_table

if TYPE_CHECKING:
    import gymnasium

    from distrcpi.tabular.mdp import TabularMDP

ModelLike: TypeAlias = "Simulator | TabularMDP | gymnasium.Env | Callable[..., object] | str | os.PathLike[str]"
"""A simulator, a table or an environment; a class or function that makes one; or a name or file that stands for one."""

SIMULATORS = {
    "mountain-car": "distrcpi.simulators.mountain_car:MountainCar",
    "inverted-pendulum": "distrcpi.simulators.inverted_pendulum:InvertedPendulum",
    "lost-sales": "distrcpi.simulators.lost_sales:LostSales",
    "race-car": "distrcpi.tabular.examples:race_car",
    "corridor": "distrcpi.tabular.examples:corridor",
}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods")


def load_simulator(spec: ModelLike, parameters: Mapping[str, Any] | None = None) -> Any:
    """A simulator, table or Gymnasium environment from a name, a file, `module:Class`, a class or an instance."""
    if isinstance(spec, str | os.PathLike) and str(spec).lower().endswith(TABLE_SUFFIXES):
        return construct(partial(load("distrcpi.tabular.mdp:TabularMDP").from_file, spec), parameters or {})  # type: ignore[attr-defined]
    if isinstance(spec, str) and spec.lower().startswith("gym:"):
        return _gym().make(spec[4:], parameters or {})
    return resolve("simulator", spec, SIMULATORS, parameters)


def resolve_class(spec: Any) -> Any:
    """The class that `file.py:Class` names, so that its file runs once for many parameter values; else `spec`."""
    return load(spec) if isinstance(spec, str) and re.search(r"\.py:\w+$", spec) else spec


def _gym() -> Any:
    try:
        return importlib.import_module("distrcpi.simulators.gym")
    except ModuleNotFoundError as error:
        raise InputError("Gymnasium is not installed. Install it with: pip install gymnasium") from error


def is_built_in(name: str) -> bool:
    """Whether a name in a stored run may be built, which must run nobody's code but ours and Gymnasium's."""
    return name in SIMULATORS or (name.startswith("gym:") and _gym().is_shipped(name[4:]))


def _is_env(source: Any) -> bool:
    return hasattr(source, "unwrapped") and hasattr(source, "action_space")


def is_table(source: Any) -> bool:
    return hasattr(type(source), "from_transitions")  # not isinstance, which would import scipy.sparse


def table_of(source: Any) -> "TabularMDP | None":
    """The `TabularMDP` that a loaded source is or has, or None."""
    if _is_env(source):
        return _gym().table_of(source)
    if isinstance(source, TableSimulator):
        return source.mdp
    return source if is_table(source) else None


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
    return model if discount is None else replace(model, objective=model.objective.with_discount(discount))
