"""A training run's settings, checked and with their defaults filled in."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from distrcpi.allocators import Allocator, as_allocator
from distrcpi.allocators.auto import Auto
from distrcpi.core.arguments import flag, one_of, real, whole
from distrcpi.core.errors import InputError
from distrcpi.core.objective import MAX_STEPS
from distrcpi.core.simulator import defines
from distrcpi.learning.choice import as_learner
from distrcpi.learning.labels import Labels, as_labels
from distrcpi.learning.learner import Learner
from distrcpi.learning.table import TableLearner
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.functions import BaselinePolicy
from distrcpi.policies.loading import as_policy
from distrcpi.policies.random_actions import RandomPolicy
from distrcpi.simulators.describing import describe
from distrcpi.simulators.table import TableSimulator
from distrcpi.storage.files import NUMERICS
from distrcpi.training.candidates import columns_of
from distrcpi.training.estimates import require_size
from distrcpi.usercode.identity import Identity, identify

SAMPLINGS = ("fixed", "redrawn", "visited")
MAX_STATES = 10_000_000


@dataclass(frozen=True)
class Settings:
    """`states`, `budget`, `horizon` and `iterations` are None where the run is to choose them."""

    model: Model
    start: Policy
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
        if isinstance(self.start, RandomPolicy):
            return "random"
        return "baseline" if isinstance(self.start, BaselinePolicy) else "given"

    @property
    def budget_is_ceiling(self) -> bool:
        """Whether the given sizes are kept for when the default ones have stopped helping."""
        return isinstance(self.allocator, Auto) and self.iterations is None and self.budget is not None

    def shown(self) -> dict[str, Any]:
        """With `identities`, all that decides a run's numbers, apart from how many iterations it has."""
        simulator = describe(self.model.simulator)
        scalars = ("states", "sampling", "budget", "budget_is_ceiling", "horizon", "paired", "textbook", "seed")
        return (
            {"simulator": simulator["name"], "policy": self.start_name, "discount": self.model.objective.discount}
            | {f"set.{name}": value for name, value in simulator["parameters"].items()}
            | {name: title_of(getattr(self, name)) for name in ("allocator", "labels", "learner")}
            | {name: getattr(self, name) for name in scalars}
            | {"numerics": NUMERICS}
        )

    def identities(self) -> dict[str, Identity]:
        """Of the settings that may hold the user's code or data."""
        parts = {"allocator": self.allocator, "labels": self.labels, "learner": self.learner}
        policy = getattr(self.start, "function", None) or self.start
        others = {"simulator": self.model.simulator, "policy": policy, "states": self.given_states}
        return {name: identify(part) for name, part in (parts | others).items()}


def title_of(part: Any) -> str:
    shown = getattr(part, "estimator", part)
    text = repr(shown) if dataclasses.is_dataclass(shown) or hasattr(shown, "get_params") else type(shown).__name__
    return " ".join(text.split()) if " at 0x" not in text else type(shown).__name__


CHECKS: dict[str, Callable[[Any], Any]] = {
    "policy": lambda value: value,
    "allocator": as_allocator,
    "labels": as_labels,
    "learner": as_learner,
    "states": lambda value: value if np.ndim(value) else whole("states", value, 1, MAX_STATES),
    "sampling": lambda value: one_of("sampling", value, SAMPLINGS),
    "budget": lambda value: real("budget", value, 0, above=True),
    "horizon": lambda value: whole("horizon", value, 1, MAX_STEPS),
    "iterations": lambda value: whole("iterations", value, 0, 10_000),
    "paired": lambda value: flag("paired", value),
    "textbook": lambda value: flag("textbook", value),
    "seed": lambda value: whole("seed", value, 0, 2**63 - 1),
}
"""What can be said of each setting without a model."""


def resolve_settings(model: Model, **given: Any) -> Settings:
    """From any of the settings in `CHECKS`. None asks for the default."""
    chosen = {name: CHECKS[name](value) for name, value in given.items() if value is not None}
    textbook, states = chosen.get("textbook", False), chosen.get("states")
    learner = chosen.get("learner") or as_learner(_default_learner(model, textbook))
    regresses = getattr(learner, "regresses", None)
    labels = chosen.get("labels") or as_labels(_default_labels(regresses, textbook))
    if regresses not in (None, labels.regression):
        raise InputError('labels="regression" needs a regressor as the learner, and the other labels a classifier.')
    listed = model.codec.states(states) if np.ndim(states) else None  # type: ignore[arg-type]
    count = states if listed is None else CHECKS["states"](len(listed))
    require_size(count or 1, columns_of(model), chosen.get("budget", 1))
    return Settings(
        model=model,
        start=as_policy(chosen.get("policy"), model),
        allocator=chosen.get("allocator") or as_allocator("auto"),
        labels=labels,
        learner=learner,
        states=count,
        given_states=listed,
        sampling=_sampling(model, chosen.get("sampling"), fixed=textbook or listed is not None),
        budget=chosen.get("budget"),
        horizon=chosen.get("horizon"),
        iterations=chosen.get("iterations", 5 if textbook else None),
        paired=chosen.get("paired", not textbook),
        textbook=textbook,
        seed=chosen.get("seed", 0),
    )


def _default_learner(model: Model, textbook: bool) -> Any:
    if isinstance(model.simulator, TableSimulator):
        return TableLearner(model.simulator.n_states)
    return "network:hidden=10,steps=100,penalty=1e-5" if textbook else "network"


def _default_labels(regresses: bool | None, textbook: bool) -> str:
    if regresses or textbook:
        return "regression" if regresses else "argmax"
    # An estimator gets a row for each action, and many resample rows, which very soft labels do not survive.
    return "soft" if regresses is None else "soft:temperature=0.5"


def _sampling(model: Model, sampling: str | None, fixed: bool) -> str:
    spread = defines(model.simulator, "sample_state")
    if sampling is None:
        return "fixed" if fixed else "redrawn" if spread else "visited"
    if sampling == "redrawn" and not spread:
        raise InputError(f'sampling="redrawn" needs a sample_state method, and {model.name} has none. Use "visited".')
    return sampling
