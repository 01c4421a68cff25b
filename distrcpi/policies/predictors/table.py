"""A look-up table over numbered states."""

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
            state = int(self.features[0, i])
            if not 0 <= state < len(self.choice):
                raise ValueError("there is no such state")
            for row in range(len(self.outputs)):
                self.outputs[row, i] = row == self.choice[state]
        return n
