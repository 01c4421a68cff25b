"""A sweep's specification, read and checked for its form. No code that it names is loaded here."""

import math
import os
import tomllib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distrcpi.core.arguments import as_episode_count, flag, one_of, unknown, whole
from distrcpi.core.errors import InputError
from distrcpi.training.settings import LIMITS, SETTINGS, Setting

MAX_CELLS = 5_000_000

SWEEP_SETTINGS = {
    "measure": Setting(
        "What a cell measures: training, or labels.",
        str,
        partial(one_of, "measure", choices=("training", "labels")),
        default="training",
    ),
    "episodes": Setting("For a cell's final score.", int, as_episode_count),
    "truth": Setting("Paired rollouts a pair for the true Q values.", int, partial(whole, "truth", low=1, high=10**9)),
}
"""Those that a sweep has besides training's."""
ALL_SETTINGS = SWEEP_SETTINGS | SETTINGS
_ONLY_FOR = {"training": ("learner", "labels", "critic", *LIMITS, "episodes"), "labels": ("truth",)}
_SHARING_TRUTH = ("seed", "measure", "discount")
AXES = (*_SHARING_TRUTH, *(name for name in ALL_SETTINGS if name not in _SHARING_TRUTH))
"""From the slowest axis to the fastest, so that the cells which share ground truth come together."""

SpecLike = Mapping[str, object] | str | os.PathLike[str]
"""A TOML file, or the same as a dictionary."""


class Placement(NamedTuple):
    """Where a sweep runs. It is no part of any cell."""

    workers: int | None
    ray: str | None
    timeout: float | None

    def with_defaults(self, defaults: Placement) -> Placement:
        given = {name: value for name, value in self._asdict().items() if value is not None}
        return defaults._replace(**given)


_KEYS = ("simulator", "set", "vary", *AXES, *Placement._fields, "out", "keep_policies")


class Spec(NamedTuple):
    """Each list is an axis of the grid, with its values as they were written."""

    simulators: list[object]
    parameters: dict[str, list[object]]
    settings: dict[str, list[object]]
    vary: Mapping[str, object]
    """No axis: each cell trains on a family."""
    placement: Placement
    keep_policies: bool
    out: str | os.PathLike[str] | None
    folder: Path
    """That of the sweep file."""


def read_spec(source: SpecLike) -> Spec:
    if isinstance(source, Mapping):
        return _as_spec(source, Path())
    return _as_spec(_read_toml(Path(source)), Path(source).parent)


def _read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise unknown("sweep file", str(path), (str(other) for other in path.parent.glob("*.toml")))
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _as_spec(given: Mapping[str, Any], folder: Path) -> Spec:
    _require_valid_keys(given)
    simulators = _axis("simulator", given["simulator"])
    settings = {name: _axis(name, given.get(name, ALL_SETTINGS[name].default)) for name in AXES}
    _refuse_idle_axes(settings)
    parameters = {name: _axis(name, values) for name, values in given.get("set", {}).items()}
    _refuse_too_many_cells([simulators, *settings.values(), *parameters.values()])
    placement = Placement(given.get("workers"), given.get("ray"), given.get("timeout"))
    keep_policies = flag("keep_policies", given.get("keep_policies", False))
    return Spec(
        simulators, parameters, settings, given.get("vary", {}), placement, keep_policies, given.get("out"), folder
    )


def _require_valid_keys(given: Mapping[str, object]) -> None:
    for key in given.keys() - set(_KEYS):
        raise unknown("sweep key", key, _KEYS)
    if "simulator" not in given or not isinstance(given.get("set", {}), Mapping):
        raise InputError(
            'A sweep needs a simulator, such as simulator = "mountain-car", and its parameters under [set].'
        )


def _axis(name: str, values: object) -> list[object]:
    if not isinstance(values, list | range):
        return [values]
    if not values:
        raise InputError(f"The list of values for {name} is empty.")
    return list(values)


def _refuse_idle_axes(settings: dict[str, list[object]]) -> None:
    for measure, names in _ONLY_FOR.items():
        varied = [name for name in names if len(settings[name]) > 1]
        if varied and measure not in settings["measure"]:
            raise InputError(
                f'{varied[0]} has an effect only with measure = "{measure}", so its cells would all be alike.'
            )


def _refuse_too_many_cells(axes: list[list[object]]) -> None:
    size = math.prod(len(axis) for axis in axes)
    if size > MAX_CELLS:
        raise InputError(f"This grid has {size:,} cells, past the limit of {MAX_CELLS:,}.")
