"""Compiled code against direct calls of the same Python, with no trial in between to catch a difference.

numba never frees compiled code, so the long form runs in batches:

    for first in $(seq 0 200 1800); do
        FIRST_MODEL=$first RANDOM_MODELS=200 pytest tests/compiler/test_differential.py -n 2
    done
"""

import math
import os
from typing import NamedTuple

import numpy as np
import pytest

import distrcpi
from distrcpi.core.rng import Rng
from distrcpi.models.calls import editable
from distrcpi.models.lanes import WIDTH
from distrcpi.models.model import Model
from distrcpi.policies.calling import CallablePolicy
from distrcpi.policies.functions import BaselinePolicy
from tests.compiler.random_models import STEPS, random_model

FIRST = int(os.environ.get("FIRST_MODEL", 0))
COUNT = int(os.environ.get("RANDOM_MODELS", 10))
ERROR = "an error"
pytestmark = pytest.mark.filterwarnings("ignore")


class Step(NamedTuple):
    state: np.ndarray
    action: int
    key: int
    expected: np.ndarray | str
    """The next state, the reward and whether it is the last, as Python gives them; or ERROR."""


def outcome(call, *arguments, errors=Exception):
    try:
        return np.array(call(*arguments), float)
    except errors:
        return ERROR


def assert_same(compiled, python, case):
    if compiled is ERROR or python is ERROR:
        assert compiled is python, f"compiled: {compiled}, Python: {python}, for {case}"
    else:
        np.testing.assert_allclose(compiled, python, rtol=1e-9, atol=1e-9, err_msg=case)


def python_step(simulator, state, action, key):
    after = state.copy()
    reward, done = simulator.step(editable(after), action, Rng(key))
    if isinstance(reward, complex) or not (done or np.isfinite(after).all()):
        raise ValueError
    return [*after, float(reward), bool(done)]


def python_steps(simulator, model):
    """Steps of whole episodes. After an error, the episode goes on from the state before."""
    rng = np.random.default_rng(0)
    for state in model.dynamics.start_states(0, 0, 6):
        for t in range(STEPS):
            state[0] = t
            action = int(rng.integers(3))
            key = int(rng.integers(2**63))
            after = outcome(python_step, simulator, state, action, key)
            yield Step(state.copy(), action, key, after)
            if after is not ERROR and np.abs(after[:-2]).max() < 1e12:
                state = after[:-2].astype(model.spaces.dtype)


def other_function(simulator, model):
    """The model's method other than `step` and `reset`: as the library calls it, and directly."""

    def finite_features(state):
        features = simulator.features(state)
        if not all(map(math.isfinite, features)) or features.dtype.kind == "c":
            raise ValueError
        return features

    if model.spaces.has_features:
        return (lambda state: model.features(state[None])[0]), finite_features
    if model.spaces.masked:
        return (lambda state: model.allowed(state[None])[0]), lambda s: [simulator.allowed(s, a) for a in range(3)]
    if hasattr(simulator, "baseline"):
        return CallablePolicy(model, BaselinePolicy()), simulator.baseline
    return None


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_compiled_code_gives_pythons_answer_or_an_error_where_it_does(seed, record_property):
    simulator, source = random_model(seed)
    try:
        model = Model.of(simulator)
    except distrcpi.SimulatorError:  # its features fail on a start state
        simulator.features = None
        model = Model.of(simulator)
    lanes = model.spaces.lanes(WIDTH)
    stepper = model.dynamics.stepper(lanes)
    all_steps = list(python_steps(simulator, model))
    record_property("compile_error", stepper.compile_error)

    def library_steps(steps):
        n = len(steps)
        lanes.states[:, :n] = np.array([step.state for step in steps]).T
        lanes.action[:n] = [step.action for step in steps]
        lanes.key[:n] = [step.key for step in steps]
        stepper.run(n)
        return np.vstack([lanes.states, lanes.reward, lanes.done]).T[:n]

    for step in all_steps:
        found = outcome(lambda step: library_steps([step])[0], step, errors=distrcpi.SimulatorError)
        assert_same(found, step.expected, f"{step.state, step.action, step.key} in\n{source}")
    sound = [step for step in all_steps if step.expected is not ERROR]
    if sound:  # all at once, which takes the vectorised path
        assert_same(library_steps(sound), np.array([step.expected for step in sound]), source)
    other = other_function(simulator, model)
    if other:
        through_library, directly = other
        for step in all_steps[::5]:
            found = outcome(through_library, step.state, errors=distrcpi.SimulatorError)
            assert_same(found, outcome(directly, step.state.copy()), f"{step.state} in\n{source}")
