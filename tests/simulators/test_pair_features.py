"""One network scores each allowed action from the features of the pair."""

import numpy as np
import pytest

import distrcpi
from distrcpi.exact import optimality_gap


class Hide(distrcpi.Simulator):
    """The best of 500 actions is one that only the pair's features give away. It may be barred."""

    n_actions = 500
    discount = 0.5
    unit = "cost"

    def reset(self, rng):
        return np.array([rng.integers(40)])

    def allowed(self, state, action):
        return action % 7 != 0

    def pair_features(self, state, action):
        return np.array([abs(action - 173 * state[0] % 500), action % 3])

    def step(self, state, action, rng):
        cost = 1 + abs(action - 173 * state[0] % 500) ** 0.5
        state[0] = (state[0] + 1) % 40
        return -cost, False


class HideInPython(Hide):
    n_actions = 5

    def pair_features(self, state, action):
        return {"answer": Hide.pair_features(self, state, action)}["answer"]


def test_the_optimum_is_learned_stored_and_the_same_on_workers(tmp_path):
    result = distrcpi.train(Hide(), iterations=1, workers=1, out=tmp_path)
    assert optimality_gap(Hide(), result.policy).percent < 1e-6
    assert distrcpi.train(Hide(), iterations=1, workers=2).score == result.score
    with pytest.raises(distrcpi.InputError, match="your own simulator"):
        distrcpi.load_policy(tmp_path)
    policy = distrcpi.load_policy(tmp_path, Hide)
    assert policy.predict([[1], [2]]).tolist() == [173, 346]
    assert policy([1], mask=np.arange(500) > 174) == 176
    assert distrcpi.train(Hide(), iterations=2, workers=1, out=tmp_path).iterations[-1].number == 2


def test_plain_python_and_large_rounds_learn_too():
    assert not distrcpi.check(HideInPython()).compiled
    result = distrcpi.train(HideInPython(), states=50, budget=2, iterations=2, workers=1)
    assert optimality_gap(HideInPython(), result.policy).percent < 0.1


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"pair_features": lambda self, state, action: 1.0}, "1-D array"),
        ({"pair_features": lambda self, state, action: np.ones(1 + action % 2)}, "always as many"),
        ({"pair_features": lambda self, state, action: np.array([np.inf])}, "finite"),
        ({"action_features": lambda self, action: np.ones(1)}, "not both"),
    ],
)
def test_mistakes_are_named(members, message):
    with pytest.raises(distrcpi.InputError, match=message):
        distrcpi.check(type("Changed", (Hide,), members)())


def test_other_learners_are_refused():
    with pytest.raises(distrcpi.InputError, match="only the online learner"):
        distrcpi.train(Hide(), learner="tree")
