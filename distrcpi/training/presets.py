"""The settings that a user left open, by the default method or the textbook one."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from distrcpi.allocators import as_allocator
from distrcpi.core.arguments import as_state_count
from distrcpi.core.errors import InputError
from distrcpi.core.simulator import defines
from distrcpi.estimation.candidates import training_candidates
from distrcpi.estimation.rollout_set import require_size
from distrcpi.estimation.states import StateSampler, sampled_states, visited_states
from distrcpi.learning.choice import as_learner
from distrcpi.learning.critics import CriticLearner, as_critic
from distrcpi.learning.labels import Advantages, Labels, Regression, as_labels
from distrcpi.learning.learner import Learner
from distrcpi.learning.online.critic import OnlineCritic
from distrcpi.learning.online.policy import OnlineLearner
from distrcpi.learning.table import TableCritic, TableLearner
from distrcpi.models.model import Model
from distrcpi.models.spaces import MANY_ACTIONS
from distrcpi.policies.loading import as_policy
from distrcpi.simulators.table import simulated_table
from distrcpi.training.settings import Settings, checked

PLUGIN_LOADERS: dict[str, Callable[[Any], object]] = {
    "allocator": as_allocator,
    "labels": as_labels,
    "learner": as_learner,
    "critic": as_critic,
}
"""For the plug-ins that can be made without a model."""


class _Preset(NamedTuple):
    defaults: Settings
    network: str
    """The learner where the online one does not suit."""
    labels_for_networks: str
    labels_for_classifiers: str


_DEFAULT = _Preset(
    defaults={"learner": "online", "critic": True, "paired": True},
    network="network",
    labels_for_networks="soft",
    # An estimator gets a row for each action, and many resample rows, which very soft labels do not survive.
    labels_for_classifiers="soft:temperature=0.5",
)
_TEXTBOOK_NETWORK = "network:hidden=10,steps=100,penalty=1e-5"
_TEXTBOOK = _Preset(
    defaults={"learner": _TEXTBOOK_NETWORK, "critic": False, "paired": False, "sampling": "fixed"},
    network=_TEXTBOOK_NETWORK,
    labels_for_networks="argmax",
    labels_for_classifiers="argmax",
)
_TEXTBOOK_ITERATIONS = 5


def _preset(settings: Settings) -> _Preset:
    return _TEXTBOOK if settings["textbook"] else _DEFAULT


def complete(model: Model, given: Mapping[str, Any]) -> Settings:
    """The given settings, checked against the model, with the preset's defaults for the others. Nothing is compiled."""
    settings = checked(given)
    preset = _preset(settings)
    settings["allocator"] = as_allocator(settings["allocator"])
    settings["labels"] = None if settings["labels"] is None else as_labels(settings["labels"])
    settings["learner"] = _learner(model, settings, preset)
    settings["labels"] = _labels(settings["labels"], settings["learner"], preset)
    if np.ndim(settings["states"]):
        settings["states"] = model.codec.states(settings["states"])
        as_state_count(len(settings["states"]))
    require_size(state_count(settings) or 1, training_candidates(model).per_state, settings["budget"] or 1)
    settings["policy"] = as_policy(settings["policy"], model)
    settings |= {name: value for name, value in preset.defaults.items() if settings[name] is None}
    settings["critic"] = _critic(model, settings["critic"])
    settings["sampling"] = _sampling(model, settings)
    if settings["textbook"] and settings["iterations"] is None and (settings["effort"] or not settings["time_limit"]):
        settings["iterations"] = math.ceil(_TEXTBOOK_ITERATIONS * (settings["effort"] or 1))
        settings["effort"] = None
    return settings


def given_states(settings: Settings) -> np.ndarray | None:
    return settings["states"] if isinstance(settings["states"], np.ndarray) else None


def state_count(settings: Settings) -> int | None:
    states = given_states(settings)
    return settings["states"] if states is None else len(states)


def sampler_of(settings: Settings) -> StateSampler:
    return visited_states if settings["sampling"] == "visited" else sampled_states


def _learner(model: Model, settings: Settings, preset: _Preset) -> Learner | OnlineLearner:
    if model.spaces.n_pair_features:
        learner = as_learner(settings["learner"] or "online")
        if not isinstance(learner, OnlineLearner):
            raise InputError(f"{model.name} has pair_features, which only the online learner can use.")
        return learner
    if settings["learner"] is not None:
        return as_learner(settings["learner"])
    if table := simulated_table(model.simulator):
        return TableLearner(table.n_states)
    has_few_outputs = model.spaces.n_actions <= MANY_ACTIONS or bool(model.spaces.quantities)
    rates_every_action = has_few_outputs and model.action_features is None and not model.spaces.hides_mask
    has_open_sizes = has_open_states(settings) and settings["budget"] is None
    suits_online = rates_every_action and has_open_sizes and settings["labels"] in (None, Advantages())
    return as_learner(preset.defaults["learner"] if suits_online else preset.network)


def _labels(given: Labels | None, learner: Learner | OnlineLearner, preset: _Preset) -> Labels:
    if isinstance(learner, OnlineLearner):
        return given or Advantages()
    if given is None and learner.regresses is None:
        return as_labels(preset.labels_for_networks)
    if given is None:
        return as_labels("regression" if learner.regresses else preset.labels_for_classifiers)
    if learner.regresses not in (None, given.regression):
        raise InputError(
            'labels="regression" and "advantages" need a regressor as the learner, and the other labels a classifier.'
        )
    return Regression() if given == Advantages() else given


def _critic(model: Model, given: Any) -> CriticLearner:
    critic = as_critic(given)
    table = simulated_table(model.simulator)
    return TableCritic(table.n_states) if table and critic == OnlineCritic() else critic


def has_open_states(settings: Settings) -> bool:
    """Whether an iteration may draw as many new states as it likes, which small rounds need."""
    return settings["states"] is None and settings["sampling"] != "fixed"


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
