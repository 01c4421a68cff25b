"""Any scikit-learn classifier, regressor or Pipeline as a learner."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from distrcpi.core.errors import blame
from distrcpi.learning.examples import Examples
from distrcpi.learning.learner import Learner
from distrcpi.policies.base import Policy
from distrcpi.policies.fitted import checked_predictor, policy_of_trained
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.predictors.wrappers import Stacked

_LEAST_SHARE = 0.02  # of a state's largest label weight; smaller ones are not worth a row


@dataclass(frozen=True)
class EstimatorLearner(Learner):
    """Features are standardised first, unless the estimator is a Pipeline, which is used as it is."""

    estimator: Any

    @property
    def regresses(self) -> bool:
        return is_regressor(self.estimator)

    def fit(self, examples: Examples, previous: Policy | None, rng: np.random.Generator) -> Policy:
        by_step_name = config_context(enable_metadata_routing=False)  # how `_fitted` passes the weights
        with threadpool_limits(1), by_step_name, warnings.catch_warnings(), blame(type(self.estimator).__name__):
            warnings.simplefilter("ignore", ConvergenceWarning)
            return self._regress(examples, rng) if examples.regression else self._classify(examples, rng)

    def _classify(self, examples: Examples, rng: np.random.Generator) -> Policy:
        target, n_features = examples.target, examples.features.shape[1]
        least = _LEAST_SHARE if self._takes_weights else 1.0
        state, column = np.nonzero(target >= least * target.max(axis=1, keepdims=True))
        labels, weight = examples.actions[state, column], examples.weight[state] * target[state, column]
        if (labels == labels[0]).all():
            return GreedyPolicy.constant(labels[0], n_features)
        return policy_of_trained(self._fitted(examples.features[state], labels, weight, rng), examples.features)

    def _regress(self, examples: Examples, rng: np.random.Generator) -> Policy:
        """One regressor for each action."""
        models = [
            self._fitted(examples.features[rows], values[rows], examples.weight[rows], rng)
            for rows, values in zip(examples.tried.T, examples.target.T, strict=True)
        ]
        predictors = [checked_predictor(model, examples.features) for model in models]
        return GreedyPolicy(Stacked(predictors), np.array(examples.actions[0]), examples.features.shape[1])

    @property
    def _takes_weights(self) -> bool:
        final = self.estimator[-1] if isinstance(self.estimator, Pipeline) else self.estimator
        return has_fit_parameter(final, "sample_weight")

    def _fitted(self, features: np.ndarray, y: np.ndarray, weight: np.ndarray, rng: np.random.Generator) -> Any:
        model = clone(self.estimator)
        model = model if isinstance(model, Pipeline) else make_pipeline(StandardScaler(), model)
        unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        model.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})
        if self._takes_weights:
            return model.fit(features, y, **{f"{model.steps[-1][0]}__sample_weight": weight / weight.mean()})
        # Weights become repetitions, rounded at random.
        rows = np.repeat(
            np.arange(len(y)), np.floor(weight / np.median(weight) + rng.random(len(y))).clip(0, 8).astype(int)
        )
        return model.fit(features[rows], y[rows])
