"""Constructs on which numba and Python differ, each taken so rarely that no trial meets it."""

import math
import os
import subprocess
import sys
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pytest

import distrcpi
from distrcpi.compiler.fidelity import statements
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.greedy import GreedyPolicy

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
PRICES = [1.0, 2.0]
BYTES = np.array([3, 5], np.uint8)
FLOATS = np.array([1.0, 2.0])
SHORTS = np.array([3], np.int8)
MIXED = (2, 0.5)
ANGLES = np.radians([0, 90, 30, 60])
LARGE = 2**63
SINGLES = np.array([3], np.float32)
STATE = (1, 3, 7, 0)


@dataclass(frozen=True)
class Rare(distrcpi.Simulator):
    """One episode in a thousand starts in STATE, and is paid `construct` of it."""

    construct: Any
    numbers: Any = field(default_factory=lambda: np.array([1.0, 2.0]))
    n_actions = 1

    def reset(self, rng):
        return np.array([int(rng.random() < 0.001), 3, 7, 0])

    def step(self, state, action, rng):
        return self.construct(state, self.numbers) if state[0] else 0.0, True


def overlapping_update(s, numbers):
    s[2:] += s[1:-1]
    return s[1] * 10000 + s[2] * 100 + s[3]


def unassigned(s, numbers):
    if s[3] > 0:
        x = 5.0
    return x + 1.0


def fraction_in_state(s, numbers):
    s[1] = s[1] * 0.5
    return s[1]


def single_in_list(s, numbers):
    items = [0.0]
    items[0] = SINGLES[0]
    return items[0] + 0.1


def fraction_in_list(s, numbers):
    items = [1, 2]
    items[0] = s[1] / 2
    return items[0]


def caught(s, numbers):
    try:
        return float(2 ** -int(s[1]))
    except Exception:
        return -1.0


def added_to_list(s, numbers):
    costs = [s[1] * 2]
    costs += [s[2] * 0.5]
    return sum(costs)


def sometimes_of_integers(s, numbers):
    costs = np.array([max(0, s[1] - 4.5), 0])
    costs[1] = 1.7
    return costs.sum()


def erlang_b(servers):
    if servers == 0:
        return 1.0
    lost = erlang_b(servers - 1)
    return 2 * lost / (servers + 2 * lost)


def step(owner, s, action):
    """A helper whose name and arguments are those of a simulator's method."""
    return (action > 0) + (action > 1)


def emptied(stock):
    stock[1] = 0
    return 2


def raises(s, numbers):
    raise KeyError(f"no such stock: {s[1]}")


ANSWERS = {
    "negative power": lambda s, numbers: 2 ** -int(s[1]),
    "large power": lambda s, numbers: int(s[1]) ** 50,
    "large product": lambda s, numbers: int(s[2]) * 10**9 * 10**10,
    "large shift": lambda s, numbers: 1 << int(s[2] * 10),
    "NumPy's division by zero": lambda s, numbers: s[2] // s[3] + min(s[2] / s[3], 9.0),
    "large angle": lambda s, numbers: math.sin(1e17 * s[1]),
    "fraction of pi": lambda s, numbers: int(2 * math.sin(math.pi * s[1] / 18)) + 10 * int(math.cos(0.0 * s[1])),
    "stored angle at a peak": lambda s, numbers: int(10 * math.cos(ANGLES[0])) + int(100 * math.sin(ANGLES[1])),
    "stored angle of 30 degrees": lambda s, numbers: int(2 * math.sin(ANGLES[2])) + int(20 * math.cos(ANGLES[3])),
    "large constant": lambda s, numbers: int(s[1]) + 2**63,
    "large global": lambda s, numbers: int(s[1]) + LARGE,
    "large constant in a tuple": lambda s, numbers: int(s[1]) + (2**63, 2**63 + 1)[s[3]],
    "decimal tie": lambda s, numbers: round(float(s[1]) - 0.325, 2),
    "sum of truth values": lambda s, numbers: (s[1] > 0) + (s[2] > 0),
    "inverted truth value": lambda s, numbers: ~(int(s[1]) > 0),
    "bytes": lambda s, numbers: BYTES[s[3]] - BYTES[s[3] + 1],
    "list + list": lambda s, numbers: len(PRICES + PRICES) + (PRICES * 2)[s[1]],
    "NumPy integer as an action": lambda s, numbers: step(0, s, s[1]),
    "array changed through a keyword": lambda s, numbers: ((s + 1) * emptied(stock=s)).sum(),
    "ties in a quicksort": lambda s, numbers: np.argsort(np.arange(40) % s[1], kind="quicksort")[5],
    "overlap": overlapping_update,
    "fraction in a list": fraction_in_list,
    "float32 in a list": single_in_list,
    "try": caught,
    "added to a list": added_to_list,
    "array that is sometimes of integers": sometimes_of_integers,
    "isinstance": lambda s, numbers: 1.0 + isinstance(s[1], int) + 2 * isinstance(PRICES, list),
    "recursion": lambda s, numbers: erlang_b(s[2]),
    "short integers": lambda s, numbers: SHORTS[s[3]] * 100,
}
ERRORS = {
    "ZeroDivisionError": lambda s, numbers: int(s[2]) // int(s[3]),
    "ZeroDivisionError.*division by zero": lambda s, numbers: min(100.0, float(s[2]) / float(s[3])),
    "expected a nonnegative input": lambda s, numbers: max(0.0, math.sqrt(s[1] - s[2])),
    "cannot convert float NaN": lambda s, numbers: int(np.sqrt(-1.0 * s[1])) > 0,
    "IndexError": lambda s, numbers: numbers[s[1:]].sum(),
    "negative integer powers": lambda s, numbers: MIXED[s[3]] ** -s[1],
    "RecursionError": lambda s, numbers: erlang_b(s[3] - 1),
    "UnboundLocalError": unassigned,
    "does not fit an integer state": fraction_in_state,
    "KeyError.*no such stock: 3": raises,
}


def rewards(simulator):
    return set(distrcpi.evaluate(simulator, "random", episodes=5000, workers=1).samples["policy"].tolist())


@pytest.mark.parametrize("name", ANSWERS)
def test_a_rare_construct_gives_pythons_answer(name):
    assert rewards(Rare(ANSWERS[name])) == {0.0, float(ANSWERS[name](np.array(STATE), None))}


@pytest.mark.parametrize("error", ERRORS)
def test_a_rare_construct_gives_pythons_error_with_its_line(error):
    with pytest.raises(distrcpi.SimulatorError, match=f"(?s){error}.*test_fidelity.py, line"):
        rewards(Rare(ERRORS[error]))


def test_sums_agree_to_the_last_digit():
    def sums(s, numbers):
        return numbers.sum() * 2**20 - np.sum(numbers[::-1])

    rng = np.random.default_rng(0)
    for length in (0, 3, 8, 9, 23, 64, 128):
        numbers = rng.normal(size=length) * 10.0 ** rng.integers(-5, 5, length)
        model = Model.of(Rare(sums, numbers))
        lanes = model.spaces.lanes(8)
        lanes.states[:, 0] = STATE
        stepper = model.dynamics.stepper(lanes)
        stepper.run(1)
        assert stepper.compiled and lanes.reward[0] == sums(STATE, numbers)


def test_solve_gives_pythons_answer_and_error_too():
    assert distrcpi.solve(Rare(ANSWERS["negative power"])).value(STATE) == 0.125
    with pytest.raises(distrcpi.SimulatorError, match="does not fit an integer state"):
        distrcpi.solve(Rare(fraction_in_state))


def write_to_field(s, numbers):
    numbers[0] += 1
    return numbers[0]


def write_to_global(s, numbers):
    FLOATS[0] += 1
    return FLOATS[0]


@pytest.mark.parametrize("construct", [write_to_field, write_to_global, lambda s, numbers: np.random.randint(2)])
def test_what_is_kept_or_drawn_outside_the_state_does_not_compile_and_is_not_solved(construct):
    assert not Model.of(Rare(construct)).dynamics.compiles
    with pytest.raises(distrcpi.SimulatorError, match="all randomness from rng"):
        distrcpi.solve(Rare(construct))


class Counter(distrcpi.Simulator):
    """Counts its steps. 2 ** -count is 0 in numba, and the branch on it is taken from step 1,500 on."""

    n_actions, discount, max_steps = 2, 1.0, 2000

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        state[0] += 1
        return action, False

    def is_late(self, state):
        return state[0] >= 1500 and 2 ** -int(state[0] % 3 + 1) > 0


class LateBaseline(Counter):
    def baseline(self, state):
        return int(self.is_late(state))


class LateMask(Counter):
    def allowed(self, state, action):
        return action == int(self.is_late(state))


class LateFeatures(Counter):
    def features(self, state):
        return np.array([1.0 if self.is_late(state) else 0.0])


def test_every_function_of_the_users_gives_pythons_answer():
    late = np.array([[1600]])
    always_0 = GreedyPolicy.constant(0, 1)
    assert CallablePolicy(Model.of(LateMask()), always_0)(late[0]) == 1
    assert Model.of(LateFeatures()).features(late) == 1
    for simulator, policy in ((LateBaseline(), "baseline"), (LateMask(), "random")):
        assert distrcpi.evaluate(simulator, policy, episodes=2, workers=1)["policy"].mean == 500
    function = LateBaseline().baseline
    assert distrcpi.evaluate(Counter(), lambda state: function(state), episodes=2, workers=1)["policy"].mean == 500


class Halves(Counter):
    def step(self, state, action, rng):
        state[0] += 0.5
        return 0.0, False


class GlobalRandomness(Counter):
    def step(self, state, action, rng):
        state[0] = np.random.randint(5)
        return state[0], False


ENTRY_POINTS = {
    "check": distrcpi.check,
    "solve": distrcpi.solve,
    "train": lambda model: distrcpi.train(model, workers=1),
    "evaluate": lambda model: distrcpi.evaluate(model, "random", workers=1),
    "estimate_q": lambda model: distrcpi.estimate_q(model, "random", [[0]], workers=1),
    "sample_states": lambda model: distrcpi.sample_states(model, 5),
}


@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_no_entry_point_swallows_a_fault(name):
    for model, cause in ((Halves(), "does not fit an integer state"), (GlobalRandomness(), "all randomness from rng")):
        with pytest.raises(distrcpi.SimulatorError, match=cause):
            ENTRY_POINTS[name](model)


def test_a_state_that_rarely_becomes_nan_is_refused():
    class Drifts(Counter):
        def reset(self, rng):
            return np.zeros(1)

        def step(self, state, action, rng):
            state[0] = np.sqrt(rng.normal(4.0, 1.0))
            return 1.0, False

    with pytest.raises(distrcpi.SimulatorError, match=r"\[nan\]"):
        distrcpi.evaluate(Drifts(), "random", workers=1)


def test_a_difference_that_no_guard_knows_is_found_in_the_last_steps(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(statements, "_review_statement", lambda editor, statement: None)

    class Unguarded(Counter):
        def step(self, state, action, rng):
            state[0] += 1
            return float(2 ** -int(state[0] == 1999)), False

    assert distrcpi.evaluate(Unguarded(), "random", episodes=2, workers=1)["policy"].mean == 1999.5
    assert "Unguarded.step gives other results when compiled" in caplog.text


class Move(IntEnum):
    STAY, GO = range(2)


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Idioms(distrcpi.Simulator):
    demands: Any = field(default_factory=lambda: np.array([2, 0, 5], np.int32))
    weights: list = field(default_factory=lambda: [0.5, 0.25, 0.25])
    moves: Any = field(default_factory=lambda: [np.array([0.0, 1.0]), np.array([2.0, 0.0, 1.0]), np.ones(1)])
    open: tuple = (True, False, True, True)
    n_actions, max_steps = 3, 50

    def allowed(self, state, action):
        return action == 0 or (self.open[action] and state[0] and state[1] > 0)

    def baseline(self, state):
        if state[0] > 9:
            return 0
        return state[1] > 99

    def cost(self, state, action):
        sold = np.zeros(2, np.int64)
        sold[0] = state[0] * 0.5
        money = round(state[0] * 1.25 * (1 - 0.1 * action), 2) + (2 * action - self.demands[action])
        return money + sold.sum() + self.moves[action].cumsum()[-1] + state[np.array(self.open)].sum()

    def reset(self, rng):
        return np.zeros(4)

    def step(self, state, action, rng):
        push = (action == 2) - (action == 0) + (rng.random() < 0.5) + (rng.random() < 0.5)
        here = Point(state[0], state[1])
        state[1:] += 0.5 * state[:-1]
        state[0] = np.clip(here.x + push - int(self.demands[rng.choice(3, p=self.weights)]), -5, 5)
        state[1:] = np.minimum(np.asarray(self.weights) * state[1:], 9)
        season = 10 + int(4 * math.sin(2 * math.pi * action / 12))
        state[np.where(state > 8)] -= self.cost(state, action) % 1
        return season - sum([abs(x) ** 1.5 for x in state]) + round(here.y) + (action == Move.GO), False


def test_everyday_idioms_compile_and_stay_compiled(caplog):
    assert distrcpi.check(Idioms()).compiled
    assert not caplog.text


def test_calls_that_are_left_to_python_leak_no_memory():
    program = """
import numpy as np, distrcpi
from numba.core.runtime import rtsys
from distrcpi.models.model import Model

class Allocates(distrcpi.Simulator):
    n_actions = 1
    def reset(self, rng): return np.array([3])
    def power(self, numbers): return float(2 ** -int((numbers + 1)[0]))
    def step(self, state, action, rng): return self.power(state * 2) + state.copy()[0], False

model = Model.of(Allocates())
lanes = model.spaces.lanes(320)
stepper = model.dynamics.stepper(lanes)
stepper.run(320)
made, freed = rtsys.get_allocation_stats()[:2]
print(stepper.compiled, lanes.reward[0], made > 0, made - freed)
"""
    counting = os.environ | {"NUMBA_NRT_STATS": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=counting, capture_output=True)
    assert done.stdout.split() == [b"True", b"0.5", b"True", b"0"], done.stderr.decode()
