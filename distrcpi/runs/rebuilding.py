"""The simulator of a stored run. The folder may be anyone's: of what it names, only built-in models are made."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import Simulator
from distrcpi.models.members import Members
from distrcpi.models.model import Model
from distrcpi.models.names import Names
from distrcpi.models.varied import Varied
from distrcpi.runs.manifest import identity_in
from distrcpi.simulators.describing import describe, numbering, unstored_parameters
from distrcpi.simulators.family import Family
from distrcpi.simulators.loading import is_built_in, is_table, load_simulator, resolve_class
from distrcpi.storage.json_files import plain
from distrcpi.usercode.identity import identify
from distrcpi.usercode.signatures import arguments_of

_log = logging.getLogger("distrcpi")


class StoredSimulator:
    """What a run folder says of its simulator."""

    def __init__(self, run: Path, manifest: dict[str, Any]) -> None:
        self.run = run
        self.facts = manifest["simulator"]
        self.name: str = self.facts["name"]
        self.built_in: bool = self.facts["built_in"]
        self._parts = tuple(self.facts.get("parts", ()))
        stored = self.facts.get("names", {})
        state, features, actions = (tuple(map(str, stored.get(kind, ()))) for kind in ("state", "features", "actions"))
        self.names = Names(state, features, actions)
        self._identity = identity_in(manifest, "simulator")
        self._discount = manifest["settings"]["discount"]
        self.varied = Varied.of(self.facts["vary"], None) if self.facts.get("vary") else None

    def rebuild(self, given: Any = None, others: Mapping[str, Any] | None = None) -> Any:
        """The caller's simulator, with the run's parameters if it is a name or a class; or else a built-in one.

        `others` are parameters that take the place of the run's. In a family they leave fewer members, or just one.
        """
        if self.varied is None:
            return self._rebuild(given, others or {})
        simulator = self._rebuild(given, {})
        if simulator is given and not others:
            return given
        family = simulator if isinstance(simulator, Members) else self._family_of(simulator)
        return family.narrowed(others) if others else family

    def _family_of(self, simulator: Any) -> Family:
        return Family(simulator, self.facts["vary"], members=self.facts["members"])

    def _rebuild(self, given: Any, others: Mapping[str, Any]) -> Any:
        if given is None:
            return self._with_parameters(self._built_in_name(), others)
        source = resolve_class(given)
        if not isinstance(source, str | type | FunctionType):
            return load_simulator(source, others) if others else source
        if isinstance(source, str) and is_built_in(source):
            self._require_same_built_in(source)
        return self._with_parameters(source, others)

    @property
    def is_needed(self) -> bool:
        """Whether a fitted policy needs more of it than its sizes."""
        return self.built_in or any(self.facts.get(name) for name in ("masked", "has_features", "n_pair_features"))

    def stand_in(self) -> Model:
        """A model with the same sizes, and nothing else."""
        n_actions = self._parts or self.facts["n_actions"]
        size = self.facts["size"] - len(self._parts)
        return Model.of(_Shape(n_actions, size, self.facts["dtype"], self.names.state, self.names.actions))

    def fitting(self, model: Model) -> Model:
        """As the run's policy needs it. Format 1 gave a number to each action of any MultiDiscrete space."""
        if self.name.startswith("gym:") and not self._parts:
            model = model.flattened()
        self._require_fit(model)
        return model

    def _require_fit(self, model: Model) -> None:
        """A policy may be tried on a changed model, but only on one whose states and actions it knows."""
        description = describe(model.simulator)
        if description.built_in:
            self._require_same_built_in(description.name)
        sizes = model.spaces.n_actions, model.spaces.state_size, model.spaces.dtype.name, model.spaces.parts
        stored_sizes = self.facts["n_actions"], self.facts["size"], self.facts["dtype"], self._parts
        if self.varied is None and sizes != stored_sizes:
            raise InputError(f"{self.run} was trained on other actions or states than {model.name} has.")
        if self.facts.get("numbering") not in (None, numbering(model.simulator)):
            raise InputError(f"{self.run} was trained on a table with other states or actions, or in another order.")
        if self._differs(self._as_trained(model.simulator)):
            message = "%s is not the code or data that %s was trained on, at a discount of %g."
            _log.warning(message, model.name, self.run, self._discount)

    def _built_in_name(self) -> str:
        name = self.name
        if not (self.built_in and is_built_in(name)):
            raise InputError(
                f"{self.run} was trained on your own simulator, {name}. Pass it as simulator=, "
                f"or as --simulator FILE.py:{name}."
            )
        if files := [key for key in self.facts["changed"] if key.endswith(("file", "path"))]:
            raise InputError(f"{self.run} asks {name} to load a file, as {files[0]}. Pass an instance as simulator=.")
        return name

    @property
    def _parameters(self) -> dict[str, Any]:
        """An environment that was watched in training is not watched by whoever opens the run."""
        was_watched = self.name.startswith("gym:") and "render_mode" in self.facts["changed"]
        return self.facts["parameters"] | ({"render_mode": None} if was_watched else {})

    def _with_parameters(self, source: Any, others: Mapping[str, Any]) -> Any:
        """A default that has been edited since is set back, or refused if the run does not store its value."""
        stored = self._parameters
        changed = {name: stored[name] for name in self.facts["changed"]} | dict(others)
        simulator = load_simulator(
            source, {name: changed[name] for name in changed if name in others or _takes(source, name)}
        )
        if self.facts.get("average_reward") and is_table(simulator):
            return replace(simulator, average_reward=True)
        parameters = describe(simulator).parameters
        defaults = {name: value for name, value in parameters.items() if name in stored and name not in changed}
        edited = {name for name, value in defaults.items() if plain(value) != stored[name]}
        lost = {name for name in edited if not isinstance(defaults[name], int | float | str)}
        lost |= self._edited_objects(simulator, defaults)
        if lost:
            raise InputError(
                f"{self.run} was trained with another value of {', '.join(sorted(lost))} than the class has by "
                "default, which it does not store. Make that the default, or pass an instance."
            )
        return load_simulator(source, changed | {name: stored[name] for name in edited}) if edited else simulator

    def _edited_objects(self, simulator: object, defaults: dict[str, Any]) -> set[str]:
        """Those of the defaults that the run knows only by a digest, and whose digest is now another."""
        digests = unstored_parameters(simulator)
        if "unstored" in self.facts:
            return {name for name in defaults if digests.get(name) != self.facts["unstored"].get(name)}
        stored = self._parameters
        only_named = [
            name for name in digests if name in defaults and stored[name] == type(defaults[name]).__qualname__
        ]
        if only_named:
            _log.warning("%s does not record the value of %s. The default is used.", self.run, ", ".join(only_named))
        return set()

    def _require_same_built_in(self, name: str) -> None:
        """The versions of a Gymnasium environment count as one."""
        if self.built_in and re.sub(r"-v\d+$", "", name) != re.sub(r"-v\d+$", "", self.name):
            raise InputError(f"{self.run} was trained on {self.name}, not on {name}. Leave the simulator out.")

    def _as_trained(self, simulator: Any) -> Any:
        """Of some members of a family, the whole."""
        if self.varied is None:
            return simulator
        family = self._family_of(simulator.simulator if isinstance(simulator, Members) else simulator)
        return self._family_of(family.member(**{name: self._parameters[name] for name in self.varied.by_name}))

    def _differs(self, simulator: object) -> bool:
        description = describe(simulator)
        if description.name != self.name or plain(description.parameters) != self._parameters:
            return True
        if self.built_in or self._identity is None:
            return False
        now = identify(simulator)  # a script has no digest of its text, so only files known to both count
        return now.values != self._identity.values or bool(now.edited_files(self._identity))


def _takes(source: object, parameter: str) -> bool:
    """A function that makes a simulator may set some of its parameters by itself."""
    if not isinstance(source, FunctionType):
        return True
    accepted = arguments_of(source).values()
    return any(each.name == parameter or each.kind == each.VAR_KEYWORD for each in accepted)


@dataclass(frozen=True)
class _Shape(Simulator):
    n_actions: int | tuple[int, ...]
    size: int
    dtype: str
    state_names: tuple[str, ...] = ()
    action_names: tuple[str, ...] = ()

    def reset(self, rng: object) -> np.ndarray:
        return np.zeros(self.size, self.dtype)
