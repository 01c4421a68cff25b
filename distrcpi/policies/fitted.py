"""Rules from fitted estimators. One runs in a kernel only if that answers as its `predict` does on some probes."""

import warnings
from typing import Any

import numpy as np

from distrcpi.compiler.simd import aligned
from distrcpi.core.errors import InputError, blame
from distrcpi.core.keys import key_of
from distrcpi.core.simulator import defines
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.foreign import Foreign
from distrcpi.policies.linear import PreciseLinear
from distrcpi.policies.lowering import lower
from distrcpi.policies.network import Network
from distrcpi.policies.scored import ScoredRule, Scorer

_PROBES = 3 * WIDTH
_TIE = 1e-4
"""Scores count as equal if they differ by less than this share of their usual spread."""
_ROUNDING = float(np.finfo(np.float32).eps)


def trained_rule(classifier: Any, features: np.ndarray) -> ScoredRule:
    """The policy of a classifier that was fitted to these (states, features)."""
    return ScoredRule(checked_scorer(classifier, features), _actions_of(classifier), features.shape[1])


def given_rule(classifier: Any, model: Model) -> ScoredRule:
    """The policy of a user's classifier. What it was fitted to is unknown, so the model's states are the probes."""
    actions = _actions_of(classifier)
    n_features = getattr(classifier, "n_features_in_", model.n_features)
    if len(actions) == 1:
        return ScoredRule.constant(actions[0], n_features)
    scorer = lower(classifier)
    if scorer is None or n_features != model.n_features:  # the latter is refused when the rule is bound
        return ScoredRule(Foreign(classifier), actions, n_features)
    probes = _features_of_some_states(model)
    if isinstance(scorer, Network) and len(scorer.weights) == 1:
        scorer = PreciseLinear(scorer)
    with blame("The policy"):
        return ScoredRule(_checked(scorer, classifier, probes), actions, n_features)


def checked_scorer(estimator: Any, features: np.ndarray) -> Scorer:
    """For a classifier or a regressor that was fitted to these (states, features)."""
    scorer = lower(estimator)
    if scorer is None:
        return Foreign(estimator)
    rows = np.linspace(0, len(features) - 1, min(len(features), _PROBES)).astype(int)
    return _checked(scorer, estimator, features[rows])


def _actions_of(classifier: Any) -> np.ndarray:
    classes = np.asarray(getattr(classifier, "classes_", ()))
    if not classes.size:
        raise InputError(f"A policy must be a fitted classifier, and this {type(classifier).__name__} is not.")
    if classes.ndim != 1 or classes.dtype.kind not in "biuf" or (classes != classes.astype(np.int64)).any():
        raise InputError(f"The classes of a policy must be actions 0, 1, 2, ..., not {classes[:5]}.")
    return classes.astype(np.int64)


def _features_of_some_states(model: Model) -> np.ndarray:
    return model.features(model.draw(key_of(0), 0, WIDTH, spread=defines(model.simulator, "sample_state")))


def _checked(scorer: Scorer, estimator: Any, probes: np.ndarray) -> Scorer:
    probes = np.asarray(probes, np.float64)
    if isinstance(scorer, Network):  # a scaler's own centre is kept
        scorer = scorer.centred_on(np.where(scorer.shift == 0, np.median(probes, axis=0), scorer.shift))
    with warnings.catch_warnings(action="ignore"):  # that an array has no column names
        answers = np.ravel(estimator.predict(probes))
    if hasattr(estimator, "classes_"):
        chosen = answers[:, None] == estimator.classes_
        agrees = _chooses(_scores(scorer, probes, len(estimator.classes_)), chosen.argmax(axis=1))
    else:
        agrees = np.allclose(_scores(scorer, probes, 1)[:, 0], answers, rtol=_ROUNDING, atol=_TIE * answers.std())
    return scorer if agrees else Foreign(estimator)


def _chooses(scores: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether each row's chosen column is its first best, or ties with that at a size that float32 can resolve."""
    best = scores.max(axis=1)
    doubt = best - scores[np.arange(len(scores)), chosen] + _ROUNDING * np.abs(best)
    tied = doubt <= _TIE * np.median(np.ptp(scores, axis=1))
    return bool(((scores.argmax(axis=1) == chosen) | tied).all())


def _scores(scorer: Scorer, probes: np.ndarray, n_scores: int) -> np.ndarray:
    """The kernel's (probes, scores)."""
    features, scores = np.zeros((probes.shape[1], _PROBES)), aligned(n_scores, _PROBES)
    features[:, : len(probes)] = probes.T
    scorer.bind(features, scores).run(len(probes))
    return scores[:, : len(probes)].T.astype(np.float64)
