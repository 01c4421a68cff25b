"""A score estimates the objective that it names, or there is none."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import distrcpi
from distrcpi.evaluation.scores import Score
from distrcpi.exact import evaluate_policy, optimality_gap
from scripts.interval_coverage import Coin, FarGoal, Queue, covered


def score_of(simulator, policy="random", **options):
    return distrcpi.evaluate(simulator, policy, workers=1, **options)["policy"]


@pytest.mark.parametrize(("model", "exact"), [(Queue(0.82), 0.82 / 0.18), (Queue(0.96), 24), (FarGoal(2000), 2000)])
def test_intervals_cover(model, exact):
    assert covered(model, exact, range(12)) >= 10


class Steady(Coin):
    def step(self, state, action, rng):
        state[0] += 1
        return 0.3, False


@dataclass(frozen=True)
class Cut(Steady):
    max_steps: int = 1000


def test_only_the_users_max_steps_cuts_a_discounted_return():
    assert score_of(Steady(0.999), episodes=2).mean == pytest.approx(300, rel=1e-7)
    cut = distrcpi.evaluate(Cut(0.999), "random", episodes=2, workers=1)
    assert cut["policy"].mean == pytest.approx(300 * (1 - 0.999**1000))
    assert "of at most 1,000 steps" in repr(cut)


def test_q_values_are_whole_by_default():
    q = distrcpi.estimate_q(Steady(0.9999), "random", [[0]], budget=2, workers=1)
    assert q.mean[0, 0] == pytest.approx(3000, rel=1e-5)
    q = distrcpi.estimate_q(FarGoal(2000), "random", [[0]], budget=4000, workers=1)
    assert q.mean[0, 0] == pytest.approx(-2000, abs=3 * q.stderr[0, 0])


class Week(distrcpi.Simulator):
    """Pays 7 once a week, with no noise to hide a part of a week."""

    n_actions, average_reward = 1, True

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] = (state[0] + 1) % 7
        return 7.0 * (state[0] == 0), False


def test_a_cycle_averages_out():
    score = score_of(Week())
    assert score.mean == pytest.approx(1, abs=3 * score.stderr) and score.stderr < 1e-4


@dataclass(frozen=True)
class Server(distrcpi.Simulator):
    """The slow server is free, and cannot keep up. That shows only after thousands of steps."""

    room: int = 10**12
    n_actions, average_reward, unit = 2, True, "cost"

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        if rng.random() < 0.49:
            state[0] = min(state[0] + 1, self.room)
        elif action == 1 or rng.random() < 0.93:
            state[0] = max(state[0] - 1, 0)
        return -(state[0] + 25.0 * action), False

    def baseline(self, state):
        return 1


def slow(state):
    return 0


def test_an_unstable_policy_has_no_score_and_loses():
    scores = distrcpi.evaluate(Server(), {"fast": "baseline", "slow": slow}, workers=1)
    assert scores["fast"].mean == pytest.approx(49.5, abs=4 * scores["fast"].stderr)
    assert scores["slow"].mean == math.inf and scores.difference("fast", "slow").high < 0
    assert "slow has no score: its average cost is still rising" in repr(scores)


def test_training_on_a_slowly_mixing_queue_loses_nothing_to_the_start():
    result = distrcpi.train(Server(600), iterations=2, workers=1)
    exact = optimality_gap(Server(600), result.policy).value
    assert exact >= evaluate_policy(Server(600), "baseline").start_value - 1e-4
    assert result.score.mean == pytest.approx(-exact, abs=4 * result.score.stderr)


@dataclass(frozen=True)
class Corridor(distrcpi.Simulator):
    """Action 1 moves towards the goal, and action 0 stays."""

    length: int = 2000
    toll: float = 0.0
    unit: str = "return"
    n_actions, discount = 2, 1.0

    def reset(self, rng):
        return np.array([0, int(rng.random() < 0.5)])

    def step(self, state, action, rng):
        state[0] += action
        arrived = state[0] == self.length
        return 10.0 * arrived - self.toll, arrived


def half_idle(state):
    return state[1]


def test_episodes_that_idle_for_ever_count_if_they_earn_nothing_more():
    score = score_of(Corridor(), half_idle, episodes=400)
    assert score.mean == pytest.approx(5, abs=3 * score.stderr)
    for endless, limit in ((Corridor(toll=1.0), -math.inf), (Corridor(unit="steps to goal"), math.inf)):
        scores = distrcpi.evaluate(endless, half_idle, workers=1)
        assert scores["policy"].mean == limit and "set max_steps" in scores.unscored["policy"]
    with pytest.raises(distrcpi.InputError, match="no finite Q values"):
        distrcpi.estimate_q(Corridor(toll=1.0), slow, [[0, 0]], workers=1)


class Lazy(Corridor):
    def baseline(self, state):
        return int(state[0] > 0)


def test_a_start_without_a_score_is_beaten_stored_and_reported(cli):
    simulator = f"{__file__}:Lazy"
    options = "--set=length=5", "--set=toll=1", "--iterations=2", "--workers=1", "--out=run", "--json"
    status, out, err = cli("train", simulator, *options)
    result = json.loads(out)
    assert (status, result["score"], result["start_score"]) == (0, 5, None), err
    assert "no score  start" in err
    assert "The start has no score" in distrcpi.report("run", simulator).read_text()


class Noisy(distrcpi.Simulator):
    """The baseline is optimal, by far less than the noise."""

    n_actions = 2

    def reset(self, rng):
        return np.array([rng.random()])

    def step(self, state, action, rng):
        first, second = rng.normal(0.0, 1.0), rng.normal(-0.005, 1.0)
        return second if action else first, True

    def baseline(self, state):
        return 0


def test_noise_does_not_unseat_an_optimal_start():
    runs = [distrcpi.train(Noisy(), states=50, budget=4, iterations=3, seed=seed, workers=1) for seed in range(20)]
    assert sum(run.best_iteration > 0 for run in runs) <= 1


def test_one_seed_has_no_interval(tmp_path):
    assert str(Score.of(np.array([2.5]))) == "2.5"
    distrcpi.sweep({"simulator": "race-car", "iterations": 0, "episodes": 10}, tmp_path, workers=1)
    assert "±" not in distrcpi.report(tmp_path).read_text()


@dataclass(frozen=True)
class Sized(distrcpi.Simulator):
    size: int = 1
    n_actions: int = 2
    max_steps = 5

    def reset(self, rng):
        return np.zeros(self.size)

    def action_features(self, action):
        return np.array([action])

    def step(self, state, action, rng):
        state[0] += rng.normal()
        return state[0], False


def test_costly_steps_get_fewer_episodes():
    small, wide, many = (
        distrcpi.evaluate(model, "random", workers=1).episodes for model in (Sized(), Sized(10_000), Sized(1, 100_000))
    )
    assert small == 20_000 and wide == many == 2000


@dataclass(frozen=True)
class Linear(distrcpi.Simulator):
    """Left alone, the state grows by `growth` a step. Action 1 halves it, at a price."""

    growth: float
    noise: float = 1.0
    n_actions, average_reward, unit = 2, True, "cost"

    def reset(self, rng):
        return np.ones(1)

    def step(self, state, action, rng):
        state[0] = (0.5 if action else self.growth) * state[0] + rng.normal(0, self.noise)
        return -(state[0] ** 2) - action, False

    def baseline(self, state):
        return 0


@pytest.mark.parametrize("growth", [1.001, 1.01, 1.1])
def test_an_exploding_start_has_no_score_and_is_beaten(growth):
    result = distrcpi.train(Linear(growth), states=300, budget=10, horizon=20, iterations=1, workers=1)
    assert result.evaluation["start"].mean == math.inf and result.score.mean < 5


def test_a_start_that_fades_to_nothing_has_settled():
    assert score_of(Linear(0.995, noise=0.0), "baseline").mean == pytest.approx(0, abs=1e-12)


@dataclass(frozen=True)
class Clock(distrcpi.Simulator):
    """Action 0 is paid `reward(t)` at step t, and action 1 is paid -1."""

    reward: Any
    average_reward: bool = True
    discount: float = 1.0
    n_actions = 2

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] += 1
        return -1.0 if action else self.reward(state[0]), False

    def baseline(self, state):
        return 0


CLOCKS = {
    "a year of hours": (Clock(lambda t: 1.0 * (t % 8760 < 4380)), 0.5),
    "wear": (Clock(lambda t: -1.0 if t < 1500 else -10.0), -10),
    "one late payment": (Clock(lambda t: 10.0 * (t == 2000), False), 10),
    "growth under a discount": (Clock(lambda t: 1.009 ** (t - 1.0), False, 0.99), 1 / (1 - 0.99 * 1.009)),
    "faster growth": (Clock(lambda t: 1.02 ** (t - 1.0), False, 0.99), math.inf),
}


@pytest.mark.parametrize("name", CLOCKS)
def test_what_happens_after_the_first_length_counts(name):
    model, exact = CLOCKS[name]
    score = score_of(model, "baseline", episodes=50)
    assert score.mean == pytest.approx(exact, rel=1e-6, abs=3 * np.nan_to_num(score.stderr))


def test_a_drift_that_has_begun_to_fade_gets_a_longer_warm_up():
    assert score_of(Clock(lambda t: min(t, 30_000.0)), "baseline", episodes=20).mean == 30_000


class DearClock(Clock):
    """With so many actions, a step counts for 200."""

    n_actions = 100_000

    def action_features(self, action):
        return np.array([action])


def test_dear_steps_are_not_spent_on_a_steady_drift():
    scores = distrcpi.evaluate(DearClock(lambda t: -1.0 * t), "baseline", workers=1)
    assert "still falling after 16,000 steps" in scores.unscored["policy"]


def test_a_cost_that_is_still_falling_does_not_win_by_that():
    result = distrcpi.train(Clock(lambda t: -50 - 50 * t**-0.3), states=50, budget=2, iterations=1, workers=1)
    assert result.score.mean == -1 and math.isnan(result.evaluation["start"].mean)


def test_training_goes_on_through_policies_that_never_arrive():
    assert distrcpi.train("gym:CliffWalking-v1", workers=1).score.mean == -13


def test_an_error_past_the_first_length_suggests_max_steps():
    prices = np.ones(1001)
    with pytest.raises(distrcpi.SimulatorError, match=r"(?s)IndexError.*set max_steps"):
        score_of(Clock(lambda t: prices[t], False, 0.99), "baseline")


@pytest.mark.parametrize(("mean", "margin"), [(-8.384e-16, 6.2e-18), (1.0000001234, 1e-10), (3.1234567e15, 2e10)])
def test_a_printed_score_is_well_within_its_margin_at_any_scale(mean, margin):
    shown = [float(part) for part in str(distrcpi.Score(mean, 0.0, mean - margin, mean + margin)).split("±")]
    assert abs(shown[0] - mean) < margin / 10 and shown[1] == pytest.approx(margin, rel=0.05, abs=0)


def test_training_ranks_a_policy_that_is_dear_to_score_and_scores_it_at_the_end():
    """The baseline's cost levels off only after 20,000 steps. Every other action costs 1."""
    model = DearClock(lambda t: -(min(t, 20_000.0) ** 0.5))
    result = distrcpi.train(model, states=20, budget=1, horizon=1, iterations=1, learner="tree", workers=1)
    start = result.iterations[0].verdict.performance
    assert math.isnan(start.score) and start.episode_steps == 16_000
    assert result.score.mean == -1 and result.evaluation["start"].mean == pytest.approx(-(20_000**0.5))
