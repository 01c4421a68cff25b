"""Kinds of problem that defeat simpler methods, with default settings and a small part of the default work."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import distrcpi
from distrcpi.exact import optimality_gap
from distrcpi.learning.online.policy import PolicyTrainer
from distrcpi.policies.greedy import GreedyPolicy
from distrcpi.simulators.loading import load_simulator
from tests.models import Queue

SUITE = Path(__file__).parents[2] / "scripts/suite"


@dataclass(frozen=True)
class Newsvendor(distrcpi.Simulator):
    """The order that is most often best in hindsight is 5. The best on average is 7."""

    n_actions = 15

    def reset(self, rng):
        return np.array([rng.random()])

    def step(self, state, action, rng):
        return 6.0 * min(action, rng.poisson(5.0)) - action, True


@dataclass(frozen=True)
class Lock(distrcpi.Simulator):
    """Twelve right moves in a row earn the only reward, which random actions find once in 4,000 tries."""

    n_actions = 2

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = state[0] + 1 if action == (state[0] * 5) % 7 % 2 else 0
        return 1.0 * (state[0] == 12), state[0] == 12


def test_noise_does_not_bias_the_choice():
    policy = distrcpi.train(Newsvendor(), iterations=2, workers=1).policy
    assert set(policy.predict(np.linspace(0.05, 0.95, 19))) == {7}


@pytest.mark.parametrize(
    "model", [load_simulator(f"{SUITE}/delayed_reward.py:DelayedReward", {}), Lock()], ids=["delayed", "sparse"]
)
def test_rewards_beyond_the_horizon_are_found(model):
    assert optimality_gap(model, distrcpi.train(model, iterations=4, workers=1).policy).percent < 1e-6


def test_the_hour_of_the_week_needs_no_features():
    assert distrcpi.train(f"{SUITE}/battery.py:Battery", iterations=3, workers=1).score.low > 0.98 * 20_490


def test_a_new_network_first_imitates_the_start(monkeypatch):
    def jagged(state):
        return int(state[0] in (1, 2, 5))

    improve = PolicyTrainer.improve
    imitations = []

    def watched(trainer, examples, stage):
        imitations.append(trainer.latest())
        improve(trainer, examples, stage)

    monkeypatch.setattr(PolicyTrainer, "improve", watched)
    model = distrcpi.train(Queue(), jagged, iterations=1, workers=1).policy.model
    states = np.arange(8)[:, None]
    assert distrcpi.CallablePolicy(model, imitations[0]).predict(states).tolist() == list(map(jagged, states))


def test_a_run_that_does_not_recover_from_a_collapse_goes_back_to_its_best_policy(monkeypatch):
    averaged = PolicyTrainer.averaged
    made = []

    def collapsing(trainer):
        made.append(averaged(trainer))
        return GreedyPolicy.constant(0, 1) if len(made) in (2, 3) else made[-1]

    monkeypatch.setattr(PolicyTrainer, "averaged", collapsing)
    result = distrcpi.train(Queue(), iterations=4, workers=1)
    assert result.history["rolled_out"].to_pylist() == [0, 0, 1, 2, 1]
    assert optimality_gap(Queue(), result.policy).percent < 0.2


def test_features_that_do_not_compile_get_the_work_of_plain_python():
    class SlowFeatures(Queue):
        def features(self, state):
            return np.array([{0: -1.0}.get(int(state[0]), 1.0), state[0]])

    result = distrcpi.train(SlowFeatures(), "random", iterations=2, workers=1)
    assert result.summary()["steps"] < 300_000 and result.evaluation.difference("policy", "start").low > 0
