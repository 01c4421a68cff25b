"""A sweep's specification as a grid of cells, each with an identity of its own."""

import hashlib
import itertools
import json
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from distrcpi.core.arguments import as_episode_count, as_state_count, one_of, unknown, whole
from distrcpi.core.errors import InputError
from distrcpi.plugins.names import load, title_of
from distrcpi.simulators.describing import describe
from distrcpi.simulators.loading import TABLE_SUFFIXES, load_simulator, resolve_class
from distrcpi.storage.files import NUMERICS, plain
from distrcpi.sweeps.dataset import OUTCOMES
from distrcpi.training.presets import PART_LOADERS
from distrcpi.training.settings import PARTS, SETTINGS, Setting
from distrcpi.usercode.identity import file_digest, fingerprint, identify

MAX_CELLS = 5_000_000
WHERE = ("workers", "ray", "timeout", "out")
"""Keys that say where a sweep runs. They are no part of any cell."""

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
_SETTINGS = SWEEP_SETTINGS | SETTINGS
_ONLY_FOR = {"training": ("learner", "labels", "iterations", "episodes"), "labels": ("truth",)}
_SHARING_TRUTH = ("seed", "measure", "discount")
AXES = (*_SHARING_TRUTH, *(name for name in _SETTINGS if name not in _SHARING_TRUTH))
"""From the slowest axis to the fastest, so that the cells which share ground truth come together."""


class Choice(NamedTuple):
    """One value on an axis."""

    value: Any
    shown: Any
    """As it stands in the results."""
    code: str = ""
    """The fingerprint of the user's code and data in it."""


class Cell(NamedTuple):
    number: int
    id: str
    """Of its settings and code."""
    slot: str
    """Of its settings alone."""
    columns: dict[str, Any]


class Grid:
    def __init__(self, spec: Mapping[str, Any] | str | os.PathLike) -> None:
        given, base = (dict(spec), Path()) if isinstance(spec, Mapping) else (_read(Path(spec)), Path(spec).parent)
        for key in given.keys() - {"simulator", "set", *AXES, *WHERE}:
            raise unknown("sweep key", key, ["simulator", "set", *AXES, *WHERE])
        if "simulator" not in given or not isinstance(given.get("set", {}), Mapping):
            raise InputError(
                'A sweep needs a simulator, such as simulator = "mountain-car", and its parameters under [set].'
            )
        self.where = {key: given[key] for key in WHERE if key in given}
        simulators = _axis("simulator", given["simulator"])
        axes = {name: _axis(name, given.get(name, _SETTINGS[name].default)) for name in AXES}
        _refuse_idle_axes(axes)
        parameters = {name: _axis(name, values) for name, values in given.get("set", {}).items()}
        if (size := math.prod(map(len, [simulators, *axes.values(), *parameters.values()]))) > MAX_CELLS:
            raise InputError(f"This grid has {size:,} cells, past the limit of {MAX_CELLS:,}.")
        self.code: dict[str, str] = {}
        """The fingerprint of each named piece of code, whatever its parameters."""
        self.models: dict[str, dict[str, str]] = {}
        """For each simulator, its fingerprint under each set of parameters."""
        self.obstacles: dict[str, str] = {}
        """The pieces of code in which an edit could go unseen, and why."""
        self.axes = {"simulator": self._simulators(simulators, parameters, base)}
        self.axes |= {
            name: _distinct([self._choice(name, value, base) for value in axis]) for name, axis in axes.items()
        }

    def _simulators(self, specs: list[Any], parameters: dict[str, list[Any]], base: Path) -> list[Choice]:
        found = []
        for position, spec in enumerate(specs, 1):
            source = resolve_class(_beside(spec, base))
            for values in itertools.product(*parameters.values()):
                chosen = dict(zip(parameters, values, strict=True))
                simulator = load_simulator(source, chosen)
                about = describe(simulator)
                name = spec if isinstance(spec, str) else about.name
                if name == "TabularMDP" and len(specs) > 1:
                    name = f"table {position}"
                shown = {"simulator": name} | {_column(k): _shown(v) for k, v in (chosen | about.parameters).items()}
                code = self._fingerprint(f"simulator {name}", simulator)
                found.append(Choice(simulator, shown, code))
                self.models.setdefault(f"simulator {name}", {})[_digest(json.dumps(shown, sort_keys=True))] = code
            self.code[f"simulator {name}"] = _source_fingerprint(source, simulator)
        return _distinct(found)

    def _fingerprint(self, name: str, value: object) -> str:
        identity = identify(value)
        if identity.obstacle:
            self.obstacles[name] = identity.obstacle
        return identity.digest

    def _choice(self, name: str, value: Any, base: Path) -> Choice:
        if value is None:
            return Choice(None, None)
        checked = _checked(name, _beside(value, base))
        if name not in PARTS:
            return Choice(checked, checked)
        shown = value if isinstance(value, str) else getattr(value, "__name__", None) or title_of(value)
        code = self._fingerprint(f"{name} {shown}", checked)
        if self.code.setdefault(f"{name} {shown}", code) != code:
            raise InputError(f"Two values of {name} are both called {shown}. Give them different names.")
        return Choice(checked, shown, code)

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def choices(self, number: int) -> dict[str, Choice]:
        places = np.unravel_index(number, [len(axis) for axis in self.axes.values()])
        return {name: axis[place] for (name, axis), place in zip(self.axes.items(), places, strict=True)}

    def cell(self, number: int) -> Cell:
        return _cell(number, self.choices(number))

    def __iter__(self) -> Iterator[Cell]:
        for number, choices in enumerate(itertools.product(*self.axes.values())):
            yield _cell(number, dict(zip(self.axes, choices, strict=True)))

    def column_values(self) -> dict[str, list[Any]]:
        """Every value that each settings column takes."""
        shown = [choice.shown for choice in self.axes["simulator"]]
        values = {name: [row.get(name) for row in shown] for name in dict.fromkeys(itertools.chain(*shown))}
        return values | {name: [choice.shown for choice in self.axes[name]] for name in AXES}


def _checked(name: str, value: Any) -> Any:
    """A setting's value, as far as it can be checked without a model."""
    if name == "policy":
        return load(value) if isinstance(value, str) and ":" in value else value
    if name == "states":  # a column cannot hold the states themselves
        return as_state_count(value)
    check = _SETTINGS[name].check or PART_LOADERS[name]
    return check(value)


def _source_fingerprint(source: object, simulator: object) -> str:
    """Of what makes the simulator from its parameters: a table's file, a function or a class."""
    if isinstance(source, str | os.PathLike) and str(source).lower().endswith(TABLE_SUFFIXES):
        return file_digest(Path(source))
    if isinstance(source, FunctionType):
        return fingerprint(source)
    return fingerprint(type(getattr(simulator, "unwrapped", simulator)))


def _cell(number: int, choices: dict[str, Choice]) -> Cell:
    columns = choices["simulator"].shown | {name: choices[name].shown for name in AXES}
    slot = _digest(json.dumps({name: value for name, value in columns.items() if value is not None}, sort_keys=True))
    return Cell(
        number, _digest(f"{slot}{NUMERICS}{''.join(choice.code for choice in choices.values())}"), slot, columns
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise unknown("sweep file", str(path), (str(other) for other in path.parent.glob("*.toml")))
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _axis(name: str, values: Any) -> list[Any]:
    axis = list(values) if isinstance(values, list | range) else [values]
    if not axis:
        raise InputError(f"The list of values for {name} is empty.")
    return axis


def _refuse_idle_axes(axes: dict[str, list[Any]]) -> None:
    for measure, names in _ONLY_FOR.items():
        for name in names:
            if len(axes[name]) > 1 and measure not in axes["measure"]:
                raise InputError(
                    f'{name} has an effect only with measure = "{measure}", so its cells would all be alike.'
                )


def _distinct(choices: list[Choice]) -> list[Choice]:
    by_look: dict[str, Choice] = {}
    for choice in choices:
        if by_look.setdefault(repr(choice.shown), choice).code != choice.code:
            raise InputError(f"Two different values would both stand as {choice.shown} in the results.")
    return list(by_look.values())


def _beside(value: Any, base: Path) -> Any:
    """A file named in a sweep file is looked for beside it first."""
    suffixes = "|".join(map(re.escape, (".py", *TABLE_SUFFIXES)))
    file = re.match(rf"(?i).+?({suffixes})(?=:|$)", value) if isinstance(value, str) else None
    return str(base / value) if file and (base / file[0]).is_file() else value


def _column(parameter: str) -> str:
    taken = parameter in ("simulator", *AXES, *OUTCOMES) or parameter.startswith(("time_", "worker_"))
    return f"set_{parameter}" if taken else parameter


def _shown(value: Any) -> Any:
    simple = plain(value)
    return json.dumps(simple) if isinstance(simple, list | dict) else simple
