"""Learn a decision policy from a simulator, by rollout classification-based policy iteration."""

import importlib
from typing import TYPE_CHECKING, Any

from distrcpi.core.errors import InputError, SimulatorError, WorkerError
from distrcpi.core.simulator import Simulator

if TYPE_CHECKING:
    from distrcpi.allocators import Allocator
    from distrcpi.exact import solve
    from distrcpi.exact.export import export_policy
    from distrcpi.policies.base import Policy
    from distrcpi.reports import report
    from distrcpi.sweeps.dataset import load_results
    from distrcpi.sweeps.run import sweep
    from distrcpi.tabular.mdp import TabularMDP
    from distrcpi.training.check import check
    from distrcpi.training.estimates import QEstimates
    from distrcpi.training.queries import estimate_q, evaluate, sample_states
    from distrcpi.training.stored import load_policy
    from distrcpi.training.train import train

__version__ = "0.1.0"
__all__ = [
    "Allocator",
    "InputError",
    "Policy",
    "QEstimates",
    "Simulator",
    "SimulatorError",
    "TabularMDP",
    "WorkerError",
    "check",
    "estimate_q",
    "evaluate",
    "export_policy",
    "load_policy",
    "load_results",
    "report",
    "sample_states",
    "solve",
    "sweep",
    "train",
]

# Imported on first use, so that `import distrcpi` and `distrcpi --help` do not wait for numba.
_HOMES = {
    "Allocator": "allocators",
    "Policy": "policies.base",
    "QEstimates": "training.estimates",
    "estimate_q": "training.queries",
    "evaluate": "training.queries",
    "load_policy": "training.stored",
    "sample_states": "training.queries",
    "sweep": "sweeps.run",
    "load_results": "sweeps.dataset",
    "report": "reports",
    "check": "training.check",
    "export_policy": "exact.export",
    "solve": "exact",
    "TabularMDP": "tabular.mdp",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"distrcpi.{_HOMES[name]}"), name)
    if name in ("allocators", "exact", "simulators", "testing"):
        return importlib.import_module(f"distrcpi.{name}")
    raise AttributeError(f"module 'distrcpi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
