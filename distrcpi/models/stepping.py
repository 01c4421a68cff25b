"""The two ways to call a simulator's `step`. They are classes, since compiled code could not choose by an `if`."""

from typing import Any

import numpy as np


class WithoutMeasures:
    def step(self, simulator: Any, state: np.ndarray, action: Any, rng: Any, measures: Any) -> tuple:
        return simulator.step(state, action, rng)


class WithMeasures:
    def step(self, simulator: Any, state: np.ndarray, action: Any, rng: Any, measures: Any) -> tuple:
        for k in range(len(measures)):
            measures[k] = 0.0
        return simulator.step(state, action, rng, measures)


def caller_for(n_measures: int) -> WithMeasures | WithoutMeasures:
    return WithMeasures() if n_measures else WithoutMeasures()
