"""What a cell can measure: the score that training reaches, or how often labels are wrong."""

import functools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from distrcpi.allocators.uniform import Uniform
from distrcpi.estimation.candidates import AllActions, training_candidates
from distrcpi.estimation.estimates import QEstimates
from distrcpi.estimation.horizons import discounted_horizon, time_price
from distrcpi.estimation.rollout_set import QEstimator, RolloutSet
from distrcpi.estimation.states import StateSampler, states_for_seed
from distrcpi.evaluation.presets import EpisodeCount, allowance_for
from distrcpi.evaluation.scores import Score
from distrcpi.executors.dispatch import Dispatcher
from distrcpi.learning.online.policy import OnlineLearner
from distrcpi.models.model import Model
from distrcpi.rollouts.tasks import RolloutSettings
from distrcpi.sweeps.policies import RunFiles, files_to_keep
from distrcpi.training.checkpoints import StoredHistory
from distrcpi.training.history import History
from distrcpi.training.methods import most_default_states
from distrcpi.training.presets import sampler_of
from distrcpi.training.settings import Settings
from distrcpi.training.train import run_training

_LABEL_STATES = 400
_LABEL_BUDGET = 10
_TRUTH_BUDGET = 4000


class Measurement(NamedTuple):
    """Each field is a column of the results. Those with a default belong to one measure."""

    score: float
    score_stderr: float | None
    unit: str
    higher_is_better: bool
    rollouts: int
    steps: int
    start_score: float | None = None
    measures: dict[str, float] | None = None
    best_iteration: int | None = None
    curve: list[float] | None = None
    wrong: float | None = None
    regret: float | None = None


class Measure(Protocol):
    def run(self, dispatcher: Dispatcher) -> Measurement: ...

    def most_rollouts(self, model: Model) -> float | None:
        """That its budget allows, or None where the run chooses its own sizes."""


@dataclass(frozen=True)
class TrainedScore:
    """The score of the policy that training ends with."""

    settings: Settings
    episodes: int | None

    def run(self, dispatcher: Dispatcher) -> Measurement:
        return self._train(dispatcher, History(self.settings["policy"]))

    def run_and_keep(self, dispatcher: Dispatcher) -> tuple[Measurement, RunFiles]:
        with tempfile.TemporaryDirectory() as folder:
            history = StoredHistory(Path(folder), dispatcher.model, self.settings)
            measurement = self._train(dispatcher, history)
            return measurement, files_to_keep(Path(folder), measurement.best_iteration or history.past.last.number)

    def _train(self, dispatcher: Dispatcher, history: History) -> Measurement:
        result = run_training(dispatcher, self.settings, history, final_episodes=self._final_episodes(dispatcher.model))
        summary = result.summary()
        return Measurement(
            score=summary["score"],
            score_stderr=result.score.stderr,
            unit=summary["unit"],
            higher_is_better=summary["higher_is_better"],
            rollouts=summary["rollouts"],
            steps=summary["steps"],
            start_score=summary["start_score"],
            measures={name: scores["policy"].mean for name, scores in result.evaluation.measures.items()} or None,
            best_iteration=summary["best_iteration"],
            curve=[iteration.verdict.performance.score for iteration in result.iterations],
        )

    def most_rollouts(self, model: Model) -> float | None:
        settings = self.settings
        if settings["budget"] is None or settings["iterations"] is None:
            return None
        if settings["states"] is None and isinstance(settings["learner"], OnlineLearner):
            return None
        states = settings["states"] or most_default_states(model)
        pairs = states * training_candidates(model).per_state
        return pairs * settings["budget"] * settings["iterations"]

    def _final_episodes(self, model: Model) -> EpisodeCount:
        if self.episodes:
            return EpisodeCount.exactly(self.episodes)
        return allowance_for(model).default_episodes


class WrongLabels:
    """How often the action that the allocator recommends has a true Q value below the best."""

    def __init__(self, settings: Settings, truth_budget: int | None) -> None:
        self.settings = settings
        self.states = settings["states"] or _LABEL_STATES
        self.budget = settings["budget"] or _LABEL_BUDGET
        self.truth_budget = truth_budget or _TRUTH_BUDGET

    def run(self, dispatcher: Dispatcher) -> Measurement:
        estimator = self._estimator(dispatcher)
        truth = _ground_truth(_for_truth(estimator), sampler_of(self.settings), self.states, self.truth_budget)
        estimates = estimator.estimate(RolloutSet(truth.states), self.settings["allocator"], self.budget)
        regret = _true_regret(estimates.best, truth)
        is_wrong = regret > 0
        share_wrong = float(is_wrong.mean())
        return Measurement(
            score=100 * share_wrong,
            score_stderr=Score.of(np.where(is_wrong, 100.0, 0.0)).stderr if self.states > 1 else None,
            unit="% wrong labels",
            higher_is_better=False,
            rollouts=estimates.rollouts,
            steps=estimates.steps,
            wrong=share_wrong,
            regret=float(regret.mean()),
        )

    def most_rollouts(self, model: Model) -> float | None:
        return self.states * model.spaces.n_actions * (self.budget + self.truth_budget)

    def _estimator(self, dispatcher: Dispatcher) -> QEstimator:
        settings = self.settings
        horizon = settings["horizon"] or discounted_horizon(dispatcher.model.objective)
        price = time_price(dispatcher, settings["policy"], settings["seed"])
        rollouts = RolloutSettings(settings["seed"], 0, horizon, settings["paired"], time_price=price)
        return QEstimator(dispatcher, settings["policy"], rollouts, AllActions(dispatcher.model))


def _for_truth(estimator: QEstimator) -> QEstimator:
    """Its draws are those of another stream, so that they are independent of the labels'."""
    return replace(estimator, settings=estimator.settings._replace(stream=1, paired=True))


@functools.lru_cache(maxsize=4)
def _ground_truth(estimator: QEstimator, sampler: StateSampler, count: int, budget: int) -> QEstimates:
    states = states_for_seed(sampler, estimator.dispatcher, estimator.policy, count, estimator.settings.seed)
    return estimator.estimate(RolloutSet(states), Uniform(), budget)


def _true_regret(recommended: np.ndarray, truth: QEstimates) -> np.ndarray:
    """In a state that the budget never reached, it is that of a random action."""
    of_recommended = truth.regret[np.arange(len(recommended)), recommended]
    of_random = truth.regret.mean(axis=1, where=np.isfinite(truth.regret))
    return np.where(recommended >= 0, of_recommended, of_random)
