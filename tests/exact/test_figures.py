"""Berkeley CS 188 Note 4, Gymnasium's toy-text models, and Zipkin's (2008) lost-sales optima."""

import gymnasium
import numpy as np
import pytest

import distrcpi
from distrcpi.exact import evaluate_policy, greedy_policy, optimality_gap, q_values
from distrcpi.exact.solvers import SOLVERS
from distrcpi.simulators import LostSales

SLOW = {"cool": "slow", "warm": "slow"}


def test_race_car_with_steps_left():
    stages = distrcpi.solve("race-car", horizon=2).stages
    assert [stage.values.tolist() for stage in stages] == [[2, 1, 0], [2.75, 1.75, 0]]
    assert [stages[0].action(state) for state in ("cool", "warm", "overheated")] == ["fast", "slow", None]


@pytest.mark.parametrize("method", ["auto", "linear", "iterative"])
def test_race_car_always_slow(method):
    assert evaluate_policy("race-car", SLOW, method=method).values == pytest.approx([2, 2, 0], abs=1e-6)


def test_race_car_policy_iteration_step_by_step():
    assert q_values("race-car", [2, 2, 0])[:2].tolist() == [[2, 3], [2, -10]]
    assert greedy_policy("race-car", [2, 2, 0]).tolist() == [1, 0, -1]
    first, second = distrcpi.solve("race-car", method="policy-iteration", policy=SLOW, trace=True).stages
    assert (first.policy.tolist(), second.policy.tolist()) == ([0, 0, -1], [1, 0, -1])
    assert first.values == pytest.approx([2, 2, 0])


@pytest.mark.parametrize("method", SOLVERS)
def test_small_optima(method):
    assert distrcpi.solve("race-car", method=method).values == pytest.approx([3.5, 2.5, 0], abs=1e-6)
    corridor = distrcpi.solve("corridor", method=method)
    assert [corridor.value(state) for state in "abcde"] == pytest.approx([10, 1, 0.1, 0.1, 1], abs=1e-6)
    assert [corridor.action(state) for state in "abcde"] == ["Exit", "West", "West", "East", "Exit"]


@pytest.mark.parametrize("method", SOLVERS)
@pytest.mark.parametrize(
    ("name", "discount", "value"),
    [
        ("FrozenLake-v1", 0.99, 0.542026),
        ("FrozenLake-v1", 1, 0.823529),
        ("CliffWalking-v1", 0.99, -12.247898),
        ("CliffWalking-v1", 1, -13),
    ],
)
def test_toy_text(method, name, discount, value):
    solution = distrcpi.solve(f"gym:{name}", discount, method)
    assert solution.start_value == pytest.approx(value, abs=1.6e-6)
    assert solution.error_bound <= 1e-6
    assert evaluate_policy(f"gym:{name}", solution.policy, discount).start_value == pytest.approx(value, abs=1e-5)


def test_frozen_lake_within_100_steps():
    solution = distrcpi.solve(gymnasium.make("FrozenLake-v1"), 1, horizon=100)
    assert solution.start_value == pytest.approx(0.744190, abs=1e-6)


ZIPKIN = {
    "poisson": {4: (4.04, 4.40), 9: (5.44, 6.09), 19: (6.68, 7.66), 39: (7.84, 9.11)},
    "geometric": {4: (9.82, 10.24), 9: (14.51, 15.50), 19: (19.22, 20.89), 39: (23.87, 26.21)},
}


@pytest.mark.parametrize("demand", ZIPKIN)
@pytest.mark.parametrize("penalty", [4, 9, 19, 39])
def test_zipkin(demand, penalty):
    costs = [-distrcpi.solve(LostSales(penalty, 1, lead, demand)).start_value for lead in (1, 2)]
    assert costs == pytest.approx(ZIPKIN[demand][penalty], abs=0.0051)


def test_lost_sales_with_lead_time_4():
    optimum = distrcpi.solve("lost-sales")
    assert (optimum.mdp.n_states, optimum.start_value) == (15_309, pytest.approx(-6.835942, abs=2e-6))


@pytest.mark.parametrize("name", ["race-car", "corridor", "gym:FrozenLake-v1"])
def test_training_finds_an_optimal_policy_and_rollouts_agree(name):
    optimum, policy = distrcpi.solve(name), distrcpi.train(name, workers=1).policy
    assert evaluate_policy(name, policy).values == pytest.approx(optimum.values, abs=3e-6)
    assert optimality_gap(name, policy).gap < 3e-6
    live = np.flatnonzero(optimum.policy >= 0)
    q = distrcpi.estimate_q(name, policy, live, allocator="uniform", budget=2000, workers=1)
    exact = q_values(name, optimum.values)[live]
    assert np.array_equal(q.count > 0, np.isfinite(exact))
    assert (np.abs(q.mean - exact) <= 4 * q.stderr + 2e-5)[q.count > 0].all()
