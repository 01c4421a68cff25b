"""Any scikit-learn classifier, regressor or Pipeline as a learner, and any regressor as a critic."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from distrcpi.core.errors import blame
from distrcpi.learning.critics import BatchCriticLearner
from distrcpi.learning.examples import Examples
from distrcpi.learning.experience import Experience
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.policies.critic import Critic
from distrcpi.policies.fitted import checked_predictor, policy_of_trained
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.wrappers import Stacked
from distrcpi.processes import watchdog

_LEAST_SHARE = 0.02  # of a state's largest label weight; smaller ones are not worth a row
_MOST_REPETITIONS = 8


class _TrainingSet(NamedTuple):
    """An entry for each row."""

    features: np.ndarray
    target: np.ndarray
    weight: np.ndarray


class _Weighting(NamedTuple):
    """How an estimator is told the weights."""

    fit: Callable[[Pipeline, _TrainingSet, np.random.Generator], Pipeline]
    least_share: float
    """Of a state's largest label weight, for an action to get a row."""


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """Features are standardised first, unless the estimator is a Pipeline, which is used as it is."""

    estimator: BaseEstimator

    @property
    def regresses(self) -> bool:
        return is_regressor(self.estimator)

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        with _fitting(self.estimator):
            fit = self._regress if examples.regression else self._classify
            return fit(examples, _weighting_for(self.estimator), rng)

    def _classify(self, examples: Examples, weighting: _Weighting, rng: np.random.Generator) -> Policy:
        rows = _labelled_rows(examples, weighting.least_share)
        labels = rows.target
        if (labels == labels[0]).all():
            return GreedyPolicy.constant(labels[0], examples.features.shape[1])
        classifier = weighting.fit(_new_pipeline(self.estimator, rng), rows, rng)
        return policy_of_trained(classifier, examples.features)

    def _regress(self, examples: Examples, weighting: _Weighting, rng: np.random.Generator) -> Policy:
        """One regressor for each action."""
        regressors = []
        for tried, values in zip(examples.tried.T, examples.target.T, strict=True):
            rows = _TrainingSet(examples.features[tried], values[tried], examples.weight[tried])
            regressors.append(weighting.fit(_new_pipeline(self.estimator, rng), rows, rng))
        predictors = [checked_predictor(regressor, examples.features) for regressor in regressors]
        return GreedyPolicy(Stacked(predictors), np.array(examples.actions[0]), examples.features.shape[1])


@dataclass(frozen=True)
class EstimatorCritic(BatchCriticLearner):
    """With this, the method is CBMPI (Scherrer et al. 2015). Features and returns are standardised as above."""

    estimator: BaseEstimator

    def fit(self, experience: Experience, previous: Critic | None, rng: np.random.Generator) -> Critic:
        features, returns = experience.one_by_one()
        offset = returns.mean()
        unit = returns.std() or 1.0
        with _fitting(self.estimator):
            regressor = _new_pipeline(self.estimator, rng).fit(features, (returns - offset) / unit)
            return Critic(checked_predictor(regressor, features), np.array([offset, unit, returns.max()]))


def is_sklearn_regressor(candidate: object) -> bool:
    return isinstance(candidate, BaseEstimator) and is_regressor(candidate)


@contextmanager
def _fitting(estimator: BaseEstimator) -> Iterator[None]:
    by_step_name = config_context(enable_metadata_routing=False)  # how `_fit_weighted` passes the weights
    with watchdog.watching(0), threadpool_limits(1), by_step_name, warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        with blame(type(estimator).__name__):
            yield


def _new_pipeline(unfitted: BaseEstimator, rng: np.random.Generator) -> Pipeline:
    """Each step that the user left unseeded gets a seed."""
    estimator = clone(unfitted)
    pipeline = estimator if isinstance(estimator, Pipeline) else make_pipeline(StandardScaler(), estimator)
    seeds = {}
    for name, value in pipeline.get_params().items():
        if name.endswith("random_state") and value is None:
            seeds[name] = int(rng.integers(2**31))
    pipeline.set_params(**seeds)
    return pipeline


def _labelled_rows(examples: Examples, least_share: float) -> _TrainingSet:
    """A row for each pair whose label has enough weight. Its target is the action."""
    target = examples.target
    state, place = np.nonzero(target >= least_share * target.max(axis=1, keepdims=True))
    weight = examples.weight[state] * target[state, place]
    return _TrainingSet(examples.features[state], examples.actions[state, place], weight)


def _weighting_for(estimator: BaseEstimator) -> _Weighting:
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if has_fit_parameter(final, "sample_weight"):
        return _Weighting(_fit_weighted, _LEAST_SHARE)
    return _Weighting(_fit_repeated, least_share=1.0)


def _fit_weighted(pipeline: Pipeline, rows: _TrainingSet, rng: np.random.Generator) -> Pipeline:
    final_name, _ = pipeline.steps[-1]
    weights = {f"{final_name}__sample_weight": rows.weight / rows.weight.mean()}
    return pipeline.fit(rows.features, rows.target, **weights)


def _fit_repeated(pipeline: Pipeline, rows: _TrainingSet, rng: np.random.Generator) -> Pipeline:
    """Weights become repetitions, rounded at random."""
    count = len(rows.target)
    repetitions = np.floor(rows.weight / np.median(rows.weight) + rng.random(count))
    repeated = np.repeat(np.arange(count), repetitions.clip(0, _MOST_REPETITIONS).astype(int))
    return pipeline.fit(rows.features[repeated], rows.target[repeated])
