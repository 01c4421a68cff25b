"""Learners by name."""

from typing import Any, Protocol

from distrcpi.core.errors import InputError
from distrcpi.learning.learner import Learner
from distrcpi.learning.online.policy import OnlineLearner
from distrcpi.plugins.names import resolve

LEARNERS = {
    "online": "distrcpi.learning.online.policy:OnlineLearner",
    "network": "distrcpi.learning.network:NetworkLearner",
    "mlp": "sklearn.neural_network:MLPClassifier",
    "logistic": "sklearn.linear_model:LogisticRegression",
    "tree": "sklearn.tree:DecisionTreeClassifier",
    "forest": "sklearn.ensemble:RandomForestClassifier",
    "boosting": "sklearn.ensemble:HistGradientBoostingClassifier",
    "svm": "sklearn.svm:SVC",
    "neighbors": "sklearn.neighbors:KNeighborsClassifier",
}


class UnfittedEstimator(Protocol):
    def fit(self, features: Any, targets: Any) -> Any: ...


LearnerLike = Learner | OnlineLearner | UnfittedEstimator | type | str


def as_learner(spec: LearnerLike) -> Learner | OnlineLearner:
    """A learner from a name with optional parameters, a `Learner`, or an unfitted scikit-learn estimator."""
    learner = resolve("learner", spec, LEARNERS)
    if isinstance(learner, Learner | OnlineLearner):
        return learner
    if not all(hasattr(learner, method) for method in ("fit", "predict", "get_params")):
        raise InputError(f"learner must be one of {', '.join(LEARNERS)}, or a scikit-learn estimator, not {spec!r}.")
    from distrcpi.learning.estimators import EstimatorLearner  # scikit-learn takes a second to import

    return EstimatorLearner(learner)
