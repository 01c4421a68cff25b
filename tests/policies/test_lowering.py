import numpy as np
import pytest
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import distrcpi
from distrcpi.model import Model
from distrcpi.policies.foreign import Foreign
from distrcpi.policies.policy import Policy, as_rule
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
FOREIGN = [
    KNeighborsClassifier(),
    BaggingClassifier(random_state=0),
    make_pipeline(PolynomialFeatures(), RidgeClassifier()),
]


@pytest.mark.parametrize("classes", [(2, 8), (0, 3, 4, 8)])
@pytest.mark.parametrize("estimator", LOWERED + FOREIGN, ids=lambda e: type(e).__name__)
def test_the_policy_answers_as_the_estimator_does(estimator, classes):
    states, unseen = np.split(distrcpi.sample_states(CAR, 3000), [800])
    labels = np.array(classes)[(2 * states[:, 0] + 30 * states[:, 1] + 9).astype(int) % len(classes)]
    fitted = make_pipeline(RobustScaler(), MinMaxScaler(), StandardScaler(), estimator).fit(states, labels)
    policy = Policy(Model(CAR), as_rule(fitted, Model(CAR)))
    assert isinstance(policy.rule.scorer, Foreign) == (estimator in FOREIGN)
    answers = policy.predict(unseen)
    assert (answers != fitted.predict(unseen)).sum() <= 1
    assert [policy(state) for state in unseen[:70]] == answers[:70].tolist()


def test_an_unfitted_classifier_is_refused():
    with pytest.raises(distrcpi.InputError, match="fitted"):
        distrcpi.evaluate(CAR, LogisticRegression())
