"""Open a run folder, to use its policy."""

import logging
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.errors import InputError
from distrcpi.identity import fingerprint
from distrcpi.model import Model
from distrcpi.policies.policy import Policy, as_rule
from distrcpi.policies.saved import load_rule
from distrcpi.simulator import Simulator
from distrcpi.simulators.describing import numbering
from distrcpi.simulators.loading import as_model, is_built_in, load_simulator, resolve_class, table_of
from distrcpi.storage.files import plain, read_manifest
from distrcpi.training.journal import MANIFEST, folder_of, read_records


class StoredRun:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        manifest = read_manifest(self.path / MANIFEST, "run")
        self.settings, self.about = manifest["settings"], manifest["simulator"]
        self.records = read_records(self.path, verify=False)
        if not self.records:
            raise InputError(f"{path} holds no policy yet. Run the training command again to resume it.")

    def simulator(self, given: Any = None) -> Any:
        """The caller's simulator, with the run's parameters if it is a name or a class; or else a built-in one."""
        if given is None and not (self.about["built_in"] and is_built_in(self.about["name"])):
            raise InputError(
                f"{self.path} was trained on your own simulator, {self.about['name']}. Pass it as simulator=, "
                f"or as --simulator FILE.py:{self.about['name']}."
            )
        if given is not None and not isinstance(given, str | type):
            return given
        source, stored = resolve_class(given or self.about["name"]), self.about["parameters"]
        changed = {name: stored[name] for name in self.about["changed"]}
        built = load_simulator(source, changed)
        if self.about.get("average_reward") and table_of(built) is built:
            return replace(built, average_reward=True)
        now = {name: getattr(built, name, stored[name]) for name in stored.keys() - changed.keys()}
        edited = {name: stored[name] for name in now if plain(now[name]) != stored[name]}
        if lost := sorted(name for name in edited if not isinstance(now[name], int | float | str)):
            raise InputError(
                f"{self.path} was trained with another value of {', '.join(lost)} than the class has by default, "
                "which it does not store. Make that the default, or pass an instance from Python."
            )
        return load_simulator(source, changed | edited) if edited else built

    def policy(self, simulator: Any = None, start: Any = None, trusted: Collection[str] = ()) -> Policy:
        best, marker = self.records[-1].best, self.settings["policy"]
        if simulator is None and not self._needs_simulator(marker if best == 0 else ""):
            model = Model(_Shape(self.about["n_actions"], self.about["size"], self.about["dtype"]))
        else:
            model = as_model(self.simulator(simulator))
            self._compare(model)
        if best:
            return Policy(model, load_rule(folder_of(self.path, best) / "policy.npz", trusted.__contains__))
        if marker == "given" and start is None:
            raise InputError(f"Nothing beat the policy that {self.path} started from. Pass that one as policy=.")
        return Policy(model, as_rule(start if marker == "given" else marker, model))

    def _compare(self, model: Model) -> None:
        """A policy may be tried on a changed model, but only on one whose states and actions it knows."""
        about = self.about
        if (model.n_actions, model.size, model.dtype.name) != (about["n_actions"], about["size"], about["dtype"]):
            raise InputError(f"{self.path} was trained on other actions or states than {model.name} has.")
        if about.get("numbering") not in (None, numbering(model.simulator)):
            raise InputError(f"{self.path} was trained on a table with other states or actions, or in another order.")
        if not about["built_in"] and fingerprint(model.simulator) != self.settings["code"]["simulator"]:
            message = "%s is not the code or data that %s was trained on, at a discount of %g."
            logging.getLogger("distrcpi").warning(message, model.name, self.path, self.settings["discount"])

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
) -> Policy:
    """The best policy of a run. No code is run from the folder.

    Pass your own `simulator` if it has `features`, `allowed`, or a `baseline` that won; the starting
    `policy` if that won; and in `trusted` the names of your own classes inside a stored estimator.
    """
    return StoredRun(run_dir).policy(simulator, policy, trusted)
