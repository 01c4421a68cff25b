"""Actions in parts, against the same model with one number for each whole action."""

from dataclasses import dataclass

import numpy as np
import pytest

import distrcpi
from distrcpi.exact import optimality_gap

SIZES = (3, 2, 4)
DEMAND = (0.5, 0.3, 0.8)


@dataclass(frozen=True)
class Van(distrcpi.Simulator):
    """Three products share a van with room for four. Each shelf holds three."""

    n_actions = SIZES
    discount = 0.9
    unit = "cost"

    def reset(self, rng):
        return np.array([1, 1, 1])

    def allowed(self, stock, order, part):
        return order[: part + 1].sum() <= 4 and stock[part] + order[part] <= 3

    def step(self, stock, order, rng):
        cost = 2.0 if order.sum() else 0.0
        for k in range(3):
            left = stock[k] + order[k] - int(rng.random() < DEMAND[k])
            stock[k] = max(left, 0)
            cost += max(0.2 * left, -6.0 * left)
        return -cost, False

    def baseline(self, stock):
        return np.where(stock == 0, 1, 0)


class NumberedVan(Van):
    n_actions = 24

    def order(self, number):
        return np.array([number // 8, number // 4 % 2, number % 4])

    def allowed(self, stock, number):
        return self.order(number).sum() <= 4 and (stock + self.order(number)).max() <= 3

    def step(self, stock, number, rng):
        return VAN_STEP(self, stock, self.order(number), rng)

    def baseline(self, stock):
        return 8 * int(stock[0] == 0) + 4 * int(stock[1] == 0) + int(stock[2] == 0)


VAN_STEP = Van.step


class VanInPython(Van):
    def step(self, stock, order, rng):
        return {"answer": Van.step(self, stock, order, rng)}["answer"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    out = tmp_path_factory.mktemp("van")
    return distrcpi.train(Van(), iterations=3, workers=1, out=out), out


def test_the_exact_solution_is_that_of_numbered_actions():
    best, numbered = distrcpi.solve(Van()), distrcpi.solve(NumberedVan())
    assert best.values == pytest.approx(numbered.values)
    assert best.action([0, 0, 0]) == np.unravel_index(numbered.action([0, 0, 0]), SIZES)
    assert optimality_gap(Van(), "baseline").value == pytest.approx(optimality_gap(NumberedVan(), "baseline").value)


def test_episodes_are_those_of_numbered_actions_compiled_and_in_python():
    scores = [distrcpi.evaluate(kind(), "baseline", episodes=3, workers=1) for kind in (Van, NumberedVan, VanInPython)]
    assert str(distrcpi.check(Van())).startswith("Van passes: 24 actions, 3 features. It compiles")
    for other in scores[1:]:
        np.testing.assert_allclose(other.samples["policy"], scores[0].samples["policy"])
        assert other.steps == scores[0].steps


def test_a_first_parts_value_is_that_of_the_action_which_the_policy_makes_of_it():
    """Equal to rounding, so the rollouts are paired as those of whole actions are."""
    options = {"allocator": "uniform", "budget": 20, "workers": 1}
    in_parts = distrcpi.estimate_q(Van(), "baseline", [[0, 1, 0]], **options)
    numbered = distrcpi.estimate_q(NumberedVan(), "baseline", [[0, 1, 0]], **options)
    assert in_parts.states.tolist() == [[0, 1, 0]]
    np.testing.assert_allclose(in_parts.mean[0, :3], numbered.mean[0, [1, 9, 17]])


def test_a_rule_yields_to_the_parts_that_a_rollout_puts_before_its_own():
    def fill_up(stock):
        return np.array([0, 1, 3]) * (stock.sum() == 0)

    options = {"allocator": "uniform", "budget": 5, "horizon": 1, "workers": 1}
    in_parts = distrcpi.estimate_q(Van(), fill_up, [[0, 0, 0]], **options)
    numbered = distrcpi.estimate_q(NumberedVan(), "baseline", [[0, 0, 0]], **options)
    np.testing.assert_allclose(in_parts.mean[0, :3], numbered.mean[0, [7, 14, 21]])


def test_random_parts_are_drawn_apart_and_keep_to_the_constraints():
    policy = distrcpi.train(Van(), "random", iterations=0, workers=1).policy
    drawn = {tuple(order) for order in policy.predict(np.zeros((2000, 3), int))}
    assert drawn == {order for order in np.ndindex(SIZES) if sum(order) <= 4}


def test_training_finds_the_optimum(trained):
    result, _ = trained
    assert optimality_gap(Van(), "baseline").percent > 20
    assert optimality_gap(Van(), result.policy).percent < 0.5
    assert result.value([1, 1, 1]) == pytest.approx(distrcpi.solve(Van()).start_value, rel=0.05)


def test_a_stored_policy_gives_whole_actions(trained):
    result, out = trained
    policy = distrcpi.load_policy(out, Van)
    states = distrcpi.sample_states(Van(), 50)
    assert np.array_equal(policy.predict(states), [result.policy(state) for state in states])
    assert policy([0, 0, 0], mask=[[0, 0, 1], [1, 0], [0, 1, 0, 0]]).tolist() == [2, 0, 1]
    listing = distrcpi.export_policy(Van(), policy).to_pylist()[0]
    assert [listing[f"action_{k}"] for k in range(3)] == policy([1, 1, 1]).tolist()


def test_a_part_that_the_mask_forces_is_taken_whatever_the_network_says(trained):
    result, _ = trained
    stocks = np.array(list(np.ndindex(4, 4, 4)))
    orders = result.policy.predict(stocks)
    assert (stocks + orders).max() == 3 and orders.sum(axis=1).max() <= 4
    assert orders[(stocks == 3).any(axis=1)].any()


def test_workers_give_the_same_run(trained):
    result, _ = trained
    assert distrcpi.train(Van(), iterations=3, workers=2).score == result.score


def test_any_classifier_learns_the_parts():
    result = distrcpi.train(Van(), learner="tree", states=1000, budget=30, iterations=4, workers=1)
    assert optimality_gap(Van(), result.policy).percent < 2


def test_a_policy_with_float_states_and_no_mask_opens_without_its_simulator(tmp_path):
    class Aim(distrcpi.Simulator):
        n_actions = (2, 5)

        def reset(self, rng):
            return np.array([rng.random()])

        def step(self, state, action, rng):
            return -abs(action[0] - state[0]) - abs(action[1] - 3 * action[0]), True

    distrcpi.train(Aim(), iterations=1, workers=1, out=tmp_path)
    assert distrcpi.load_policy(tmp_path).predict([[0.1], [0.9]]).tolist() == [[0, 0], [1, 3]]
    assert "first part" in distrcpi.report(tmp_path).read_text()


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"n_actions": (3, 0)}, "size of a part"),
        ({"n_actions": ()}, "number of parts"),
        ({"allowed": lambda self, stock, order: True}, r"allowed\(self, state, action, part\)"),
        ({"action_features": lambda self, action: np.ones(1)}, "cannot have action_features"),
        ({"baseline": lambda self, stock: 1}, "has 3 parts"),
        ({"baseline": lambda self, stock: (2, 1, 2)}, r"action \[2 1 2\] in state \[1 1 1\], which is not allowed"),
        ({"allowed": lambda self, stock, order, part: order[0] == 2 and part == 0}, r"\[1 1 1\] after the parts \[2\]"),
        (
            {"step": lambda self, stock, order, rng: (stock[3], False)},
            r"Changed.step raised IndexError in state \[1 1 1\]",
        ),
    ],
)
def test_mistakes_are_named(members, message):
    with pytest.raises(distrcpi.InputError, match=message):
        distrcpi.check(type("Changed", (Van,), members)())
