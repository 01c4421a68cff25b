"""Policies from fitted estimators. One runs in a kernel only if that answers as its `predict` does on some probes."""

import warnings
from typing import Any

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

_PROBES = 3 * WIDTH
_TIE = 1e-4
"""Outputs count as equal if they differ by less than this share of their usual range."""
_ROUNDING = float(np.finfo(np.float32).eps)


def policy_of_trained(classifier: Any, features: np.ndarray) -> GreedyPolicy:
    """The policy of a classifier that was fitted to these (states, features)."""
    return GreedyPolicy(checked_predictor(classifier, features), _actions_of(classifier), features.shape[1])


def policy_of_given(classifier: Any, model: Model) -> GreedyPolicy:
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


def checked_predictor(estimator: Any, features: np.ndarray) -> Predictor:
    """For a classifier or a regressor that was fitted to these (states, features)."""
    predictor = lower(estimator)
    if predictor is None:
        return Unlowered(estimator)
    rows = np.linspace(0, len(features) - 1, min(len(features), _PROBES)).astype(int)
    return _checked(predictor, estimator, features[rows])


def _actions_of(classifier: Any) -> np.ndarray:
    classes = np.asarray(getattr(classifier, "classes_", ()))
    if not classes.size:
        raise InputError(f"A policy must be a fitted classifier, and this {type(classifier).__name__} is not.")
    if classes.ndim != 1 or classes.dtype.kind not in "biuf" or (classes != classes.astype(np.int64)).any():
        raise InputError(f"The classes of a policy must be actions 0, 1, 2, ..., not {classes[:5]}.")
    return classes.astype(np.int64)


def _features_of_some_states(model: Model) -> np.ndarray:
    return model.features(model.dynamics.sampled_states(key_of(0), 0, WIDTH))


def _checked(predictor: Predictor, estimator: Any, probes: np.ndarray) -> Predictor:
    probes = np.asarray(probes, np.float64)
    if isinstance(predictor, Network):  # a scaler's own centre is kept
        predictor = predictor.centred_on(np.where(predictor.shift == 0, np.median(probes, axis=0), predictor.shift))
    with warnings.catch_warnings(action="ignore"):  # that an array has no column names
        answers = np.ravel(estimator.predict(probes))
    if hasattr(estimator, "classes_"):
        chosen = answers[:, None] == estimator.classes_
        agrees = _chooses(_outputs(predictor, probes, len(estimator.classes_)), chosen.argmax(axis=1))
    else:
        agrees = np.allclose(_outputs(predictor, probes, 1)[:, 0], answers, rtol=_ROUNDING, atol=_TIE * answers.std())
    return predictor if agrees else Unlowered(estimator)


def _chooses(outputs: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether each row's chosen output is its first best, or ties with that at a size that float32 can resolve."""
    best = outputs.max(axis=1)
    doubt = best - outputs[np.arange(len(outputs)), chosen] + _ROUNDING * np.abs(best)
    tied = doubt <= _TIE * np.median(np.ptp(outputs, axis=1))
    return bool(((outputs.argmax(axis=1) == chosen) | tied).all())


def _outputs(predictor: Predictor, probes: np.ndarray, n_outputs: int) -> np.ndarray:
    """The kernel's (probes, outputs)."""
    features, outputs = np.zeros((probes.shape[1], _PROBES)), aligned(n_outputs, _PROBES)
    features[:, : len(probes)] = probes.T
    predictor.bind(features, outputs).run(len(probes))
    return outputs[:, : len(probes)].T.astype(np.float64)
