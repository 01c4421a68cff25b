"""Steps that differ in length: discounts and averages are per unit of time."""

from dataclasses import dataclass

import numpy as np
import pytest

import distrcpi
from distrcpi.exact import as_mdp, evaluate_policy, greedy_policy, optimality_gap

CHOOSING, WORKING = range(2)
SHORT, LONG = range(2)


@dataclass(frozen=True)
class Jobs(distrcpi.Simulator):
    """A short job earns 1 and takes 0.5. A long one earns 3, and takes 0.5 or, one time in five, 8: 2 on average.

    Choosing takes no time. The long job earns more per step, and less per unit of time.
    """

    average_reward: bool = True
    discount: float = 0.9
    n_actions = 2

    def reset(self, rng):
        return np.array([CHOOSING, SHORT])

    def step(self, state, action, rng):
        is_late = rng.random() < 0.2
        if state[0] == CHOOSING:
            state[0] = WORKING
            state[1] = action
            return 0.0, False, 0.0
        state[0] = CHOOSING
        if state[1] == SHORT:
            return 1.0, False, 0.5
        return 3.0, False, 8.0 if is_late else 0.5

    def baseline(self, state):
        return LONG


class JobsInPython(Jobs):
    def step(self, state, action, rng):
        return {"answer": Jobs.step(self, state, action, rng)}["answer"]


DISCOUNTED = Jobs(average_reward=False)
VALUES = {
    Jobs(): (2.0, 1.5),
    DISCOUNTED: (1 / (1 - 0.9**0.5), 3 / (1 - 0.8 * 0.9**0.5 - 0.2 * 0.9**8)),
}
"""Of always taking the short job, and always the long one."""


@pytest.mark.parametrize("model", VALUES)
def test_exact_values(model):
    short, long = VALUES[model]
    best = distrcpi.solve(model)
    assert abs(best.start_value - max(short, long)) <= best.error_bound + 1e-12 < 1e-6
    assert evaluate_policy(model, "baseline").start_value == pytest.approx(long)
    assert optimality_gap(model, lambda state: SHORT).value == pytest.approx(short)
    assert greedy_policy(model, best.values)[0] == best.action([CHOOSING, SHORT]) == np.argmax([short, long])


def test_another_discount_needs_the_simulator():
    assert evaluate_policy(Jobs(), "baseline", discount=0.9).start_value == pytest.approx(VALUES[DISCOUNTED][LONG])
    with pytest.raises(distrcpi.InputError, match="discount built in"):
        distrcpi.solve(as_mdp(DISCOUNTED), discount=0.5)
    with pytest.raises(distrcpi.InputError, match="cannot be simulated"):
        distrcpi.evaluate(as_mdp(DISCOUNTED), "random")


@pytest.mark.parametrize("model", VALUES)
def test_scores_hold_the_exact_values(model):
    scores = distrcpi.evaluate(model, {"short": lambda state: SHORT, "long": "baseline"}, workers=1)
    short, long = VALUES[model]
    assert scores["short"].mean == pytest.approx(short, rel=1e-5)
    assert abs(scores["long"].mean - long) < 3 * scores["long"].stderr < 0.01 * long
    assert scores.unit == ("reward per unit of time" if model.average_reward else "return")


def test_the_average_of_short_episodes_is_not_biased():
    """The mean of their ratios would be 1.57."""

    class Brief(Jobs):
        max_steps, warm_up = 100, 10

    scores = distrcpi.evaluate(Brief(), "baseline", episodes=20_000, workers=1)
    assert scores.steps["policy"].mean == 100
    assert abs(scores["policy"].mean - 1.5) < 3 * scores["policy"].stderr < 0.01


def test_python_gives_the_same_episodes():
    compiled, in_python = (
        distrcpi.evaluate(kind(False), "random", episodes=5, workers=1) for kind in (Jobs, JobsInPython)
    )
    assert distrcpi.check(Jobs()).compiled and not distrcpi.check(JobsInPython()).compiled
    np.testing.assert_allclose(in_python.samples["policy"], compiled.samples["policy"])


def test_paired_rollouts_give_the_exact_q_values():
    long = VALUES[DISCOUNTED][LONG]
    q = distrcpi.estimate_q(DISCOUNTED, "baseline", [[CHOOSING, SHORT]], allocator="uniform", budget=4000, workers=1)
    assert q.mean[0] == pytest.approx([1 + 0.9**0.5 * long, long], rel=0.02)


def test_rollouts_under_average_reward_are_charged_for_their_time():
    q = distrcpi.estimate_q(Jobs(), "baseline", [[CHOOSING, SHORT]], allocator="uniform", budget=20_000, horizon=10)
    assert q.mean[0] == pytest.approx([1 - 1.5 * 0.5, 0], abs=0.25)
    assert q.mean[0, SHORT] - q.mean[0, LONG] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("model", [Jobs(), Jobs(False, 0.99), Jobs(False, 0.5)])
def test_training_finds_the_optimum(model):
    result = distrcpi.train(model, "random", iterations=3, workers=1)
    assert optimality_gap(model, result.policy).percent < 1e-3
    if model.discount == 0.5:
        assert result.value([CHOOSING, LONG]) == pytest.approx(distrcpi.solve(model).start_value, rel=0.05)


def changed(step, **members):
    return type("Changed", (Jobs,), {"step": step, **members})


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, state, action, rng: (0.0, False, -1.0), "0 or more"),
        (lambda self, state, action, rng: (0.0, False, np.nan), "finite"),
        (lambda self, state, action, rng: (0.0, False, 1.0) if action else (0.0, False), "always"),
    ],
)
def test_a_bad_time_is_refused(step, message):
    with pytest.raises(distrcpi.SimulatorError, match=message):
        distrcpi.check(changed(step)())


@pytest.mark.parametrize("average_reward", [True, False])
def test_endless_steps_of_no_time_are_an_error(average_reward):
    def step(self, state, action, rng):
        state[0] = 1 - state[0]
        return -1.0 * action, False, 1.0 * action

    model = changed(step)(average_reward)
    with pytest.raises(distrcpi.SimulatorError, match="no time elapsed"):
        distrcpi.evaluate(model, lambda state: 0, workers=1)
    with pytest.raises(distrcpi.InputError, match="no time elapses"):
        distrcpi.solve(model)


def test_an_episode_lasts_until_the_discount_has_faded():
    """One of the policies has far shorter steps than the other, and its only reward comes late."""

    def step(self, state, action, rng):
        state[0] += 1000 if action else 1
        return 1.0 * (state[0] == 50_001), False, 10.0 if action else 0.001

    scores = distrcpi.evaluate(changed(step)(False), {"a": lambda state: 0, "b": "baseline"}, episodes=2, workers=1)
    assert scores["a"].mean == pytest.approx(0.9**50)
