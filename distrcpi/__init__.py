"""Learn a decision policy from a simulator, by rollout classification-based policy iteration."""

import importlib
from typing import TYPE_CHECKING, Any

from distrcpi.core.errors import InputError, SimulatorError, WorkerError
from distrcpi.core.simulator import Simulator

__version__ = "0.1.0"

# Each is imported from its module on first use, so that `import distrcpi` and `distrcpi --help` do not wait for numba.
_HOMES = {
    "train": "training.train",
    "Result": "training.result",
    "Policy": "policies.base",
    "CallablePolicy": "policies.calling",
    "load_policy": "runs.stored",
    "evaluate": "evaluation.evaluate",
    "Evaluation": "evaluation.results",
    "PairedScores": "evaluation.results",
    "Score": "evaluation.scores",
    "Family": "simulators.family",
    "check": "checks.check",
    "Checked": "checks.check",
    "estimate_q": "estimation.queries",
    "QEstimates": "estimation.estimates",
    "sample_states": "estimation.queries",
    "Allocator": "allocators",
    "solve": "exact",
    "TabularMDP": "tabular.mdp",
    "export_policy": "exact.export",
    "sweep": "sweeps.run",
    "load_results": "sweeps.dataset",
    "report": "reports",
}
_PACKAGES = ("allocators", "exact", "simulators", "testing")
__all__ = ["InputError", "Simulator", "SimulatorError", "WorkerError"]
__all__ += list(_HOMES)

if TYPE_CHECKING:
    from distrcpi.allocators import Allocator as Allocator
    from distrcpi.checks.check import Checked as Checked
    from distrcpi.checks.check import check as check
    from distrcpi.estimation.estimates import QEstimates as QEstimates
    from distrcpi.estimation.queries import estimate_q as estimate_q
    from distrcpi.estimation.queries import sample_states as sample_states
    from distrcpi.evaluation.evaluate import evaluate as evaluate
    from distrcpi.evaluation.results import Evaluation as Evaluation
    from distrcpi.evaluation.results import PairedScores as PairedScores
    from distrcpi.evaluation.scores import Score as Score
    from distrcpi.exact import solve as solve
    from distrcpi.exact.export import export_policy as export_policy
    from distrcpi.policies.base import Policy as Policy
    from distrcpi.policies.calling import CallablePolicy as CallablePolicy
    from distrcpi.reports import report as report
    from distrcpi.runs.stored import load_policy as load_policy
    from distrcpi.simulators.family import Family as Family
    from distrcpi.sweeps.dataset import load_results as load_results
    from distrcpi.sweeps.run import sweep as sweep
    from distrcpi.tabular.mdp import TabularMDP as TabularMDP
    from distrcpi.training.result import Result as Result
    from distrcpi.training.train import train as train


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"distrcpi.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return importlib.import_module(f"distrcpi.{name}")
    raise AttributeError(f"module 'distrcpi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
