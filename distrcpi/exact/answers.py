"""What a solver returns, and what it reports on the way."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from distrcpi.core.errors import InputError
from distrcpi.exact.bellman import Stage

EPSILON = float(np.finfo(float).eps)


class Answer(NamedTuple):
    values: np.ndarray
    rows: np.ndarray
    error_bound: float
    iterations: int
    long_run_average: float | None = None


Trace = Callable[[int, Stage], None]
"""Is called after each iteration, with its number."""


def no_trace(iteration: int, stage: Stage) -> None:
    pass


def largest_magnitude(array: np.ndarray) -> float:
    return float(np.abs(array).max())


def require_finite(values: float | np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError("The values are too large for floating point. Scale the rewards down.")
