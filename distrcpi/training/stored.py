"""Open a run folder, to use its policy. The folder may be anyone's: of what it names, only built-in models are made."""

import logging
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.core.simulator import Simulator
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.loading import as_policy
from distrcpi.policies.saved import read_policy
from distrcpi.simulators.describing import describe, numbering, unstored_parameters
from distrcpi.simulators.loading import as_model, is_built_in, is_table, load_simulator, resolve_class
from distrcpi.storage.files import plain
from distrcpi.training.journal import RESULT, folder_of, read_records
from distrcpi.training.manifest import identity_in, read_run_manifest
from distrcpi.usercode.identity import identify

_log = logging.getLogger("distrcpi")


class StoredRun:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        manifest = read_run_manifest(self.path)
        self.settings, self.about = manifest["settings"], manifest["simulator"]
        self._identity = identity_in(manifest, "simulator")
        self.records = read_records(self.path)
        if not self.records:
            raise self._no_policy()

    def _no_policy(self) -> InputError:
        return InputError(f"{self.path} holds no policy yet. Run the training command again to resume it.")

    def simulator(self, given: Any = None) -> Any:
        """The caller's simulator, with the run's parameters if it is a name or a class; or else a built-in one."""
        parameters = {name: self.about["parameters"][name] for name in self.about["changed"]} | self._without_window()
        if given is None:
            return self._rebuilt(self._built_in_name(), parameters)
        source = resolve_class(given)
        if not isinstance(source, str | type | FunctionType):
            return source
        if isinstance(source, str) and is_built_in(source):
            self._require_same_built_in(source)
        return self._rebuilt(source, parameters)

    def _built_in_name(self) -> str:
        name = self.about["name"]
        if not (self.about["built_in"] and is_built_in(name)):
            raise InputError(
                f"{self.path} was trained on your own simulator, {name}. Pass it as simulator=, "
                f"or as --simulator FILE.py:{name}."
            )
        if files := [key for key in self.about["changed"] if key.endswith(("file", "path"))]:
            raise InputError(f"{self.path} asks {name} to load a file, as {files[0]}. Pass an instance as simulator=.")
        return name

    def _without_window(self) -> dict[str, None]:
        """An environment that was watched in training is not watched by whoever opens the run."""
        is_watched = self.about["name"].startswith("gym:") and "render_mode" in self.about["changed"]
        return {"render_mode": None} if is_watched else {}

    def _rebuilt(self, source: Any, parameters: dict[str, Any]) -> Any:
        """A default that has been edited since is set back, or refused if the run does not store its value."""
        built: Any = load_simulator(source, parameters)
        stored = self.about["parameters"]
        if self.about.get("average_reward") and is_table(built):
            return replace(built, average_reward=True)
        defaults = {name: x for name, x in describe(built)["parameters"].items() if name in stored.keys() - parameters}
        edited = {name for name, value in defaults.items() if plain(value) != stored[name]}
        lost = {name for name in edited if not isinstance(defaults[name], int | float | str)}
        digests = unstored_parameters(built)
        only_named = [
            name for name in digests if name in defaults and stored[name] == type(defaults[name]).__qualname__
        ]
        if "unstored" in self.about:
            lost |= {name for name in defaults if digests.get(name) != self.about["unstored"].get(name)}
        elif only_named:
            _log.warning("%s does not record the value of %s. The default is used.", self.path, ", ".join(only_named))
        if lost:
            raise InputError(
                f"{self.path} was trained with another value of {', '.join(sorted(lost))} than the class has by "
                "default, which it does not store. Make that the default, or pass an instance."
            )
        return load_simulator(source, parameters | {name: stored[name] for name in edited}) if edited else built

    def policy(self, simulator: Any = None, start: Any = None, trusted: Collection[str] = ()) -> CallablePolicy:
        if len(self.records) == 1 and not (self.path / RESULT).exists():
            raise self._no_policy()
        best, marker = self.records[-1].best, self.settings["policy"]
        if simulator is None and not self._needs_simulator(marker if best == 0 else ""):
            model = Model.of(_Shape(self.about["n_actions"], self.about["size"], self.about["dtype"]))
        else:
            model = as_model(self.simulator(simulator))
            self._compare(model)
        if best:
            return CallablePolicy(model, read_policy(folder_of(self.path, best) / "policy.npz", trusted.__contains__))
        if marker == "given" and start is None:
            raise InputError(f"Nothing beat the policy that {self.path} started from. Pass that one as policy=.")
        return CallablePolicy(model, as_policy(start if marker == "given" else marker, model))

    def _compare(self, model: Model) -> None:
        """A policy may be tried on a changed model, but only on one whose states and actions it knows."""
        about, described = self.about, describe(model.simulator)
        if described["built_in"]:
            self._require_same_built_in(described["name"])
        if (model.spaces.n_actions, model.spaces.state_size, model.spaces.dtype.name) != (
            about["n_actions"],
            about["size"],
            about["dtype"],
        ):
            raise InputError(f"{self.path} was trained on other actions or states than {model.name} has.")
        if about.get("numbering") not in (None, numbering(model.simulator)):
            raise InputError(f"{self.path} was trained on a table with other states or actions, or in another order.")
        if self._differs(model, described):
            message = "%s is not the code or data that %s was trained on, at a discount of %g."
            _log.warning(message, model.name, self.path, self.settings["discount"])

    def _require_same_built_in(self, name: str) -> None:
        """The versions of a Gymnasium environment count as one."""
        trained_on = self.about["name"]
        if self.about["built_in"] and re.sub(r"-v\d+$", "", name) != re.sub(r"-v\d+$", "", trained_on):
            raise InputError(f"{self.path} was trained on {trained_on}, not on {name}. Leave the simulator out.")

    def _differs(self, model: Model, described: dict[str, Any]) -> bool:
        parameters = self.about["parameters"] | self._without_window()
        if described["name"] != self.about["name"] or plain(described["parameters"]) != parameters:
            return True
        if self.about["built_in"] or self._identity is None:
            return False
        now = identify(model.simulator)  # a script has no digest of its text, so only files known to both count
        return now.values != self._identity.values or bool(now.edited_files(self._identity))

    def _needs_simulator(self, marker: str) -> bool:
        return self.about["built_in"] or self.about["masked"] or self.about["has_features"] or marker == "baseline"


@dataclass(frozen=True)
class _Shape(Simulator):
    """Stands in for a simulator of which the policy needs only the sizes."""

    n_actions: int
    size: int
    dtype: str

    def reset(self, rng: Any) -> np.ndarray:
        return np.zeros(self.size, self.dtype)


def load_policy(
    run_dir: str | os.PathLike, simulator: Any = None, *, policy: Any = None, trusted: Collection[str] = ()
) -> CallablePolicy:
    """The best policy of a run. No code is run from the folder.

    Pass your own `simulator` if it has `features`, `allowed`, or a `baseline` that won; the starting
    `policy` if that won; and in `trusted` the names of your own classes inside a stored estimator.
    """
    return StoredRun(run_dir).policy(simulator, policy, trusted)
