"""A training run's settings, checked and with their defaults filled in."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.allocators import Allocator, as_allocator
from distrcpi.errors import InputError, real, unknown, whole
from distrcpi.identity import fingerprint
from distrcpi.learning.choice import as_learner
from distrcpi.learning.labels import Labels, as_labels
from distrcpi.learning.learner import Learner
from distrcpi.learning.table import TableLearner
from distrcpi.model import MAX_STEPS, Model
from distrcpi.policies.policy import as_rule
from distrcpi.policies.rules import FunctionRule, RandomRule, Rule
from distrcpi.simulator import defines
from distrcpi.simulators.loading import describe
from distrcpi.simulators.table import TableSimulator
from distrcpi.storage.files import NUMERICS, plain
from distrcpi.training.estimates import require_size

SAMPLINGS = ("fixed", "redrawn", "visited")
MAX_STATES = 10_000_000


@dataclass(frozen=True)
class Settings:
    """`states`, `budget`, `horizon` and `iterations` are None where the run is to choose them."""

    model: Model
    start: Rule
    allocator: Allocator
    labels: Labels
    learner: Learner
    states: int | None
    given_states: np.ndarray | None
    sampling: str
    budget: float | None
    horizon: int | None
    iterations: int | None
    paired: bool
    textbook: bool
    seed: int

    @property
    def start_name(self) -> str:
        if isinstance(self.start, RandomRule):
            return "random"
        return "baseline" if isinstance(self.start, FunctionRule) and self.start.function is None else "given"

    def identity(self) -> dict[str, Any]:
        """All that decides a run's numbers, apart from how many iterations it has."""
        model, simulator = self.model, describe(self.model.simulator)
        scalars = ("states", "sampling", "budget", "horizon", "paired", "textbook", "seed")
        parts = {"allocator": self.allocator, "labels": self.labels, "learner": self.learner}
        code = parts | {"simulator": model.simulator, "policy": self.start, "states": self.given_states}
        return plain(
            {"simulator": simulator["name"], "policy": self.start_name, "discount": model.discount}
            | {f"set.{name}": value for name, value in simulator["parameters"].items()}
            | {name: _title(part) for name, part in parts.items()}
            | {name: getattr(self, name) for name in scalars}
            | {"numerics": NUMERICS, "code": {name: fingerprint(part) for name, part in code.items()}}
        )


def _title(part: Any) -> str:
    shown = getattr(part, "estimator", part)
    text = repr(shown) if dataclasses.is_dataclass(shown) or hasattr(shown, "get_params") else type(shown).__name__
    return " ".join(text.split()) if " at 0x" not in text else type(shown).__name__


def resolve_settings(
    model: Model,
    *,
    policy: Any = None,
    allocator: Any = None,
    labels: Any = None,
    learner: Any = None,
    states: Any = None,
    sampling: str | None = None,
    budget: float | None = None,
    horizon: int | None = None,
    iterations: int | None = None,
    paired: bool | None = None,
    textbook: bool = False,
    seed: int = 0,
) -> Settings:
    textbook = flag("textbook", textbook)
    learner = as_learner(_default_learner(model, textbook) if learner is None else learner)
    regresses = getattr(learner, "regresses", None)
    labels = as_labels(labels or ("regression" if regresses else "argmax" if textbook else "soft"))
    if regresses not in (None, labels.regression):
        raise InputError('labels="regression" needs a regressor as the learner, and the other labels a classifier.')
    given = None if states is None or np.ndim(states) == 0 else model.as_states(states)
    count = None if states is None else whole("states", states if given is None else len(given), 1, MAX_STATES)
    budget = None if budget is None else real("budget", budget, 0, above=True)
    require_size(count or 1, model.n_actions, budget or 1)
    return Settings(
        model=model,
        start=as_rule(policy, model),
        allocator=as_allocator("auto" if allocator is None else allocator),
        labels=labels,
        learner=learner,
        states=count,
        given_states=given,
        sampling=_sampling(model, sampling, fixed=textbook or given is not None),
        budget=budget,
        horizon=None if horizon is None else whole("horizon", horizon, 1, MAX_STEPS),
        iterations=(5 if textbook else None) if iterations is None else whole("iterations", iterations, 0, 10_000),
        paired=not textbook if paired is None else flag("paired", paired),
        textbook=textbook,
        seed=whole("seed", seed, 0, 2**63 - 1),
    )


def _default_learner(model: Model, textbook: bool) -> Any:
    if isinstance(model.simulator, TableSimulator):
        return TableLearner(model.simulator.n_states)
    return "network:hidden=10" if textbook else "network"


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _sampling(model: Model, sampling: str | None, fixed: bool) -> str:
    spread = defines(model.simulator, "sample_state")
    if sampling is None:
        return "fixed" if fixed else "redrawn" if spread else "visited"
    if sampling not in SAMPLINGS:
        raise unknown("sampling", sampling, SAMPLINGS)
    if sampling == "redrawn" and not spread:
        raise InputError(f'sampling="redrawn" needs a sample_state method, and {model.name} has none. Use "visited".')
    return sampling
