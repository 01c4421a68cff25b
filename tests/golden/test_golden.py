"""Results that a restructuring must not change, through the public interface alone.

They are compared to rounding, so that they hold on any CPU. A change that is meant to alter them raises `NUMERICS` and
stores them anew, with `python -m tests.golden.test_golden`.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import distrcpi

STORED = Path(__file__).with_name("results.json")
HISTORY = ("score", "rollouts", "steps", "budget", "horizon", "best")


@dataclass(frozen=True)
class Heater(distrcpi.Simulator):
    """A float state, discounted: keep a room at 20 degrees while the weather drifts."""

    n_actions, discount, max_steps, unit = 3, 0.9, 60, "cost"

    def reset(self, rng):
        return np.array([rng.uniform(14, 24), rng.uniform(0, 15)])

    def step(self, state, action, rng):
        state[0] += 0.1 * (state[1] - state[0]) + 1.2 * action + rng.normal(0, 0.3)
        state[1] += 0.05 * (8 - state[1]) + rng.normal(0, 0.5)
        return -math.sqrt(1 + (state[0] - 20) ** 2) - 0.2 * action, False

    def baseline(self, state):
        return 2 if state[0] < 17 else 0


@dataclass(frozen=True)
class Shop(distrcpi.Simulator):
    """An integer state with a mask, under average reward: order stock that arrives a step later."""

    n_actions, average_reward = 5, True

    def reset(self, rng):
        return np.array([2, 0])

    def step(self, state, action, rng):
        sold = min(state[0], rng.poisson(1.5))
        state[0], state[1] = state[0] - sold + state[1], action
        return 3.0 * sold - 0.3 * state[0] - 0.7 * (action > 0), False

    def allowed(self, state, action):
        return state[0] + state[1] + action <= 9

    def baseline(self, state):
        return 1 if state[0] + state[1] < 3 else 0


@dataclass(frozen=True)
class Seller(distrcpi.Simulator):
    """Episodes that end, in plain Python because of the dictionary: sell within eight offers."""

    n_actions, discount = 2, 1.0

    def reset(self, rng):
        return np.array([8.0, rng.random()])

    def step(self, state, action, rng):
        reward = {0: -0.02, 1: state[1]}[action]
        state[0], state[1] = state[0] - 1, rng.random()
        return reward, action == 1 or state[0] == 0

    def baseline(self, state):
        return int(state[1] > 0.3)


MODELS = {"float": Heater(), "integer": Shop(), "python": Seller()}


def q_estimates(model, **settings):
    states = distrcpi.sample_states(model, 6, seed=1)
    q = distrcpi.estimate_q(model, model.baseline, states, budget=20, horizon=25, seed=2, workers=1, **settings)
    names = ("mean", "stderr", "count", "best", "regret", "regret_stderr", "steps")
    return {"states": states} | {name: getattr(q, name) for name in names}


def short_run(model, **settings):
    result = distrcpi.train(model, states=60, budget=8, iterations=2, seed=3, workers=1, **settings)
    return {name: result.history[name].to_numpy() for name in HISTORY} | {
        "final score": result.score,
        "start's score": result.evaluation["start"],
        "actions": [result.policy(state) for state in distrcpi.sample_states(model, 20, seed=4)],
    }


EXPERIMENTS = {
    "paired estimates": q_estimates,
    "independent estimates": lambda model: q_estimates(model, allocator="successive-rejects", paired=False),
    "large rounds": lambda model: short_run(model, learner="network:steps=8"),  # a long fit amplifies rounding
    "textbook run": lambda model: short_run(model, textbook=True, learner="tree", horizon=25),
}
CASES = [f"{model}: {experiment}" for model in MODELS for experiment in EXPERIMENTS]


def results_of(case):
    model, experiment = case.split(": ")
    return {name: np.asarray(value, float) for name, value in EXPERIMENTS[experiment](MODELS[model]).items()}


@pytest.mark.parametrize("case", CASES)
def test_results_are_those_stored(case):
    found, stored = results_of(case), json.loads(STORED.read_text())[case]
    has_near_ties = case in ("float: large rounds", "python: large rounds")  # a float32 network on float states
    assert found.keys() == stored.keys()
    for name, value in found.items():
        np.testing.assert_allclose(
            value.ravel(), stored[name], rtol=2e-4 if has_near_ties else 1e-6, atol=1e-9, err_msg=name
        )


def test_two_of_the_models_compile_and_one_does_not():
    assert [distrcpi.check(model).compiled for model in MODELS.values()] == [True, True, False]


def store():
    def rounded(values):
        return [float(f"{value:.8g}") for value in values.ravel()]

    def entry(case):
        rows = [f"    {json.dumps(name)}: {json.dumps(rounded(value))}" for name, value in results_of(case).items()]
        return f"  {json.dumps(case)}: {{\n" + ",\n".join(rows) + "\n  }"

    STORED.write_text("{\n" + ",\n".join(map(entry, CASES)) + "\n}\n")


if __name__ == "__main__":
    store()
