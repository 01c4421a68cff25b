"""The critic's values against exact ones, and the runs that have another critic or none."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

import distrcpi
from distrcpi.exact import optimality_gap
from tests.models import Queue, numbers

LENGTHS = np.arange(4)[:, None]


class AverageQueue(Queue):
    average_reward = True


@dataclass(frozen=True)
class SlowQueue(distrcpi.Simulator):
    n_actions, average_reward = 2, True

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = min(max(state[0] + (1 if rng.random() < 0.47 - 0.02 * action else -1), 0), 60)
        return -(0.1 * state[0] + action), False


@dataclass(frozen=True)
class Offers(distrcpi.Simulator):
    """Take one of 40 offers, each from 0 to 9. The state is the number left, and the one at hand."""

    n_actions, discount = 2, 1.0

    def reset(self, rng):
        return np.array([40, 5])

    def step(self, state, action, rng):
        reward = state[1] if action else -0.1
        state[:] = state[0] - 1, rng.integers(10)
        return reward, action == 1 or state[0] == 0


def errors(model, result, states):
    exact = distrcpi.solve(model)
    return np.array([result.value(state) - exact.value(state) for state in states])


@pytest.mark.parametrize(
    ("model", "states", "tolerance"), [(Queue(), LENGTHS, 0.5), (Offers(), [[40, 5], [39, 2], [38, 9]], 0.1)]
)
def test_values_are_near_the_exact_ones_from_the_start_state_on(model, states, tolerance):
    result = distrcpi.train(model, iterations=3, workers=1)
    assert abs(errors(model, result, states)).max() < tolerance
    assert pickle.loads(pickle.dumps(result)).value(states[0]) == result.value(states[0])


def test_under_average_reward_the_differences_are_right():
    result = distrcpi.train(AverageQueue(), iterations=3, workers=1)
    assert np.ptp(errors(AverageQueue(), result, LENGTHS)) < 0.5 < result.value([0]) - result.value([3]) - 10


def test_searching_walkers_do_not_shift_relative_values():
    """Their states cost far more than the others', and yet all values must have one zero."""
    model = SlowQueue()
    result = distrcpi.train(model, iterations=4, workers=1)
    exact = distrcpi.solve(model)
    assert result.history["repeated"][3].as_py() > 0.85  # so the last iteration searched
    assert result.value([30]) - result.value([0]) == pytest.approx(exact.value([30]) - exact.value([0]), rel=0.1)


def test_a_table_has_values():
    result = distrcpi.train("race-car", iterations=3, workers=1)
    assert [result.value(0), result.value(1)] == pytest.approx([3.5, 2.5], abs=0.05)


def test_without_a_critic_rollouts_are_long_and_there_are_no_values():
    result = distrcpi.train(Queue(), critic=False, iterations=2, workers=1)
    assert optimality_gap(Queue(), result.policy).percent < 0.2
    assert result.history["horizon"].to_pylist() == [0, 44, 44]
    with pytest.raises(distrcpi.InputError, match="no critic"):
        result.value([0])


@pytest.mark.parametrize("critic", [ExtraTreesRegressor(5), KNeighborsRegressor(1, algorithm="kd_tree")], ids=str)
def test_any_regressor_carries_values_beyond_the_horizon_and_is_stored(critic, tmp_path):
    sizes = {
        "critic": critic,
        "learner": "tree",
        "labels": "argmax",
        "states": 1000,
        "budget": 100,
        "horizon": 8,
        "workers": 1,
    }
    whole = distrcpi.train(Queue(), iterations=6, **sizes)
    assert abs(errors(Queue(), whole, LENGTHS[:2])).max() < 2  # eight steps hold only -4 of the return of -15
    distrcpi.train(Queue(), iterations=3, out=tmp_path, **sizes)
    resumed = distrcpi.train(Queue(), iterations=6, out=tmp_path, **sizes)
    assert numbers(resumed.history) == numbers(whole.history) and resumed.value([1]) == whole.value([1])


@pytest.mark.parametrize("critic", [DecisionTreeClassifier(), 3, "forrest", "online:width=50"], ids=str)
def test_what_is_no_critic_is_refused(critic):
    with pytest.raises(distrcpi.InputError, match=r"critic|width"):
        distrcpi.train(Queue(), critic=critic)


def test_a_sweep_compares_critics():
    table = distrcpi.sweep({"simulator": Queue(), "critic": [True, False, "linear"], "iterations": 1, "states": 50})
    assert table["critic"].to_pylist() == ["false", "linear", "true"] and set(table["status"].to_pylist()) == {"ok"}
