"""Actions that are amounts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distrcpi
from distrcpi.exact import optimality_gap
from distrcpi.policies.predictors.curves import Curve


class TopUp(distrcpi.Simulator):
    """The best amount fills the tank to 900. Any delivery costs 40, so near that level it is nothing."""

    n_actions = 1000
    quantities = True
    discount = 0.5
    unit = "cost"

    def reset(self, rng):
        return np.array([0])

    def step(self, state, amount, rng):
        cost = 100.0 + 40 * (amount > 0) + (state[0] + amount - 900) ** 2 / 400
        state[0] = (state[0] + 97) % 970
        return -cost, False


class Mixed(distrcpi.Simulator):
    """A supplier, in no order, and then an amount."""

    n_actions = (5, 200)
    quantities = (False, True)
    discount = 0.5

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        cost = (action[0] != 1 + 2 * state[0]) + ((action[1] - 50 - 100 * state[0]) / 50) ** 2
        state[0] = 1 - state[0]
        return -cost, False


def test_a_thousand_levels_are_learned_in_one_iteration_and_stored(tmp_path):
    distrcpi.train(TopUp(), iterations=1, workers=1, out=tmp_path)
    policy = distrcpi.load_policy(tmp_path)
    assert policy([873]) == 0
    assert optimality_gap(TopUp(), policy).percent < 1


def test_only_some_parts_are_amounts():
    actions = distrcpi.train(Mixed(), iterations=1, workers=1).policy.predict([[0], [1]])
    assert actions[:, 0].tolist() == [1, 3]
    assert actions[:, 1] == pytest.approx([50, 150], abs=6)


@given(st.integers(2, 2000), st.integers(0, 30), st.integers(0, 2**32))
def test_a_curve_can_prefer_any_level_and_unordered_values_are_free(levels, unordered, seed):
    curve = Curve.over(levels, unordered)
    basis = np.zeros((levels, curve.n_outputs))
    np.add.at(basis, (np.arange(levels)[:, None], curve.outputs), curve.factors)
    rng = np.random.default_rng(seed)
    peaked = -np.square(np.sqrt(np.arange(levels) + 0.5) - np.sqrt(rng.integers(levels) + 0.5))
    peaked[:unordered] = rng.normal(size=len(peaked[:unordered]))
    np.testing.assert_allclose(basis @ np.linalg.lstsq(basis, peaked)[0], peaked, atol=1e-2)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"quantities": (True, True)}, "one for each part"),
        ({"quantities": "yes"}, "True or False"),
        ({"n_actions": 10_001}, "levels"),
        ({"action_features": lambda self, action: np.ones(1)}, "Leave out quantities"),
    ],
)
def test_mistakes_are_named(members, message):
    with pytest.raises(distrcpi.InputError, match=message):
        distrcpi.check(type("Changed", (TopUp,), members)())
