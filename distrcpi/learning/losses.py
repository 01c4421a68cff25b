"""What a network is fitted to minimise. Arrays are (actions, states), in float32, and only tried actions count."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from distrcpi.learning.examples import Examples

_UNTRIED_OFFSET = np.float32(-1e4)
_LOWEST_LOG_ODDS = -40  # denormal numbers are slow


class LossAt(NamedTuple):
    value: float
    slope: np.ndarray
    """With respect to each output."""


class Loss(ABC):
    """A weighted mean over the states."""

    def __init__(self, examples: Examples) -> None:
        self.weight = (examples.weight / examples.weight.sum()).astype(np.float32)
        self.tried = np.ascontiguousarray(examples.tried.T, np.float32)
        self.target = np.ascontiguousarray(examples.target.T, np.float32)

    @abstractmethod
    def __call__(self, outputs: np.ndarray) -> LossAt:
        """It may overwrite the outputs."""

    def _mean(self, losses: np.ndarray) -> float:
        return float(losses @ self.weight.astype(float))


class SquaredError(Loss):
    def __call__(self, outputs: np.ndarray) -> LossAt:
        residual = (outputs - self.target) * self.tried
        losses = np.square(residual).sum(axis=0)
        return LossAt(self._mean(losses) / 2, residual * self.weight)


class CrossEntropy(Loss):
    """Of the softmax of the outputs."""

    def __init__(self, examples: Examples) -> None:
        super().__init__(examples)
        self.offset = np.where(self.tried, np.float32(0), _UNTRIED_OFFSET)

    def __call__(self, outputs: np.ndarray) -> LossAt:
        outputs += self.offset
        outputs -= outputs.max(axis=0)
        odds = np.exp(np.maximum(outputs, _LOWEST_LOG_ODDS))
        total = odds.sum(axis=0)
        losses = np.log(total) - np.einsum("an,an->n", outputs, self.target)
        slope = np.divide(odds, total, out=odds)
        slope -= self.target
        slope *= self.weight
        return LossAt(self._mean(losses), slope)


def loss_for(examples: Examples) -> Loss:
    return SquaredError(examples) if examples.regression else CrossEntropy(examples)
