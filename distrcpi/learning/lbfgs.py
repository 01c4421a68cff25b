"""Fitting layers by L-BFGS with weight decay, on one thread."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from distrcpi.learning.stack import Layers

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


class Evaluated(NamedTuple):
    loss: float
    gradients: Layers


def minimise(evaluate: Callable[[], Evaluated], layers: Layers, steps: int, penalty: float) -> None:
    """Change `layers` in place, to minimise the loss that `evaluate` finds with them plus the weight decay."""
    from scipy.optimize import minimize

    def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
        _assign(layers, flat)
        loss, gradients = evaluate()
        decay = (penalty / 2 * flat) @ flat
        return loss + decay, _flattened(gradients) + penalty * flat

    start = _flattened(layers).astype(float)
    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-8, "gtol": 1e-6}
    with _thread_pools().limit(limits=1):  # sums must not depend on the number of cores
        found = minimize(penalised, start, jac=True, method="L-BFGS-B", options=options)
    _assign(layers, found.x)


def _flattened(layers: Layers) -> np.ndarray:
    return np.concatenate([layer.ravel() for layer in layers])


def _assign(layers: Layers, flat: np.ndarray) -> None:
    start = 0
    for layer in layers:
        stop = start + layer.size
        layer[:] = flat[start:stop].reshape(layer.shape)
        start = stop


@functools.cache
def _thread_pools() -> ThreadpoolController:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
