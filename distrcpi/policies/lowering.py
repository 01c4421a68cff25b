"""Fitted scikit-learn estimators as arrays for our kernels. `fitted.py` checks the result.

Types are matched exactly, since a subclass may predict differently.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from distrcpi.policies.predictors.base import Predictor
from distrcpi.policies.predictors.network import Network
from distrcpi.policies.predictors.svm import SupportVectors
from distrcpi.policies.predictors.trees import Trees

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


def lower(estimator: BaseEstimator) -> Predictor | None:
    """None unless it is a known estimator behind nothing but scalers."""
    *steps, final = _steps_of(estimator)
    scalers = [scaler for scaler in map(_as_scaler, steps) if scaler is not None]
    lowering = _LOWERINGS.get(_name(final))
    if lowering is None or len(scalers) < len(steps) or not hasattr(final, "n_features_in_"):
        return None
    return lowering(final, _composed(scalers, final.n_features_in_))


def _steps_of(estimator: BaseEstimator) -> list[BaseEstimator]:
    if _name(estimator) == "Pipeline":
        return [step for _, step in estimator.steps]
    return [estimator]


def _name(estimator: object) -> str:
    """Of its type, if that is scikit-learn's own."""
    kind = type(estimator)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else ""


# Scalers


class _Scaling(NamedTuple):
    """x → (x − shift) / divisor, for each feature."""

    shift: np.ndarray
    divisor: np.ndarray


def _as_scaler(step: BaseEstimator) -> _Scaling | None:
    zero = np.zeros(1)
    one = np.ones(1)
    if step is None or isinstance(step, str):  # "passthrough"
        return _Scaling(zero, one)
    match _name(step):
        case "StandardScaler":
            shift = step.mean_ if step.with_mean else zero
            divisor = step.scale_ if step.with_std else one
            return _Scaling(shift, divisor)
        case "RobustScaler":
            shift = step.center_ if step.with_centering else zero
            divisor = step.scale_ if step.with_scaling else one
            return _Scaling(shift, divisor)
        case "MinMaxScaler" if not step.clip:
            return _Scaling(-step.min_ / step.scale_, 1 / step.scale_)
        case "MaxAbsScaler" if not getattr(step, "clip", False):
            return _Scaling(zero, step.scale_)
    return None


def _composed(scalers: list[_Scaling], n_features: int) -> _Scaling:
    shift = np.zeros(n_features)
    divisor = np.ones(n_features)
    for scaler in scalers:
        shift = shift + scaler.shift * divisor
        divisor = divisor * scaler.divisor
    return _Scaling(shift, divisor)


# Linear estimators and perceptrons


class _Layer(NamedTuple):
    weights: np.ndarray
    """(inputs, outputs)"""
    biases: np.ndarray


def _linear(estimator: BaseEstimator, scaling: _Scaling) -> Predictor | None:
    if not isinstance(estimator.coef_, np.ndarray):
        return None
    weights = np.atleast_2d(estimator.coef_).T
    biases = np.broadcast_to(estimator.intercept_, weights.shape[1]).astype(float)
    return _network(estimator, scaling, [_Layer(weights, biases)], "identity")


def _perceptron(estimator: BaseEstimator, scaling: _Scaling) -> Predictor | None:
    if estimator.out_activation_ == "exp":
        return None
    layers = [_Layer(*layer) for layer in zip(estimator.coefs_, estimator.intercepts_, strict=True)]
    if estimator.activation == "logistic":
        return _network(estimator, scaling, _logistic_as_tanh(layers), "tanh")
    return _network(estimator, scaling, layers, estimator.activation)


def _logistic_as_tanh(layers: list[_Layer]) -> list[_Layer]:
    """By σ(x) = (1 + tanh(x/2)) / 2."""
    layers = list(layers)
    for i in range(len(layers) - 1):
        below = layers[i]
        above = layers[i + 1]
        layers[i] = _Layer(below.weights / 2, below.biases / 2)
        layers[i + 1] = _Layer(above.weights / 2, above.biases + above.weights.sum(axis=0) / 2)
    return layers


def _network(estimator: BaseEstimator, scaling: _Scaling, layers: list[_Layer], activation: str) -> Network:
    if hasattr(estimator, "classes_"):
        layers = [*layers[:-1], _as_leads(layers[-1])]
    weights = [layer.weights for layer in layers]
    biases = [layer.biases for layer in layers]
    return Network(scaling.shift, 1 / scaling.divisor, weights, biases, activation)


def _as_leads(last: _Layer) -> _Layer:
    """A classifier's last layer, with each output less the first.

    What the outputs share can be large enough to swamp, in float32, what tells them apart.
    """
    weights = _for_every_class(last.weights.astype(float))
    biases = _for_every_class(last.biases.astype(float))
    return _Layer(weights - weights[:, :1], biases - biases[0])


def _for_every_class(outputs: np.ndarray) -> np.ndarray:
    """With two classes the last axis has one entry, the lead of the second. The first then gets a 0."""
    if outputs.shape[-1] > 1:
        return outputs
    return np.insert(outputs, 0, 0, axis=-1)


# Trees


class _Tree(NamedTuple):
    """An entry for each node."""

    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    """(nodes, 2). Those of a leaf are at most 0."""
    values: np.ndarray
    """(nodes, outputs)"""


def _forest(estimator: BaseEstimator, scaling: _Scaling) -> Predictor | None:
    members = getattr(estimator, "estimators_", [estimator])
    trees = [_forest_tree(member, len(members)) for member in members]
    base = np.zeros(trees[0].values.shape[1])
    first_output = np.zeros(len(trees), np.int64)
    return _joined(trees, scaling, base, first_output, single=True)


def _forest_tree(member: BaseEstimator, n_trees: int) -> _Tree:
    tree = member.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    return _Tree(tree.feature, tree.threshold, children, tree.value[:, 0] / n_trees)


def _boosting(estimator: BaseEstimator, scaling: _Scaling) -> Predictor | None:
    """Each stage has a tree for each of the estimator's own outputs."""
    if estimator.is_categorical_ is not None or estimator.loss not in ("log_loss", "squared_error"):
        return None
    trees = [_boosted_tree(member.nodes) for stage in estimator._predictors for member in stage]
    own_base = np.ravel(estimator._baseline_prediction)
    base = _for_every_class(own_base) if hasattr(estimator, "classes_") else own_base
    added_outputs = len(base) - len(own_base)
    first_output = added_outputs + np.arange(len(trees)) % len(own_base)
    return _joined(trees, scaling, base, first_output, single=False)


def _boosted_tree(nodes: np.ndarray) -> _Tree:
    children = np.column_stack([nodes["left"], nodes["right"]])
    return _Tree(nodes["feature_idx"], nodes["num_threshold"], children, nodes["value"][:, None])


def _joined(
    trees: list[_Tree], scaling: _Scaling, base: np.ndarray, first_output: np.ndarray, *, single: bool
) -> Trees:
    """The nodes are numbered through all the trees."""
    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = [_renumbered(tree.children, root) for tree, root in zip(trees, roots, strict=True)]
    return Trees(
        shift=scaling.shift,
        divisor=scaling.divisor,
        single=single,
        base=base,
        roots=roots,
        first_output=first_output,
        feature=np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int64),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        children=np.concatenate(children),
        values=np.concatenate([tree.values for tree in trees]),
    )


def _renumbered(children: np.ndarray, root: int) -> np.ndarray:
    return np.where(children > 0, children.astype(np.int64) + root, 0)


# Support vector classifiers


def _support_vectors(estimator: BaseEstimator, scaling: _Scaling) -> Predictor | None:
    if estimator.kernel != "rbf" or estimator.break_ties or not isinstance(estimator.support_vectors_, np.ndarray):
        return None
    n_classes = len(estimator.classes_)
    owner = np.arange(n_classes).repeat(estimator.n_support_)
    weight = np.zeros((len(owner), n_classes))
    is_other_class = owner[:, None] != np.arange(n_classes)
    weight[is_other_class] = np.abs(estimator.dual_coef_).T.ravel()
    bias = np.zeros((n_classes, n_classes))
    sign = -1 if n_classes == 2 else 1  # with two classes, scikit-learn's intercept favours the second
    bias[np.triu_indices(n_classes, 1)] = estimator.intercept_ * sign
    root_gamma = np.sqrt(estimator._gamma)
    vectors = estimator.support_vectors_ * root_gamma
    return SupportVectors(scaling.shift, scaling.divisor / root_gamma, vectors, owner, weight, bias)


_LINEAR = (
    "LogisticRegression",
    "LogisticRegressionCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SGDClassifier",
    "Perceptron",
    "LinearSVC",
    "LinearDiscriminantAnalysis",
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "ElasticNet",
)
_FORESTS = (
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
)
_LOWERINGS: dict[str, Callable[[BaseEstimator, _Scaling], Predictor | None]] = {
    **dict.fromkeys(_LINEAR, _linear),
    **dict.fromkeys(("MLPClassifier", "MLPRegressor"), _perceptron),
    **dict.fromkeys(_FORESTS, _forest),
    **dict.fromkeys(("HistGradientBoostingClassifier", "HistGradientBoostingRegressor"), _boosting),
    **dict.fromkeys(("SVC", "NuSVC"), _support_vectors),
}
