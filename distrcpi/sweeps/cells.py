"""Run one cell, whole and in-process, on whichever worker gets it."""

import functools
import os
import socket
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from distrcpi.allocators.uniform import Uniform
from distrcpi.checks.trial import after_trial, with_random
from distrcpi.estimation.candidates import AllActions, training_candidates
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.horizons import discounted_horizon
from distrcpi.estimation.rollout_set import QEstimator, RolloutSet
from distrcpi.estimation.states import StateSampler, states_for_seed
from distrcpi.evaluation.presets import EpisodeCount, allowance_for
from distrcpi.evaluation.scores import Score
from distrcpi.executors.base import InProcess
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.models.model import Model
from distrcpi.policies.base import Policy
from distrcpi.policies.loading import as_policy
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.simulators.loading import as_model
from distrcpi.sweeps.grid import Grid
from distrcpi.training.history import History
from distrcpi.training.presets import complete, default_sizes, sampler_of
from distrcpi.training.settings import SETTINGS, Settings
from distrcpi.training.train import run_training

_LABEL_STATES = 400
_LABEL_BUDGET = 10
_TRUTH = 4000


class Measure(Protocol):
    def run(self, dispatcher: Dispatcher) -> dict[str, Any]:
        """The cell's columns of results."""

    def most_rollouts(self, model: Model) -> float | None:
        """That its budget allows, or None where the run chooses its own sizes."""


@dataclass(frozen=True)
class _Training:
    """The score of the policy that training ends with."""

    settings: Settings
    episodes: int | None

    def run(self, dispatcher: Dispatcher) -> dict[str, Any]:
        default = allowance_for(dispatcher.model).default_episodes
        count = EpisodeCount.exactly(self.episodes) if self.episodes else default
        result = run_training(dispatcher, self.settings, History(self.settings["policy"]), final_episodes=count)
        summary = result.summary()
        names = ("score", "start_score", "unit", "higher_is_better", "best_iteration", "rollouts", "steps")
        curve = [iteration.verdict.performance.score for iteration in result.iterations]
        return {name: summary[name] for name in names} | {"score_stderr": result.score.stderr, "curve": curve}

    def most_rollouts(self, model: Model) -> float | None:
        settings = self.settings
        if settings["budget"] is None or settings["iterations"] is None:
            return None
        states = settings["states"] or default_sizes(model).most_states
        return states * training_candidates(model).per_state * settings["budget"] * settings["iterations"]


class _Labels:
    """How often the action that the allocator recommends has a true Q value below the best."""

    def __init__(self, settings: Settings, truth: int | None) -> None:
        self.settings = settings
        self.states = settings["states"] or _LABEL_STATES
        self.budget = settings["budget"] or _LABEL_BUDGET
        self.truth = truth or _TRUTH

    def run(self, dispatcher: Dispatcher) -> dict[str, Any]:
        settings = self.settings
        horizon = settings["horizon"] or discounted_horizon(dispatcher.model.objective)
        rollouts = RolloutSettings(settings["seed"], 0, horizon, settings["paired"])
        estimator = QEstimator(dispatcher, settings["policy"], rollouts, AllActions(dispatcher.model))
        of_truth = replace(estimator, settings=rollouts._replace(iteration=1, paired=True))
        truth = _ground_truth(of_truth, sampler_of(settings), self.states, self.truth)
        estimates = estimator.estimate(RolloutSet(truth.states), settings["allocator"], self.budget)

        of_a_guess = truth.regret.mean(axis=1, where=np.isfinite(truth.regret))  # where the budget never reached
        regret = np.where(estimates.best >= 0, truth.regret[np.arange(self.states), estimates.best], of_a_guess)
        wrong = float((regret > 0).mean())
        return {
            "wrong": wrong,
            "regret": float(regret.mean()),
            "rollouts": estimates.rollouts,
            "steps": estimates.steps,
            "score": 100 * wrong,
            "score_stderr": Score.of(100.0 * (regret > 0)).stderr if self.states > 1 else None,
            "unit": "% wrong labels",
            "higher_is_better": False,
        }

    def most_rollouts(self, model: Model) -> float | None:
        return self.states * model.spaces.n_actions * (self.budget + self.truth)


@functools.lru_cache(maxsize=4)
def _ground_truth(estimator: QEstimator, sampler: StateSampler, count: int, budget: int) -> QEstimates:
    states = states_for_seed(sampler, estimator.dispatcher, estimator.policy, count, estimator.settings.seed)
    return estimator.estimate(RolloutSet(states), Uniform(), budget)


def run_cell(grid: Grid, number: int) -> dict[str, Any]:
    model, start, measure = _cell(grid, number)
    row = measure.run(_dispatcher_after_trial(model, start))
    return row | {"worker_host": socket.gethostname(), "worker_pid": os.getpid()}


def planned_rollouts(grid: Grid, number: int) -> float | None:
    model, _, measure = _cell(grid, number)
    return measure.most_rollouts(model)


def _cell(grid: Grid, number: int) -> tuple[Model, Policy, Measure]:
    values = {name: choice.value for name, choice in grid.choices(number).items()}
    model, start = _model_and_start(_Same(values["simulator"]), _Same(values["policy"]), values["discount"], grid)
    settings = complete(model, {name: values[name] for name in SETTINGS} | {"policy": start})
    if values["measure"] == "labels":
        return model, start, _Labels(settings, values["truth"])
    return model, start, _Training(settings, values["episodes"])


class _Same:
    """Makes any object a cache key, by identity."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.value is other.value


@functools.lru_cache(maxsize=4)
def _model_and_start(simulator: _Same, policy: _Same, discount: float | None, grid: Grid) -> tuple[Model, Policy]:
    """Shared by the cells of one grid. In another, the same object may hold other data."""
    model = as_model(simulator.value, discount)
    return model, as_policy(policy.value, model)


@functools.lru_cache(maxsize=4)
def _dispatcher_after_trial(model: Model, start: Policy) -> Dispatcher:
    return Dispatcher(after_trial(model, InProcess(), with_random(start)), InProcess())
