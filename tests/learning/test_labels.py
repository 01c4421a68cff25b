from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor

import distrcpi
from distrcpi.learning.evidence import Evidence
from distrcpi.learning.labels import LABELS, as_labels
from distrcpi.simulators import MountainCar

REGRET = np.array([[0, 1, 3], [0.2, 0, np.inf], [0, 0, 0], [0, 0, 0], [0, 0, 2]])
EVIDENCE = Evidence(
    features=np.arange(5.0)[:, None],
    actions=np.tile(np.arange(3), (5, 1)),
    shortfall=REGRET,
    regret_stderr=np.full((5, 3), 0.3),
    count=np.full((5, 3), 30),
    current=np.array([2, 0, 1, -1, 1]),
    weight=np.ones(5),
    informative=np.array([True, True, False, False, True]),
)


def examples(name):
    return as_labels(name).examples(EVIDENCE, np.random.default_rng(0), 0.1)


def test_ties_keep_the_current_action_or_get_no_weight():
    made = examples("argmax")
    assert made.features.ravel().tolist() == [0, 1, 2, 4]
    assert made.target.argmax(axis=1).tolist() == [0, 1, 1, 1]
    assert made.weight.tolist() == [1, 1, 0.1, 1]


def test_significant_drops_a_state_within_noise():
    assert examples("significant").features.ravel().tolist() == [0, 2, 4]


def test_soft_weights_fall_with_regret():
    weights = np.exp(-REGRET[0] / 2)  # twice the median of the runner-up gaps 1, 0.2 and 2
    np.testing.assert_allclose(examples("soft").target[0], weights / weights.sum())


def test_cost_sensitive_weights_are_savings():
    made = examples("cost-sensitive")
    mass = made.target * made.weight[:, None]
    np.testing.assert_allclose(mass[:2] / mass[0, 0], np.array([[3, 2, 0], [0, 0.2, 0]]) / 3)


def test_an_action_estimated_above_the_choice_is_labelled_no_worse():
    ahead = replace(EVIDENCE.of_states(np.array([0])), shortfall=np.array([[-2.0, 0, 1]]))
    rng = np.random.default_rng(0)
    for name in ("soft", "cost-sensitive", "regression"):
        above, chosen, behind = as_labels(name).targets(ahead, rng)[0]
        assert above >= chosen > behind
    assert as_labels("argmax").targets(ahead, rng).tolist() == [[0, 1, 0]]
    assert not as_labels("significant").targets(ahead, rng).any()


def test_noise_is_relative_to_the_true_regrets():
    estimated = 1 + np.random.default_rng(0).normal(0, 0.3, 20_000)
    regret = np.column_stack([np.zeros_like(estimated), estimated])
    assert replace(EVIDENCE, shortfall=regret, regret_stderr=np.full(regret.shape, 0.3)).noise() == pytest.approx(
        0.3, abs=0.005
    )


@pytest.mark.parametrize(
    "choice",
    [{"labels": name} for name in LABELS]
    + [{"learner": name} for name in ("logistic", "neighbors", KNeighborsRegressor(), ExtraTreesRegressor(10))]
    + [{"learner": "online", "labels": name} for name in LABELS]
    + [{"allocator": "rspi"}],
    ids=str,
)
def test_every_way_to_a_policy_learns(choice):
    result = distrcpi.train(MountainCar(), states=300, budget=8, horizon=120, iterations=2, workers=1, **choice)
    assert result.score.mean < 130


def test_advantages_are_centred_on_the_actions_that_were_tried_and_not_scaled():
    np.testing.assert_allclose(examples("advantages").target[:2], [[4 / 3, 1 / 3, -5 / 3], [-0.1, 0.1, 0]])
