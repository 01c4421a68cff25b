import itertools
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import distrcpi
from distrcpi import InputError, TabularMDP, solve
from distrcpi.compiler import Routine
from distrcpi.exact import as_mdp, evaluate_policy, optimality_gap
from distrcpi.exact.solvers import SOLVERS
from tests.models import Queue


def random_model(seed, states, actions, kind):
    rng = np.random.default_rng(seed)
    P = rng.random((states, actions, states)) * (rng.random((states, actions, states)) < 0.4)
    P[:, :, 0] += 0.05  # state 0 is always within reach, and is terminal under total reward
    R = rng.integers(-3, 3, (states, actions)).astype(float)
    undiscounted = {"average": {"average_reward": True}, "total": {"discount": 1, "terminal": [0]}}
    options = undiscounted.get(kind, {"discount": kind})
    return P / P.sum(axis=2, keepdims=True), R, options


def brute_force(P, R, kind):
    """The best over all policies, by dense algebra."""
    n, found = len(R), []
    for policy in itertools.product(range(R.shape[1]), repeat=n):
        chain, rewards = P[range(n), policy], R[range(n), policy]
        if kind == "average":
            found.append(np.linalg.matrix_power(chain, 2**12) @ rewards)
        elif kind == "total":
            chain[0] = rewards[0] = 0
            found.append(np.linalg.solve(np.eye(n) - chain, rewards))
        else:
            found.append(np.linalg.solve(np.eye(n) - kind * chain, rewards))
    return np.max(found, axis=0)


@pytest.mark.parametrize("kind", [0.0, 0.5, 0.99, "total", "average"])
@given(
    seed=st.integers(0, 9999),
    states=st.integers(2, 5),
    actions=st.integers(1, 3),
    tolerance=st.sampled_from([0.1, 1e-6]),
)
def test_every_method_is_within_its_bound(kind, seed, states, actions, tolerance):
    P, R, options = random_model(seed, states, actions, kind)
    truth = brute_force(P, R, kind)
    for method in SOLVERS:
        found = solve(TabularMDP.from_arrays(P, R, **options), method=method, tolerance=tolerance)
        assert found.error_bound <= tolerance
        answer = found.start_value if kind == "average" else found.values
        assert np.abs(answer - truth).max() <= found.error_bound + 1e-10


@pytest.mark.parametrize("options", [{"discount": 0.999}, {"discount": 1, "terminal": [0]}, {"average_reward": True}])
def test_a_long_sparse_path(options):
    n = 3000
    s = np.arange(n).repeat(2)
    moves = [
        sparse.csr_array((np.full(2 * n, p), (np.arange(2 * n), t)), (2 * n, n))
        for p, t in ((0.7, np.clip(s + np.tile([-1, 1], n), 0, n - 1)), (0.3, s))
    ]
    mdp = TabularMDP.from_arrays(
        moves[0] + moves[1], -1 - np.random.default_rng(0).random((n, 2)) * (s[::2, None] > 0), **options
    )
    default, other = solve(mdp), solve(mdp, method="policy-iteration")
    assert abs(default.start_value - other.start_value) <= default.error_bound + other.error_bound <= 2e-6


def test_the_forest_of_pymdptoolbox_has_its_true_values():
    wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
    forest = TabularMDP.from_arrays(np.stack([wait, cut], axis=1), [[0, 0], [0, 1], [4, 2]])
    assert solve(forest, 0.9, "value-iteration").values == pytest.approx([26.244, 29.484, 33.484], abs=1e-6)


def test_a_successor_listed_twice_adds_up():
    mdp = TabularMDP.from_transitions([("a", "go", "b", 0.25, 4), ("a", "go", "b", 0.75, 0)])
    assert solve(mdp).value("a") == pytest.approx(1)


@pytest.mark.parametrize("row", [np.full(3, 1 / 3, np.float32), [0.5, 0.5 - 3e-11, 0]])
def test_rounding_is_accepted(row):
    assert solve(TabularMDP.from_arrays([row] * 3, np.ones((3, 1))), 0.99).values == pytest.approx(100, abs=1e-6)


@pytest.mark.parametrize(
    ("row", "cause"), [([0.5, 0.49], "sum to 0.99"), ([1.5, -0.5], "negative"), ([np.nan, 1], "nan")]
)
def test_what_is_no_distribution_is_refused(row, cause):
    with pytest.raises(InputError, match=f"(?i)state 1, action 0.*{cause}"):
        TabularMDP.from_arrays([[1, 0], row], np.ones((2, 1)))


def test_endless_episodes_are_solved_or_explained():
    with pytest.raises(InputError, match="earns for ever"):
        solve("race-car", 1)
    with pytest.raises(InputError, match="never ends"):
        evaluate_policy("gym:CliffWalking-v1", [0] * 48, 1)
    idle = TabularMDP.from_transitions([("a", "quit", "out", 1, -1), ("a", "wait", "a", 1, 0)])
    assert (solve(idle, 1).value("a"), solve(idle, 1).action("a")) == (0, "wait")


def test_average_reward_on_a_cycle_and_on_separate_parts():
    cycle = TabularMDP.from_arrays([[0, 1], [1, 0]], [[1], [3]], average_reward=True)
    assert solve(cycle).start_value == pytest.approx(2)
    with pytest.raises(InputError, match="depends on where"):
        solve(TabularMDP.from_arrays(np.eye(2), [[1], [3]], average_reward=True))


@dataclass(frozen=True)
class Draws(distrcpi.Simulator):
    n_actions, discount = 6, 0.0

    def reset(self, rng):
        return np.array([-1 - rng.integers(2)])

    def step(self, state, action, rng):
        if action == 0:
            state[0] = rng.poisson(2.5) + rng.poisson(1.5)
        elif action == 1:
            state[0] = rng.binomial(6, 0.7)
        elif action == 2:
            state[0] = rng.geometric(0.6)
        elif action == 3:
            state[0] = rng.choice(4, p=np.array([0.0, 0.3, 0.0, 0.7]))
        elif action == 4:
            u = rng.random()
            state[0] = 0 if u < 0.2 else 1 if 0.5 > u else 2  # noqa: SIM300
        else:
            state[0] = rng.integers(1, 4)
        return float(state[0]), False


@pytest.mark.parametrize("plain", [False, True])
def test_enumeration_gives_each_law(plain, monkeypatch):
    if plain:
        monkeypatch.setattr("distrcpi.models.dynamics.try_bind", Routine)
    mdp = as_mdp(Draws())
    k = mdp.states[:, 0]
    laws = [
        stats.poisson(4).pmf(k),
        stats.binom(6, 0.7).pmf(k),
        stats.geom(0.6).pmf(k),
        0.3 * (k == 1) + 0.7 * (k == 3),
    ]
    laws += [0.2 * (k == 0) + 0.3 * (k == 1) + 0.5 * (k == 2), stats.randint(1, 4).pmf(k)]
    np.testing.assert_allclose(mdp.transitions[:6].toarray(), laws, atol=1e-12)
    np.testing.assert_allclose(mdp.rewards[:6], np.array(laws) @ k)
    assert mdp.start[:3].tolist() == [0.5, 0.5, 0]


def test_a_simulator_and_its_table_agree():
    score = distrcpi.evaluate(Queue(), "baseline", episodes=20_000, workers=1)["policy"]
    assert optimality_gap(Queue(), "baseline").value == pytest.approx(score.mean, abs=4 * score.stderr)


class Continuous(Queue):
    def serve(self, action, rng):
        return rng.random() * 2 < 1


@pytest.mark.parametrize(
    ("model", "cause"),
    [("mountain-car", "float states"), (Continuous(), "continuous draw"), (Queue(room=10**9), "more than 5,000")],
)
def test_what_cannot_be_enumerated_says_why(model, cause):
    with pytest.raises(InputError, match=cause):
        solve(model, max_states=5000)


def test_policies_of_a_simulator_and_of_its_table_both_find_their_states():
    model = distrcpi.simulators.LostSales(lead_time=2)
    table = as_mdp(model)
    for source in (model, table):
        policy = distrcpi.train(source, states=300, budget=20, horizon=20, iterations=1, workers=1).policy
        states = table.states if source is model else np.arange(table.n_states)
        assert optimality_gap(table, policy).value == optimality_gap(table, policy.predict(states)).value
    with pytest.raises(InputError, match="Pass the simulator"):
        optimality_gap(table, model.baseline)


def test_a_finite_horizon_gives_totals_not_averages(cli):
    assert "Start value at discount 1:" in cli("solve", "lost-sales", "--set", "lead_time=2", "--horizon", 3)[1]


def test_the_script_for_long_lead_times_agrees_with_solve():
    optimum = runpy.run_path(Path(__file__).parents[2] / "scripts/lost_sales_optimum.py")["optimum"]
    model = distrcpi.simulators.LostSales(lead_time=3, demand="geometric")
    low, high = optimum(model)
    assert low <= -solve(model).start_value <= high < low + 1e-4


def test_a_gap_is_not_taken_against_an_optimum_of_another_discount():
    with pytest.raises(InputError, match=r"at a discount of 0\.5, not 0\.9"):
        optimality_gap("race-car", {"cool": "slow", "warm": "slow"}, 0.9, optimum=solve("race-car"))


def test_a_gap_is_not_taken_against_an_optimum_with_a_horizon():
    with pytest.raises(InputError, match="solved with a horizon"):
        optimality_gap("race-car", {"cool": "slow", "warm": "slow"}, optimum=solve("race-car", horizon=1))
