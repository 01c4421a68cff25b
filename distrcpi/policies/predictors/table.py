"""Look-up tables over numbered states."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.predictors.base import Predictor, require_shapes


@dataclass(frozen=True, eq=False)
class LookUp(Predictor):
    choice: np.ndarray
    """For each state, the output that is 1. The others are 0."""

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, 1, outputs, len(outputs))
        return bind(_LookUp(self.choice.astype(np.int64), features, outputs))


class _LookUp:
    def __init__(self, choice: np.ndarray, features: np.ndarray, outputs: np.ndarray) -> None:
        self.choice = choice
        self.features = features
        self.outputs = outputs

    def run(self, n: int) -> int:
        for i in range(n):
            state = _state_number(self.features[0, i], len(self.choice))
            for row in range(len(self.outputs)):
                self.outputs[row, i] = row == self.choice[state]
        return n


@dataclass(frozen=True, eq=False)
class ValueTable(Predictor):
    values: np.ndarray
    """The one output, for each state."""

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, 1, outputs, 1)
        return bind(_ReadValues(self.values.astype(float).ravel(), features, outputs))


class _ReadValues:
    def __init__(self, values: np.ndarray, features: np.ndarray, outputs: np.ndarray) -> None:
        self.values = values
        self.features = features
        self.outputs = outputs

    def run(self, n: int) -> int:
        for i in range(n):
            self.outputs[0, i] = self.values[_state_number(self.features[0, i], len(self.values))]
        return n


def _state_number(feature: float, n_states: int) -> int:
    if not 0 <= feature < n_states:
        raise ValueError("there is no such state")
    return int(feature)
