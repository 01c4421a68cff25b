"""The values on a grid's axes: each is loaded, checked, named and fingerprinted."""

import itertools
import json
import re
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

from distrcpi.core.arguments import as_state_count
from distrcpi.core.errors import InputError
from distrcpi.plugins.names import load, title_of
from distrcpi.simulators.describing import describe
from distrcpi.simulators.family import Family
from distrcpi.simulators.loading import TABLE_SUFFIXES, is_table_file, load_simulator, resolve_class
from distrcpi.storage.json_files import plain
from distrcpi.sweeps.fingerprints import Fingerprints, digest, qualified_name
from distrcpi.sweeps.schema import RESULT_COLUMNS
from distrcpi.sweeps.spec import ALL_SETTINGS, AXES, Spec
from distrcpi.training.presets import PLUGIN_LOADERS
from distrcpi.training.settings import PLUGINS
from distrcpi.usercode.identity import file_digest, fingerprint, identify

_TABLE = "TabularMDP"
"""The name of every table that is given as an object."""


class Choice(NamedTuple):
    """One value on an axis."""

    value: Any
    shown: Any
    """As it stands in the results. A simulator has a dictionary, of the columns for its name and its parameters."""
    fingerprint: str = ""
    """Of the user's code and data in it."""


class ChoiceLoader:
    """Loads the axes of a specification, and notes meanwhile what is behind them."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self.fingerprints = Fingerprints({}, {})
        self.obstacles: dict[str, str] = {}
        """The pieces of code in which an edit could go unseen, and why."""

    def axes(self) -> dict[str, list[Choice]]:
        """The first is the simulators, each under every combination of the parameters."""
        axes = {"simulator": _distinct(self._simulators())}
        for name, values in self._spec.settings.items():
            axes[name] = _distinct([self._setting(name, value) for value in values])
        return axes

    def _simulators(self) -> list[Choice]:
        choices = []
        for position, given in enumerate(self._spec.simulators, 1):
            source = resolve_class(_beside(given, self._spec.folder))
            for parameters in _combinations(self._spec.parameters):
                simulator = load_simulator(source, parameters)
                if self._spec.vary:
                    simulator = Family(simulator, self._spec.vary)
                columns = self._simulator_columns(simulator, given, position, parameters)
                choices.append(self._simulator_choice(simulator, columns))
            name = qualified_name("simulator", columns["simulator"])
            self.fingerprints.of_code[name] = _source_fingerprint(source, simulator)
        return choices

    def _simulator_columns(
        self, simulator: object, given: object, position: int, parameters: dict[str, object]
    ) -> dict[str, object]:
        description = describe(simulator)
        name = given if isinstance(given, str) else description.name
        if name == _TABLE and len(self._spec.simulators) > 1:
            name = f"table {position}"
        columns: dict[str, object] = {"simulator": name}
        for parameter, value in {**parameters, **description.parameters, **description.vary}.items():
            columns[_column_for(parameter)] = _as_scalar(value)
        return columns

    def _simulator_choice(self, simulator: object, columns: dict[str, object]) -> Choice:
        name = qualified_name("simulator", columns["simulator"])
        choice = Choice(simulator, columns, self._fingerprint(name, simulator))
        by_parameters = self.fingerprints.of_models.setdefault(name, {})
        by_parameters[digest(json.dumps(columns, sort_keys=True))] = choice.fingerprint
        return choice

    def _setting(self, setting: str, given: object) -> Choice:
        if given is None:
            return Choice(None, None)
        value = _checked(setting, _beside(given, self._spec.folder))
        if setting in PLUGINS:
            return self._plugin(setting, value, _name_of_plugin(given))
        return Choice(value, value)

    def _plugin(self, setting: str, plugin: object, shown: str) -> Choice:
        name = qualified_name(setting, shown)
        choice = Choice(plugin, shown, self._fingerprint(name, plugin))
        first = self.fingerprints.of_code.setdefault(name, choice.fingerprint)
        if first != choice.fingerprint:
            raise InputError(f"Two values of {setting} are both called {shown}. Give them different names.")
        return choice

    def _fingerprint(self, name: str, value: object) -> str:
        identity = identify(value)
        if identity.obstacle:
            self.obstacles[name] = identity.obstacle
        return identity.digest


def _combinations(axes: dict[str, list[object]]) -> list[dict[str, object]]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _beside(value: object, folder: Path) -> object:
    """A file named in a sweep file is looked for beside it first."""
    if not isinstance(value, str):
        return value
    suffixes = "|".join(re.escape(suffix) for suffix in (".py", *TABLE_SUFFIXES))
    file = re.match(rf"(?i).+?({suffixes})(?=:|$)", value)
    if file and (folder / file[0]).is_file():
        return str(folder / value)
    return value


def _checked(setting: str, value: object) -> object:
    """A setting's value, as far as it can be checked without a model."""
    if setting == "policy":
        return load(value) if isinstance(value, str) and ":" in value else value
    if setting == "states":  # a column cannot hold the states themselves
        return as_state_count(value)
    check = ALL_SETTINGS[setting].check or PLUGIN_LOADERS[setting]
    return check(value)


def _name_of_plugin(given: object) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, bool):
        return str(given).lower()
    return getattr(given, "__name__", None) or title_of(given)


def _column_for(parameter: str) -> str:
    is_taken = parameter in ("simulator", *AXES, *RESULT_COLUMNS) or parameter.startswith(("time_", "worker_"))
    return f"set_{parameter}" if is_taken else parameter


def _as_scalar(value: object) -> object:
    simple = plain(value)
    return json.dumps(simple) if isinstance(simple, list | dict) else simple


def _source_fingerprint(source: object, simulator: object) -> str:
    """Of what makes the simulator from its parameters: a table's file, a function or a class."""
    if is_table_file(source):
        return file_digest(Path(source))
    if isinstance(source, FunctionType):
        return fingerprint(source)
    if isinstance(simulator, Family):
        return fingerprint(type(simulator.simulator))
    return fingerprint(type(getattr(simulator, "unwrapped", simulator)))


def _distinct(choices: list[Choice]) -> list[Choice]:
    """The first of those that are shown alike."""
    by_shown: dict[str, Choice] = {}
    for choice in choices:
        first = by_shown.setdefault(repr(choice.shown), choice)
        if first.fingerprint != choice.fingerprint:
            raise InputError(f"Two different values would both stand as {choice.shown} in the results.")
    return list(by_shown.values())
