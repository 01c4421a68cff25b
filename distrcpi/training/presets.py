"""The two methods, default and textbook: their default settings, and the parts that they assemble.

No other part of training asks which method is in use, or whether the model compiles.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from distrcpi.allocators import as_allocator
from distrcpi.allocators.auto import Auto
from distrcpi.core.arguments import as_state_count
from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.estimation.candidates import training_candidates
from distrcpi.estimation.horizons import HorizonProbe
from distrcpi.estimation.rollout_set import require_size
from distrcpi.estimation.states import StateSampler, sampled_states, visited_states
from distrcpi.evaluation.presets import allowance_for
from distrcpi.learning.choice import as_learner
from distrcpi.learning.labels import Labels, as_labels
from distrcpi.learning.learner import Learner
from distrcpi.learning.table import TableLearner
from distrcpi.models.model import Model
from distrcpi.policies.loading import as_policy
from distrcpi.simulators.table import simulated_table
from distrcpi.training.history import KEPT_EVIDENCE
from distrcpi.training.loop import Method
from distrcpi.training.parts.acceptance import AcceptAll, AcceptIfNoWorse
from distrcpi.training.parts.allocation import Allocation
from distrcpi.training.parts.fitting import Fitting
from distrcpi.training.parts.labelling import Labelling
from distrcpi.training.parts.sizes import DefaultSizes, GivenSize
from distrcpi.training.parts.states import DrawnStates, Exploration, FixedStates, GivenStates, StateSource
from distrcpi.training.parts.stopping import AfterIterations, Stopping, WhenStalled
from distrcpi.training.settings import Settings, checked

PLUGIN_LOADERS: dict[str, Callable[[Any], object]] = {
    "allocator": as_allocator,
    "labels": as_labels,
    "learner": as_learner,
}
"""For the plug-ins that can be made without a model."""
_COSTLY_STEPS = 1e5  # for one state; they take about as long as its share of four fits


class _Preset(NamedTuple):
    defaults: Settings
    labels_for_estimators: str
    """In place of the default labels, where the learner is a scikit-learn classifier."""
    assemble: Callable[[Model, Settings], Method]


def _default_method(model: Model, settings: Settings) -> Method:
    """Where steps are slow, several learners are tried. Where they are fast, several ways to label may be."""
    labels = settings["labels"]
    learner = settings["learner"]
    compiles = model.dynamics.compiles
    has_own_budget = settings["budget"] is not None
    return Method(
        # More where episodes end, since a good policy keeps away from the states that it must learn about.
        states=_states(model, settings, Exploration(endless=0.2, episodic=0.5)),
        allocation=_allocation(model, settings),
        labelling=Labelling(
            labels,
            tie_weight=0.1,
            reused_iterations=KEPT_EVIDENCE,
            variants=tuple(labels.variants()) if compiles else (),
            costly_steps=_COSTLY_STEPS if has_own_budget else math.inf,
        ),
        fitting=Fitting((learner,) if compiles else tuple(learner.variants()), warm_start=True),
        acceptance=AcceptIfNoWorse(counts_merged_steps=has_own_budget),
        stopping=_stopping(model, settings),
    )


def _textbook_method(model: Model, settings: Settings) -> Method:
    """That of Gabillon, Lazaric and Ghavamzadeh (2010)."""
    return Method(
        states=_states(model, settings, Exploration()),
        allocation=_allocation(model, settings),
        labelling=Labelling(settings["labels"]),
        fitting=Fitting((settings["learner"],), warm_start=False),
        acceptance=AcceptAll(),
        stopping=_stopping(model, settings),
    )


_DEFAULT = _Preset(
    defaults={"learner": "network", "labels": "soft", "paired": True},
    # An estimator gets a row for each action, and many resample rows, which very soft labels do not survive.
    labels_for_estimators="soft:temperature=0.5",
    assemble=_default_method,
)
_TEXTBOOK = _Preset(
    defaults={
        "learner": "network:hidden=10,steps=100,penalty=1e-5",
        "labels": "argmax",
        "paired": False,
        "sampling": "fixed",
        "iterations": 5,
    },
    labels_for_estimators="argmax",
    assemble=_textbook_method,
)


def _preset(settings: Settings) -> _Preset:
    return _TEXTBOOK if settings["textbook"] else _DEFAULT


def complete(model: Model, given: Mapping[str, Any]) -> Settings:
    """The given settings, checked against the model, with the preset's defaults for the others. Nothing is compiled."""
    settings = checked(given)
    preset = _preset(settings)
    settings["allocator"] = as_allocator(settings["allocator"])
    settings["learner"] = _learner(model, settings["learner"], preset)
    settings["labels"] = _labels(settings["labels"], settings["learner"], preset)
    if np.ndim(settings["states"]):
        settings["states"] = model.codec.states(settings["states"])
        as_state_count(len(settings["states"]))
    require_size(state_count(settings) or 1, training_candidates(model).per_state, settings["budget"] or 1)
    settings["policy"] = as_policy(settings["policy"], model)
    settings |= {name: value for name, value in preset.defaults.items() if settings[name] is None}
    settings["sampling"] = _sampling(model, settings)
    return settings


def assemble(model: Model, settings: Settings) -> Method:
    """From complete settings."""
    return _preset(settings).assemble(model, settings)


def given_states(settings: Settings) -> np.ndarray | None:
    return settings["states"] if isinstance(settings["states"], np.ndarray) else None


def state_count(settings: Settings) -> int | None:
    states = given_states(settings)
    return settings["states"] if states is None else len(states)


def sampler_of(settings: Settings) -> StateSampler:
    return visited_states if settings["sampling"] == "visited" else sampled_states


def sizes_are_ceilings(settings: Settings) -> bool:
    """Whether the given sizes are kept for when the default ones have stopped helping."""
    if settings["iterations"] is not None or settings["budget"] is None:
        return False
    return isinstance(as_allocator(settings["allocator"]), Auto)


def default_sizes(model: Model) -> DefaultSizes:
    """The first iteration's rollouts get as many steps as evaluation is allowed."""
    steps = allowance_for(model).steps
    if not model.dynamics.compiles:  # steps then do most good as single, short rollouts in many states
        probe = HorizonProbe(states=16, replicates=8)
        return DefaultSizes(steps, least_states=100, most_states=1000, least_budget=1, first_weight=0.37, probe=probe)
    states = 2000 if model.spaces.integer_states else 1000  # integer states repeat, and are then merged
    probe = HorizonProbe(states=128, replicates=32)
    return DefaultSizes(steps, least_states=states, most_states=states, least_budget=2, first_weight=0.01, probe=probe)


def _learner(model: Model, given: Any, preset: _Preset) -> Learner:
    if given is not None:
        return as_learner(given)
    if table := simulated_table(model.simulator):
        return TableLearner(table.n_states)
    return as_learner(preset.defaults["learner"])


def _labels(given: Any, learner: Learner, preset: _Preset) -> Labels:
    if given is not None:
        labels = as_labels(given)
        if learner.regresses not in (None, labels.regression):
            raise InputError('labels="regression" needs a regressor as the learner, and the other labels a classifier.')
        return labels
    if learner.regresses is None:
        return as_labels(preset.defaults["labels"])
    return as_labels("regression" if learner.regresses else preset.labels_for_estimators)


def _sampling(model: Model, settings: Settings) -> str:
    can_redraw = defines(model.simulator, "sample_state")
    if settings["sampling"] == "redrawn" and not can_redraw:
        raise InputError(f'sampling="redrawn" needs a sample_state method, and {model.name} has none. Use "visited".')
    if given_states(settings) is not None:
        if settings["sampling"] not in (None, "fixed"):
            raise InputError(f'sampling="{settings["sampling"]}" draws new states, so states must be a number.')
        return "fixed"
    if settings["sampling"] is not None:
        return settings["sampling"]
    return "redrawn" if can_redraw else "visited"


def _states(model: Model, settings: Settings, exploration: Exploration) -> StateSource:
    states = given_states(settings)
    if states is not None:
        return GivenStates(states)
    if settings["sampling"] == "fixed":
        return FixedStates(sampler_of(settings), exploration, GivenSize(settings["states"]), default_sizes(model))
    count = GivenSize(settings["states"], sizes_are_ceilings(settings))
    return DrawnStates(sampler_of(settings), exploration, count, default_sizes(model))


def _allocation(model: Model, settings: Settings) -> Allocation:
    budget = GivenSize(settings["budget"], sizes_are_ceilings(settings))
    return Allocation(settings["allocator"], budget, settings["horizon"], settings["paired"], default_sizes(model))


def _stopping(model: Model, settings: Settings) -> Stopping:
    if settings["iterations"] is None:
        return WhenStalled(model.objective.goal)
    return AfterIterations(settings["iterations"])
