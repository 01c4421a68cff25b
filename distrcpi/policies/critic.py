"""The critic: a fitted estimate of the return from a state."""

import threading
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.compiler.simd import aligned
from distrcpi.models.lanes import Lanes
from distrcpi.models.model import Model
from distrcpi.policies import cache
from distrcpi.policies.predictors.base import Predictor

OFFSET, UNIT, HIGHEST = range(3)
"""The entries of `Critic.scaling`."""


@dataclass(frozen=True, eq=False)
class Critic:
    """A state's value is offset + unit · output, so that the predictor's one output can stay near 0.

    No value is above the highest return that the critic was fitted to. The policy would seek out such a guess, the
    critic would then learn from its own guess, and the two would run away together.
    """

    predictor: Predictor
    scaling: np.ndarray

    def __post_init__(self) -> None:
        if self.scaling.shape != (3,):
            raise ValueError("a critic has one offset, one unit and one highest value")

    def bind(self, model: Model, lanes: Lanes) -> Routine:
        """The routine that fills in the lanes' values."""
        if lanes.repeating and cache.can_hold(model.spaces):
            return cache.cached(partial(self._value, model), lanes, attrgetter("value"), self.predictor.reloads)
        return self._value(model, lanes)

    def _value(self, model: Model, lanes: Lanes) -> Routine:
        outputs = aligned(1, lanes.width)
        predict = self.predictor.bind_to_lanes(model, lanes, outputs)
        return in_sequence(predict, bind(_Scale(self.scaling, outputs[0], lanes.value)))


class _Scale:
    def __init__(self, scaling: np.ndarray, outputs: np.ndarray, values: np.ndarray) -> None:
        self.scaling = scaling
        self.outputs = outputs
        self.values = values

    def run(self, n: int) -> int:
        for i in range(n):
            self.values[i] = min(self.scaling[OFFSET] + self.scaling[UNIT] * self.outputs[i], self.scaling[HIGHEST])
        return n


class ValueFunction:
    """A critic together with its model. It is safe across threads."""

    def __init__(self, model: Model, critic: Critic) -> None:
        self._codec = model.codec
        self._lanes = model.spaces.lanes(critic.predictor.width)
        self._routine = critic.bind(model, self._lanes)
        self._lock = threading.Lock()

    def __call__(self, state: object) -> float:
        with self._lock:
            self._lanes.states[:, 0] = self._codec.row(state)
            self._routine.run(1)
            return float(self._lanes.value[0])
