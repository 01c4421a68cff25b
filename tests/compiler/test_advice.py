"""Code that does not compile gets its line, and what to write instead."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import distrcpi
from distrcpi.models.model import Model

COSTS = {0: 1.0}
DEMAND = pd.Series([1.0, 2.0])
MEANS = np.ones((2, 2))


@dataclass(frozen=True)
class Paying(distrcpi.Simulator):
    reward: Any
    frame = DEMAND.to_frame()
    n_actions = 1

    def reset(self, rng):
        return np.array([0])

    def step(self, state, action, rng):
        return self.reward(self, state, rng), False


@pytest.mark.parametrize(
    ("reward", "advice"),
    [
        (lambda model, state, rng: COSTS[0], "COSTS is a dictionary or a set. Use a tuple or an array"),
        (lambda model, state, rng: rng.choice(DEMAND), "DEMAND is pandas data. Make a NumPy array"),
        (lambda model, state, rng: model.frame[0][0], "the attribute frame is missing, or is no number"),
        (lambda model, state, rng: scipy.stats.norm.cdf(state[0]), "the library scipy. Use math and NumPy"),
        (lambda model, state, rng: sum(x for x in state), "a generator expression. Write a loop"),
        (lambda model, state, rng: rng.poisson(1.0, size=2).sum(), "Draw one number at a time"),
        (lambda model, state, rng: rng.poisson(MEANS[0]).sum(), "Draw one number at a time"),
        (lambda model, state, rng: np.pad(state, 1).sum(), "np.pad. Write it as a loop"),
        (lambda model, state, rng: MEANS.max(axis=0)[0], "max() with axis=. Write it as a loop"),
        (lambda model, state, rng: 1.0 * isinstance(state, int), "a test of types"),
    ],
)
def test_the_message_says_what_to_write(reward, advice):
    model = Model.of(Paying(reward))
    message = model.dynamics.stepper(model.spaces.lanes(8)).compile_error
    assert f"test_advice.py, line {reward.__code__.co_firstlineno}: " in message and advice in message
