from dataclasses import replace

import numpy as np
import pytest
import sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import distrcpi
from distrcpi.models.model import Model
from distrcpi.policies import lowering
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.fitted import checked_predictor, policy_of_trained
from distrcpi.policies.loading import as_policy
from distrcpi.policies.predictors.network import Network
from distrcpi.policies.predictors.wrappers import Unlowered
from distrcpi.simulators import MountainCar

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
CAR = MountainCar(actions=9)
LOWERED = [
    *(MLPClassifier((7, 5), kind, max_iter=30, random_state=0) for kind in ("relu", "tanh", "logistic", "identity")),
    LogisticRegression(),
    RidgeClassifier(),
    DecisionTreeClassifier(random_state=0),
    RandomForestClassifier(15, random_state=0),
    ExtraTreesClassifier(10, max_depth=6, random_state=0),
    HistGradientBoostingClassifier(max_iter=15),
    SVC(C=30),
]
UNLOWERED = [
    KNeighborsClassifier(),
    BaggingClassifier(random_state=0),
    make_pipeline(PolynomialFeatures(), RidgeClassifier()),
]


@pytest.mark.parametrize("actions", [(2, 8), (0, 3, 4, 8)])
@pytest.mark.parametrize("estimator", LOWERED + UNLOWERED, ids=lambda e: type(e).__name__)
def test_the_policy_answers_as_the_estimator_does(estimator, actions):
    states, unseen = np.split(distrcpi.sample_states(CAR, 3000), [800])
    labels = np.array(actions)[(2 * states[:, 0] + 30 * states[:, 1] + 9).astype(int) % len(actions)]
    fitted = make_pipeline(RobustScaler(), MinMaxScaler(), StandardScaler(), estimator).fit(states, labels)
    policy = CallablePolicy(Model.of(CAR), as_policy(fitted, Model.of(CAR)))
    assert isinstance(policy.inner.predictor, Unlowered) == (estimator in UNLOWERED)
    answers = policy.predict(unseen)
    assert (answers != fitted.predict(unseen)).sum() <= 1
    assert [policy(state) for state in unseen[:70]] == answers[:70].tolist()


def test_an_unfitted_classifier_is_refused():
    with pytest.raises(distrcpi.InputError, match="fitted"):
        distrcpi.evaluate(CAR, LogisticRegression())


def far_from_zero(mean):
    """States that are not where the car's own lie, and a label for each third of the circle around their mean."""
    states = np.random.default_rng(0).normal(size=(3000, 2))
    return states + mean, (np.arctan2(*states.T) * 1.5 / np.pi + 1.5).astype(int)


@pytest.mark.parametrize("mean", [1e4, 1e6])
@pytest.mark.parametrize("estimator", [LinearDiscriminantAnalysis(), RidgeClassifier()], ids=type)
def test_a_linear_model_with_no_scaler_keeps_its_precision_and_its_kernel(estimator, mean):
    states, labels = far_from_zero(mean)
    fitted = estimator.fit(states, labels)
    assert (fitted.predict(states) == labels).mean() > 0.9
    for policy in (as_policy(fitted, Model.of(CAR)), policy_of_trained(fitted, states)):
        assert not isinstance(policy.predictor, Unlowered)
        assert (CallablePolicy(Model.of(CAR), policy).predict(states) != fitted.predict(states)).sum() <= 1


def test_a_regressor_with_no_scaler_keeps_its_kernel():
    states, _ = far_from_zero(1e6)
    assert isinstance(checked_predictor(LinearRegression().fit(states, states @ [1, -2] + 1e6), states), Network)


@pytest.mark.parametrize("middle", [PolynomialFeatures(), PCA(1)], ids=type)
def test_a_step_that_changes_the_number_of_features_after_a_scaler(middle):
    states, labels = far_from_zero(0)
    fitted = make_pipeline(StandardScaler(), middle, LogisticRegression()).fit(states, labels)
    for policy in (as_policy(fitted, Model.of(CAR)), policy_of_trained(fitted, states)):
        assert (CallablePolicy(Model.of(CAR), policy).predict(states) == fitted.predict(states)).all()


def test_a_lowering_that_disagrees_with_predict_is_not_used(monkeypatch):
    def mistaken(*arguments):
        network = lowering._linear(*arguments)
        return replace(network, weights=[-network.weights[0]])

    monkeypatch.setattr(lowering, "_LOWERINGS", dict.fromkeys(["RidgeClassifier", "LinearRegression"], mistaken))
    states, labels = far_from_zero(0)
    fitted = RidgeClassifier().fit(states, labels)
    for policy in (as_policy(fitted, Model.of(CAR)), policy_of_trained(fitted, states)):
        assert (CallablePolicy(Model.of(CAR), policy).predict(states) == fitted.predict(states)).all()
    assert isinstance(checked_predictor(LinearRegression().fit(states, labels), states), Unlowered)


def test_tied_votes_do_not_cost_a_forest_its_kernel():
    rng = np.random.default_rng(0)
    states = rng.integers(12, size=(600, 2)).astype(float)
    labels = rng.integers(3, size=600)
    forest = RandomForestClassifier(6, random_state=0).fit(states, labels)
    assert not isinstance(policy_of_trained(forest, states).predictor, Unlowered)


def test_metadata_routing_changes_nothing():
    def actions():
        sizes = {"states": 100, "budget": 6, "horizon": 60, "iterations": 1, "workers": 1}
        result = distrcpi.train(MountainCar(), learner="logistic", textbook=True, **sizes)
        return result.policy.predict(distrcpi.sample_states(CAR, 200)).tolist()

    expected = actions()
    assert len(set(expected)) > 1
    with sklearn.config_context(enable_metadata_routing=True):
        assert actions() == expected
