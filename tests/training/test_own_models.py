"""Users' models: what compiles, what is caught, and what the learners survive."""

import json
import math
import random
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import distrcpi
from distrcpi.compiler import routine
from distrcpi.exact import optimality_gap
from distrcpi.models.model import Model
from distrcpi.simulators import LostSales, MountainCar
from tests.models import Queue

SPEED = {0: 0.2, 1: 0.55, 2: 0.9}


class WithDict(Queue):
    def serve(self, action, rng):
        return rng.random() < SPEED[action]


def test_a_model_that_will_not_compile_runs_the_same_and_names_its_line(caplog):
    options = {"allocator": "uniform", "budget": 20, "horizon": 15, "workers": 1}
    plain, compiled = (distrcpi.estimate_q(model, None, [[0], [4]], **options) for model in (WithDict(), Queue()))
    np.testing.assert_allclose(plain.mean, compiled.mean, rtol=1e-12)
    assert len(caplog.records) == 1
    assert f"test_own_models.py, line {WithDict.serve.__code__.co_firstlineno + 1}" in caplog.text


@dataclass(frozen=True)
class Rich(distrcpi.Simulator):
    prices: np.ndarray = field(default_factory=lambda: np.array([[1.0, 2.0], [3.0, 4.0]]))
    weights: list = field(default_factory=lambda: [0.25, 0.75])
    mode: str = "double"
    _mixed: tuple = (1, 2.5)
    n_actions = 2

    @property
    def top(self):
        return self.prices.max()

    @staticmethod
    def bend(x, by=2):
        return math.sqrt(x) * by

    def reset(self, rng):
        return np.arange(2).astype(float) + np.zeros(2, dtype=int)

    def features(self, state):
        return np.array([state[0] / self.top, np.sin(state[1]), np.sum(state**2)])

    def step(self, state, action, rng):
        kind = int(rng.choice(2, p=self.weights) + np.zeros(1, int)[0])
        state[:] = np.clip(state[0] + self._mixed[kind], 0, self.top), state[1] * 0.5
        return self.bend(self.prices[kind, action], by=2 if self.mode == "double" else 1), False


def test_helpers_and_fields_of_many_kinds_compile(caplog):
    assert distrcpi.check(Rich()).compiled
    assert distrcpi.train(Rich(), iterations=1, states=30, budget=4, horizon=3, workers=1).policy([0, 1]) == 1
    assert not caplog.records


def test_a_new_parameter_value_or_policy_does_not_recompile():
    distrcpi.train(Queue(0.4), iterations=2, states=50, budget=9, workers=1)
    known = set(routine._code)
    distrcpi.train(Queue(0.7, 20), iterations=2, states=50, budget=9, seed=1, workers=1)
    assert set(routine._code) == known


def broken(**methods):
    return type("Broken", (Queue,), methods)()


def add_half(self, state, action, rng):
    state[0] += 0.5
    return 0.0, False


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (broken(serve=lambda self, a, rng: np.random.random() < 0.5), "all randomness from rng"),
        (broken(reset=lambda self, rng: np.array([random.randrange(10**6)])), "all randomness from rng"),
        (broken(serve=lambda self, a, rng: [0, 1][a]), "(?s)IndexError.*line"),
        (broken(step=lambda self, s, a, rng: (math.nan, False)), "finite"),
        (broken(step=lambda self, s, a, rng: (s, 0.0, False)), r"\(reward, done\)"),
        (broken(step=add_half), "does not fit an integer state"),
        (broken(allowed=lambda self, s, a: s[0] < 2), r"No action is allowed in state \[2\]"),
        (broken(baseline=lambda self, s: 2), "baseline takes action 2"),
        (broken(features=lambda self, s: np.add(s, 1, out=s)), "changed the state"),
        (broken(lines=(line for line in "ab")), "cannot be sent to workers"),
    ],
)
def test_check_names_the_fault(model, cause):
    with pytest.raises(distrcpi.InputError, match=cause):
        distrcpi.check(model)


def test_compiled_code_that_overflows_is_not_used(caplog):
    model = broken(serve=lambda self, a, rng: 2 ** (64 + a) > 0)
    assert Model.of(model).dynamics.compiles and not distrcpi.check(model).compiled
    assert "does what only Python can" in caplog.text
    plain = broken(serve=lambda self, a, rng: True)
    scores = [distrcpi.evaluate(m, "random", episodes=5, workers=1)["policy"].mean for m in (model, plain)]
    assert scores[0] == scores[1]


def test_ties_everywhere_come_with_advice(caplog):
    distrcpi.train(MountainCar(), states=[[-0.5, 0.0]] * 9, horizon=3, iterations=1, workers=1)
    assert "All actions tied" in caplog.text and "horizon of 3" in caplog.text


@dataclass(frozen=True)
class Scales(distrcpi.Simulator):
    """Action 3 is best below `edge` and action 1 above. Actions 0 and 2 never are."""

    edge: float = 0.5
    n_actions = 4

    def reset(self, rng):
        return np.array([1e-3 * rng.random(), 1e5 * rng.random()])

    def step(self, state, action, rng):
        return 1.0 * (action == (3 if state[0] < 1e-3 * self.edge else 1)), True


class Nearest(ClassifierMixin, BaseEstimator):
    """No probabilities, and no sample weights."""

    def fit(self, X, y):
        self.X_, self.y_, self.classes_ = X, y, np.unique(y)
        return self

    def predict(self, X):
        return self.y_[np.abs(X[:, None, 0] - self.X_[:, 0]).argmin(axis=1)]


@pytest.mark.parametrize(
    "learner",
    [
        "network",
        "logistic",
        "forest:n_estimators=9",
        "boosting",
        "svm",
        "neighbors",
        make_pipeline(StandardScaler(), DecisionTreeClassifier()),
    ],
    ids=str,
)
def test_learners_survive_one_class_a_rare_class_and_wild_scales(learner, tmp_path):
    for edge, least in ((0.5, 0.93), (2.0, 1.0), (0.006, 0.97)):
        result = distrcpi.train(
            Scales(edge), learner=learner, states=200, budget=2, iterations=1, workers=1, out=tmp_path / str(edge)
        )
        assert result.score.mean >= least
        states = distrcpi.sample_states(Scales(), 50)
        assert np.array_equal(distrcpi.load_policy(tmp_path / str(edge)).predict(states), result.policy.predict(states))


def test_a_stored_estimator_of_the_users_needs_their_trust(tmp_path):
    distrcpi.train(Scales(), learner=Nearest(), states=100, budget=2, iterations=1, workers=1, out=tmp_path)
    with pytest.raises(distrcpi.InputError, match="would run"):
        distrcpi.load_policy(tmp_path)
    assert distrcpi.load_policy(tmp_path, trusted=[f"{Nearest.__module__}.Nearest"])([1e-5, 5.0]) == 3


def test_a_policy_deploys_without_ray_and_exports_to_a_table(cli, tmp_path):
    result = distrcpi.train(Queue(), iterations=2, workers=1, out=tmp_path / "run")
    assert optimality_gap(Queue(), result.policy).percent < 0.2
    with pytest.raises(distrcpi.InputError, match="your own simulator"):
        distrcpi.load_policy("run")
    assert cli("export", "run", "policy.csv", "--simulator", "tests.models:Queue")[0] == 0
    rows = np.loadtxt("policy.csv", int, delimiter=",", skiprows=1)
    assert len(rows) == 13 and np.array_equal(result.policy.predict(rows[:, :1]), rows[:, 1])
    distrcpi.train(Scales(), states=100, budget=2, iterations=1, workers=1, out="plain")
    program = "import sys, distrcpi; print(distrcpi.load_policy('plain')([1e-5, 5]), 'ray' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "3 False\n"


def test_an_exported_name_is_no_formula(tmp_path):
    model = distrcpi.TabularMDP.from_transitions([("=1+1", "@go", "-2", 1, 0), ("-2", "@go", "end", 1, 0)])
    distrcpi.export_policy(model, [0, 0, 0], tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split()[1:] == ['"\'=1+1","\'@go"', '"-2","\'@go"']


@dataclass(frozen=True)
class Aim(distrcpi.Simulator):
    """Name the point, on a grid of 40 × 40 actions."""

    n_actions = 1600

    def action_features(self, action):
        return np.array([action // 40, action % 40])

    def allowed(self, state, action):
        return action % 40 != 20

    def reset(self, rng):
        return np.array([rng.uniform(0, 39), rng.uniform(0, 39)])

    def step(self, state, action, rng):
        return -math.hypot(action // 40 - state[0], action % 40 - state[1]), True


def test_with_action_features_the_policy_takes_actions_that_were_never_labels():
    result = distrcpi.train(Aim(), states=150, budget=2, iterations=3, workers=1)
    taken = result.policy.predict(distrcpi.sample_states(Aim(), 5000))
    assert result.score.mean > -2.5 and len(set(taken)) > 150 and not (taken % 40 == 20).any()
    assert max(result.history["rollouts"].to_pylist()) <= 150 * 32 * 2


def test_the_decision_cache_changes_nothing(monkeypatch):
    sales = LostSales(lead_time=10)  # six bits for each number, so the state of 99 does not pack
    policy = distrcpi.train(sales, states=200, budget=5, horizon=25, iterations=1, workers=1).policy
    states = [*distrcpi.sample_states(sales, 40), [99] + [0] * 9, [35] + [0] * 9]
    cached = distrcpi.estimate_q(sales, policy, states, allocator="uniform", budget=300, horizon=40, workers=1)
    monkeypatch.setattr("distrcpi.policies.cache.MAX_SIZE", 0)
    direct = distrcpi.estimate_q(sales, policy, states, allocator="uniform", budget=300, horizon=40, workers=1)
    assert np.array_equal(cached.mean, direct.mean, equal_nan=True)


def test_annotations_may_use_names_that_only_a_type_checker_knows(tmp_path, cli):
    (tmp_path / "typed.py").write_text("""
from dataclasses import dataclass
from typing import TYPE_CHECKING
import numpy as np
import distrcpi
if TYPE_CHECKING:
    from elsewhere import Amount, State

def cost(state: State, wanted: Amount) -> Amount:
    return abs(state[0] - wanted)

@dataclass(frozen=True)
class Typed(distrcpi.Simulator):
    wanted: Amount = 1
    n_actions = 3
    discount = 0.5
    measure_names = ("moves",)
    def reset(self, rng) -> State:
        return np.array([0])
    def step(self, state: State, action: Amount, rng, measures):
        state[0] = action
        return -1.0 * cost(state, self.wanted), False
""")
    line = "typed.py:Typed", "--set=wanted=2"
    assert json.loads(cli("check", *line, "--json")[1])["compiled"]
    status, text, errors = cli("train", *line, "--iterations=1", "--workers=2", "--out=run", "--json")
    assert status == 0, errors
    assert json.loads(text)["score"] == 0
