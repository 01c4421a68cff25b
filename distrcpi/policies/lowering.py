"""Fitted scikit-learn models as arrays for our kernels. `fitted.py` checks the result.

Classes are matched exactly, since a subclass may predict differently.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from distrcpi.policies.predictors.base import Predictor
from distrcpi.policies.predictors.network import Network
from distrcpi.policies.predictors.svm import SupportVectors
from distrcpi.policies.predictors.trees import Trees


def lower(model: Any) -> Predictor | None:
    """None unless it is a known model behind nothing but scalers."""
    *steps, final = [step for _, step in model.steps] if _name(model) == "Pipeline" else [model]
    scalers = [scaler for step in steps if (scaler := _affine(step)) is not None]
    if _name(final) not in _LOWERINGS or len(scalers) < len(steps) or not hasattr(final, "n_features_in_"):
        return None
    shift, divisor = np.zeros(final.n_features_in_), np.ones(final.n_features_in_)
    for step_shift, step_divisor in scalers:
        shift, divisor = shift + step_shift * divisor, divisor * step_divisor
    return _LOWERINGS[_name(final)](final, shift, divisor)


def _name(model: Any) -> str:
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""


def _affine(step: Any) -> tuple[Any, Any] | None:
    """A scaler as x → (x − shift) / divisor."""
    match "skip" if step is None or isinstance(step, str) else _name(step):
        case "skip":
            return 0.0, 1.0
        case "StandardScaler":
            return step.mean_ if step.with_mean else 0.0, step.scale_ if step.with_std else 1.0
        case "RobustScaler":
            return step.center_ if step.with_centering else 0.0, step.scale_ if step.with_scaling else 1.0
        case "MinMaxScaler" if not step.clip:
            return -step.min_ / step.scale_, 1 / step.scale_
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return 0.0, step.scale_
    return None


def _with_zero_score(model: Any, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A two-class model has one output, the lead of the second class."""
    if hasattr(model, "classes_") and len(biases) == 1:
        return np.pad(weights, ((0, 0), (1, 0))), np.pad(biases, (1, 0))
    return weights, biases


def _as_leads(model: Any, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A classifier's last layer, less its first class's score. What classes share can be large enough to swamp,
    in float32, what tells them apart."""
    if not hasattr(model, "classes_"):
        return weights, biases
    weights, biases = _with_zero_score(model, weights.astype(float), biases.astype(float))
    return weights - weights[:, :1], biases - biases[0]


def _linear(model: Any, shift: np.ndarray, divisor: np.ndarray) -> Predictor | None:
    if not isinstance(model.coef_, np.ndarray):
        return None
    weights = np.atleast_2d(model.coef_).T
    weights, biases = _as_leads(model, weights, np.broadcast_to(model.intercept_, weights.shape[1]))
    return Network(shift, 1 / divisor, [weights], [np.array(biases, float)], "identity")


def _perceptron(model: Any, shift: np.ndarray, divisor: np.ndarray) -> Predictor | None:
    if model.out_activation_ == "exp":
        return None
    weights, biases, activation = list(model.coefs_), list(model.intercepts_), model.activation
    if activation == "logistic":  # σ(x) = (1 + tanh(x/2)) / 2
        for i in range(len(weights) - 1):
            weights[i], biases[i] = weights[i] / 2, biases[i] / 2
            weights[i + 1], biases[i + 1] = weights[i + 1] / 2, biases[i + 1] + weights[i + 1].sum(axis=0) / 2
    weights[-1], biases[-1] = _as_leads(model, weights[-1], biases[-1])
    return Network(shift, 1 / divisor, weights, biases, "tanh" if activation == "logistic" else activation)


def _joined(parts: list[Any], **rest: Any) -> Trees:
    """From each tree's (feature, threshold, children, values), in which a leaf's children are at most 0."""
    roots = np.cumsum([0, *(len(part[0]) for part in parts[:-1])])
    children = [
        np.where(part[2] > 0, part[2].astype(np.int64) + root, 0) for part, root in zip(parts, roots, strict=True)
    ]
    feature, threshold, _, values = map(np.concatenate, zip(*parts, strict=True))
    nodes: dict[str, Any] = {
        "feature": feature.clip(0).astype(np.int64),
        "threshold": threshold,
        "children": np.concatenate(children),
    }
    return Trees(roots=roots, values=values, **nodes, **rest)


def _forest(model: Any, shift: np.ndarray, divisor: np.ndarray) -> Predictor | None:
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    parts = [
        (t.feature, t.threshold, np.column_stack([t.children_left, t.children_right]), t.value[:, 0] / len(trees))
        for t in trees
    ]
    base, first_output = np.zeros(parts[0][3].shape[1]), np.zeros(len(trees), np.int64)
    return _joined(parts, shift=shift, divisor=divisor, single=True, base=base, first_output=first_output)


def _boosting(model: Any, shift: np.ndarray, divisor: np.ndarray) -> Predictor | None:
    if model.is_categorical_ is not None or model.loss not in ("log_loss", "squared_error"):
        return None
    trees = [predictor.nodes for stage in model._predictors for predictor in stage]
    parts = [
        (t["feature_idx"], t["num_threshold"], np.column_stack([t["left"], t["right"]]), t["value"][:, None])
        for t in trees
    ]
    start = np.ravel(model._baseline_prediction)
    base = _with_zero_score(model, start[None], start)[1]
    first_output = len(base) - len(start) + np.arange(len(trees)) % len(start)
    return _joined(parts, shift=shift, divisor=divisor, single=False, base=base, first_output=first_output)


def _support_vectors(model: Any, shift: np.ndarray, divisor: np.ndarray) -> Predictor | None:
    if model.kernel != "rbf" or model.break_ties or not isinstance(model.support_vectors_, np.ndarray):
        return None
    classes, reach = len(model.classes_), np.sqrt(model._gamma)
    owner, lead = np.arange(classes).repeat(model.n_support_), np.zeros((classes, classes))
    pull = np.zeros((len(owner), classes))
    pull[owner[:, None] != np.arange(classes)] = np.abs(model.dual_coef_).T.ravel()
    lead[np.triu_indices(classes, 1)] = model.intercept_ * (-1 if classes == 2 else 1)
    return SupportVectors(shift, divisor / reach, model.support_vectors_ * reach, owner, pull, lead)


_FORESTS = [
    f"{family}{task}"
    for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]
_LINEAR = (
    "LogisticRegression LogisticRegressionCV RidgeClassifier RidgeClassifierCV SGDClassifier Perceptron LinearSVC "
    "LinearDiscriminantAnalysis LinearRegression Ridge RidgeCV Lasso ElasticNet"
)
_LOWERINGS: dict[str, Callable[[Any, np.ndarray, np.ndarray], Predictor | None]] = {
    **dict.fromkeys(_LINEAR.split(), _linear),
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _perceptron),
    **dict.fromkeys(_FORESTS, _forest),
    **dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _boosting),
    **dict.fromkeys(("SVC", "NuSVC"), _support_vectors),
}
