import math

import numba
import numpy as np
import pytest

import distrcpi
from distrcpi.compiler import bind
from distrcpi.core.rng import _log
from distrcpi.usercode.identity import fingerprint


class Elementary:
    def __init__(self, x):
        self.x = x
        self.out = np.zeros((3, len(x)))

    def run(self, n):
        for i in range(n):
            self.out[0, i] = math.sin(self.x[i])
            self.out[1, i] = math.cos(self.x[i])
            self.out[2, i] = _log(self.x[i])
        return n


def test_the_vectorisable_functions_match_the_c_library():
    x = np.concatenate([10 ** np.random.default_rng(0).uniform(-16, 8, 20_000), 1 + np.linspace(-1e-9, 1e-9, 101)])
    job = Elementary(x)
    bind(job).run(len(x))
    np.testing.assert_allclose(job.out[:2], [np.sin(x), np.cos(x)], rtol=0, atol=1e-14)
    np.testing.assert_allclose(job.out[2], np.log(x), rtol=1e-15)


def double(x):
    return 2.0 * x


def factorial(n):
    return 1 if n <= 1 else n * factorial(n - 1)


@numba.njit
def jitted(x):
    return x + 3.0


class OneStep(distrcpi.Simulator):
    n_actions, discount, max_steps = 2, 0.9, 1

    def reset(self, rng):
        return np.zeros(1)


class Indirect(OneStep):
    def step(self, state, action, rng):
        chosen = double if action else jitted
        return chosen(5.0) + factorial(3 + action) + sum([jitted(float(i)) for i in range(2)]), True


class Flags(OneStep):
    def __init__(self, on):
        self.on = on
        self.open = (False, True)

    def step(self, state, action, rng):
        either = self.on
        if state[0] > 1:
            either = False
        flags = 2.5 * self.on + int(self.on) + (not self.on) + (self.on & (action > 0)) + either
        return flags + 100 * self.open[action] + (1000 if self.open[1 - action] else 0), True


@pytest.mark.parametrize(("on", "expected"), [(True, 105.5), (False, 101)])
def test_flags_compile_in_arithmetic_branches_and_tuples(on, expected, caplog):
    assert distrcpi.evaluate(Flags(on), lambda state: 1, episodes=2, workers=1)["policy"].mean == expected
    assert not caplog.text


class Formatting(OneStep):
    def step(self, state, action, rng):
        return float(len("%d" % action)), True  # noqa: UP031


@pytest.mark.filterwarnings("ignore::numba.NumbaWarning")
def test_functions_as_values_recursion_and_jitted_helpers_compile(caplog):
    assert distrcpi.evaluate(Indirect(), lambda state: 1, episodes=2, workers=1)["policy"].mean == 10 + 24 + 7
    assert "plain Python" not in caplog.text


def test_what_does_not_compile_is_named_and_still_runs(caplog):
    assert distrcpi.evaluate(Formatting(), lambda state: 1, episodes=2, workers=1)["policy"].mean == 1
    assert f"test_compiler.py, line {Formatting.step.__code__.co_firstlineno + 1}: " in caplog.text
    assert "mod(" in caplog.text


def test_swapped_parameters_are_other_code():
    assert fingerprint(lambda a, b: a - b) != fingerprint(lambda b, a: a - b)
