"""A look-up table over numbered states."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.scored import Scorer, require_shapes


@dataclass(frozen=True, eq=False)
class Table(Scorer):
    choice: np.ndarray
    """The class of each state."""

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        require_shapes(features, 1, scores, len(scores))
        return bind(_LookUp(self.choice.astype(np.int64), features, scores))


class _LookUp:
    def __init__(self, choice: np.ndarray, features: np.ndarray, scores: np.ndarray) -> None:
        self.choice, self.features, self.scores = choice, features, scores

    def run(self, n: int) -> int:
        for i in range(n):
            state = int(self.features[0, i])
            if not 0 <= state < len(self.choice):
                raise ValueError("there is no such state")
            for row in range(len(self.scores)):
                self.scores[row, i] = row == self.choice[state]
        return n
