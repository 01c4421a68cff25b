"""Policies from fitted estimators. One runs in a kernel only if that answers as its `predict` does on some probes."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np

from distrcpi.compiler.simd import aligned
from distrcpi.core.errors import InputError, blame
from distrcpi.core.keys import key_of
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.policies.lowering import lower
from distrcpi.policies.predictors.base import Predictor
from distrcpi.policies.predictors.linear import PreciseLinear
from distrcpi.policies.predictors.network import Network
from distrcpi.policies.predictors.wrappers import Unlowered

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_PROBES = 3 * WIDTH
_TIE = 1e-4
"""Outputs count as equal if they differ by less than this share of their usual range."""
_ROUNDING = float(np.finfo(np.float32).eps)


def policy_of_trained(classifier: BaseEstimator, features: np.ndarray) -> GreedyPolicy:
    """The policy of a classifier that was fitted to these (states, features)."""
    return GreedyPolicy(checked_predictor(classifier, features), _actions_of(classifier), features.shape[1])


def policy_of_given(classifier: BaseEstimator, model: Model) -> GreedyPolicy:
    """The policy of a user's classifier. What it was fitted to is unknown, so the model's states are the probes."""
    actions = _actions_of(classifier) - model.codec.first_action
    n_features = getattr(classifier, "n_features_in_", model.spaces.n_features)
    if len(actions) == 1:
        return GreedyPolicy.constant(actions[0], n_features)
    predictor = lower(classifier)
    if predictor is None or n_features != model.spaces.n_features:  # the latter is refused when the policy is bound
        return GreedyPolicy(Unlowered(classifier), actions, n_features)
    probes = _features_of_some_states(model)
    if isinstance(predictor, Network) and len(predictor.weights) == 1:
        predictor = PreciseLinear(predictor)
    with blame("The policy"):
        return GreedyPolicy(_checked(predictor, classifier, probes), actions, n_features)


def checked_predictor(estimator: BaseEstimator, features: np.ndarray) -> Predictor:
    """For a classifier or a regressor that was fitted to these (states, features)."""
    predictor = lower(estimator)
    if predictor is None:
        return Unlowered(estimator)
    rows = np.linspace(0, len(features) - 1, min(len(features), _PROBES)).astype(int)
    return _checked(predictor, estimator, features[rows])


def _actions_of(classifier: BaseEstimator) -> np.ndarray:
    classes = np.asarray(getattr(classifier, "classes_", ()))
    if not classes.size:
        raise InputError(f"A policy must be a fitted classifier, and this {type(classifier).__name__} is not.")
    are_numbers = classes.ndim == 1 and classes.dtype.kind in "biuf"
    if not are_numbers or (classes != classes.astype(np.int64)).any():
        raise InputError(f"The classes of a policy must be actions 0, 1, 2, ..., not {classes[:5]}.")
    return classes.astype(np.int64)


def _features_of_some_states(model: Model) -> np.ndarray:
    return model.features(model.dynamics.sampled_states(key_of(0), 0, WIDTH))


def _checked(predictor: Predictor, estimator: BaseEstimator, probes: np.ndarray) -> Predictor:
    """The predictor if it agrees with the estimator on the probes, and else the estimator itself."""
    probes = np.asarray(probes, np.float64)
    if isinstance(predictor, Network):
        predictor = _centred(predictor, probes)
    with warnings.catch_warnings(action="ignore"):  # that an array has no feature names
        answers = np.ravel(estimator.predict(probes))
    if hasattr(estimator, "classes_"):
        agrees = _classifies_alike(predictor, probes, answers, estimator.classes_)
    else:
        agrees = _regresses_alike(predictor, probes, answers)
    return predictor if agrees else Unlowered(estimator)


def _centred(network: Network, probes: np.ndarray) -> Network:
    """On the probes, except that a scaler's own centre is kept."""
    return network.centred_on(np.where(network.shift == 0, np.median(probes, axis=0), network.shift))


def _classifies_alike(predictor: Predictor, probes: np.ndarray, answers: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each answer's output is the first largest, or ties with that at a size that float32 can resolve."""
    outputs = _outputs(predictor, probes, len(classes))
    chosen = (answers[:, None] == classes).argmax(axis=1)
    largest = outputs.max(axis=1)
    shortfall = largest - outputs[np.arange(len(outputs)), chosen]
    usual_range = np.median(np.ptp(outputs, axis=1))
    is_tied = shortfall + _ROUNDING * np.abs(largest) <= _TIE * usual_range
    is_first = outputs.argmax(axis=1) == chosen
    return bool((is_first | is_tied).all())


def _regresses_alike(predictor: Predictor, probes: np.ndarray, answers: np.ndarray) -> bool:
    outputs = _outputs(predictor, probes, 1)[:, 0]
    return np.allclose(outputs, answers, rtol=_ROUNDING, atol=_TIE * answers.std())


def _outputs(predictor: Predictor, probes: np.ndarray, n_outputs: int) -> np.ndarray:
    """The kernel's (probes, outputs)."""
    features = np.zeros((probes.shape[1], _PROBES))
    features[:, : len(probes)] = probes.T
    outputs = aligned(n_outputs, _PROBES)
    predictor.bind(features, outputs).run(len(probes))
    return outputs[:, : len(probes)].T.astype(np.float64)
