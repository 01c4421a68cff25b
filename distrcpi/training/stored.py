"""Open a run folder, to use its policy."""

import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from distrcpi.errors import InputError
from distrcpi.model import Model
from distrcpi.policies.policy import Policy, as_rule
from distrcpi.policies.saved import load_rule
from distrcpi.simulator import Simulator
from distrcpi.simulators.loading import as_model, is_built_in, load_simulator, numbering, table_of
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
        changed = {name: self.about["parameters"][name] for name in self.about["changed"]}
        built = load_simulator(given or self.about["name"], changed)
        if self.about.get("average_reward") and table_of(built) is built:
            return replace(built, average_reward=True)
        rest = {name: value for name, value in self.about["parameters"].items() if name not in changed}
        if other := [name for name, value in rest.items() if plain(getattr(built, name, value)) != value]:
            raise InputError(
                f"{self.path} was trained with another value of {', '.join(other)} than the class now has by default. "
                "Pass an instance of the simulator."
            )
        return built

    def policy(self, simulator: Any = None, start: Any = None, trusted: Collection[str] = ()) -> Policy:
        best, marker = self.records[-1].best, self.settings["policy"]
        if simulator is None and not self._needs_simulator(marker if best == 0 else ""):
            model = Model(_Shape(self.about["n_actions"], self.about["size"], self.about["dtype"]))
        else:
            model = as_model(self.simulator(simulator))
        if (model.n_actions, model.size) != (self.about["n_actions"], self.about["size"]):
            raise InputError(f"{self.path} was trained on other actions or states than {model.name} has.")
        if self.about.get("numbering") not in (None, numbering(model.simulator)):
            raise InputError(f"{self.path} was trained on a table with other states or actions, or in another order.")
        if best:
            return Policy(model, load_rule(folder_of(self.path, best) / "policy.npz", trusted.__contains__))
        if marker == "given" and start is None:
            raise InputError(f"Nothing beat the policy that {self.path} started from. Pass that one as policy=.")
        return Policy(model, as_rule(start if marker == "given" else marker, model))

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
