"""Open a run folder, to use its policy."""

import os
from collections.abc import Collection
from pathlib import Path

from distrcpi.core.errors import InputError
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.loading import PolicyLike, as_policy
from distrcpi.policies.members import for_model
from distrcpi.runs.folder import RESULT, read_rows
from distrcpi.runs.iterations import IterationFiles
from distrcpi.runs.manifest import read_run_manifest
from distrcpi.runs.rebuilding import StoredSimulator
from distrcpi.simulators.loading import ModelLike, as_model


class StoredRun:
    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        manifest = read_run_manifest(self.path)
        self.settings = manifest["settings"]
        self.simulator = StoredSimulator(self.path, manifest)
        self.rows = read_rows(self.path)
        if not self.rows:
            raise self._no_policy()

    @property
    def best_iteration(self) -> int:
        return self.rows[-1].best

    def start(self, given: PolicyLike | None) -> PolicyLike | None:
        """The policy that the run started from. If that was the user's own, it is the `given` one."""
        return given if self.settings["policy"] == "given" else self.settings["policy"]

    def policy(
        self, simulator: ModelLike | None = None, start: PolicyLike | None = None, trusted: Collection[str] = ()
    ) -> CallablePolicy:
        """The best one. The arguments are those of `load_policy`."""
        if len(self.rows) == 1 and not (self.path / RESULT).exists():
            raise self._no_policy()
        model = self._model(simulator)
        if self.best_iteration:
            fitted = IterationFiles(self.path, self.best_iteration).policy(trusted.__contains__)
            return CallablePolicy(model, for_model(fitted, self.simulator.varied, model))
        start = self.start(start)
        if start is None:
            raise InputError(f"Nothing beat the policy that {self.path} started from. Pass that one as policy=.")
        return CallablePolicy(model, as_policy(start, model))

    def _model(self, simulator: ModelLike | None) -> Model:
        baseline_won = self.best_iteration == 0 and self.settings["policy"] == "baseline"
        if simulator is None and not (self.simulator.is_needed or baseline_won):
            return self.simulator.stand_in()
        return self.simulator.fitting(as_model(self.simulator.rebuild(simulator)))

    def _no_policy(self) -> InputError:
        return InputError(f"{self.path} holds no policy yet. Run the training command again to resume it.")


def load_policy(
    run_dir: str | os.PathLike,
    simulator: ModelLike | None = None,
    *,
    policy: PolicyLike | None = None,
    trusted: Collection[str] = (),
) -> CallablePolicy:
    """The best policy of a stored run. No code is run from the folder.

    Args:
        run_dir: The folder that `train` was given as `out`.
        simulator: Your own simulator, if it has `features`, `pair_features`, `allowed`, or a `baseline` that won.
            For a family it is always needed: the class gives the family's policy, and an instance that member's.
        policy: The policy that you started from, if that won.
        trusted: The names of your own classes inside a stored estimator.

    Example:
        >>> result = distrcpi.train("race-car", iterations=2, out="runs/car")
        >>> distrcpi.load_policy("runs/car").action("cool")
        'fast'
    """
    return StoredRun(run_dir).policy(simulator, policy, trusted)
