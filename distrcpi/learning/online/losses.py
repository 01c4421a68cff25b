"""The two losses, as routines that fill in a chunk's slopes: those of the loss with respect to the outputs."""

import copy
import math
from typing import NamedTuple

import numpy as np

from distrcpi.policies.predictors.swish import CHUNK

_TINY = 1e-12

# The entries of `PolicyLoss.settings`
TEMPERATURE = 0
FOCUS = 1  # on the highest outputs; with 0 the loss is that of plain regression

# The entries of `CriticLoss.running`
LEVELS = 0  # the mean square of the errors
DIFFERENCES = 1  # and of their differences in paired couples
BIAS = 2  # the mean error


class Rows(NamedTuple):
    """Examples. All arrays but the features and the weights have an entry for each of the outputs that count."""

    features: np.ndarray
    which: np.ndarray
    """The outputs' numbers."""
    target: np.ndarray
    marked: np.ndarray
    """What this means is up to the loss."""
    weight: np.ndarray


class Chunk:
    """Some `Rows`, with the outputs that the network gives for them."""

    def __init__(self, places: int) -> None:
        self.which = np.zeros((CHUNK, places), np.int64)
        self.target = np.zeros((CHUNK, places), np.float32)
        self.marked = np.zeros((CHUNK, places), np.bool_)
        self.weight = np.zeros(CHUNK, np.float32)
        self.output = np.zeros((CHUNK, places), np.float32)
        self.slope = np.zeros((CHUNK, places), np.float32)

    def regrouped(self, places: int) -> Chunk:
        """The same memory, with so many entries in a line. The weights stay one for each row."""
        other = copy.copy(self)
        for name in ("which", "target", "marked", "output", "slope"):
            setattr(other, name, getattr(self, name).reshape(-1, places))
        return other


class PolicyLoss:
    """The variance, over the marked actions, of τ·output(a) − A(a), where A are the targets.

    Its slopes are linear in A, so noise in A averages out: at the minimum, the outputs are E[A]/τ plus a constant. An
    action's share in the variance falls with the cube of its distance from the highest output, so close calls count
    most. Under a softmax it would fall exponentially, and an action that was written off could never come back.
    """

    def __init__(self, places: int, *, by_pairs: bool = False) -> None:
        """A state has so many `places` for actions. They are the outputs of one row or, `by_pairs`, a row each."""
        self.chunk = Chunk(1 if by_pairs else places)
        self.by_state = self.chunk.regrouped(places)
        self.rows_each = places if by_pairs else 1
        self.settings = np.zeros(2, np.float32)
        self.share = np.zeros(places, np.float32)

    def run(self, n: int) -> int:
        chunk = self.by_state
        for i in range(n // self.rows_each):
            self.find_shares(i)
            mean = np.float32(0)
            for k in range(len(self.share)):
                chunk.slope[i, k] = self.settings[TEMPERATURE] * chunk.output[i, k] - chunk.target[i, k]
                mean += self.share[k] * chunk.slope[i, k]
            for k in range(len(self.share)):
                chunk.slope[i, k] = chunk.weight[i * self.rows_each] * self.share[k] * (chunk.slope[i, k] - mean)
        return n

    def find_shares(self, i: int) -> None:
        chunk = self.by_state
        share = self.share
        highest = np.float32(-np.inf)
        for k in range(len(share)):
            if chunk.marked[i, k]:
                highest = max(highest, chunk.output[i, k])
        total = np.float32(0)
        for k in range(len(share)):
            distance = np.float32(1) + self.settings[FOCUS] * (highest - chunk.output[i, k])
            share[k] = np.float32(1) / (distance * distance * distance) if chunk.marked[i, k] else np.float32(0)
            total += share[k]
        for k in range(len(share)):
            share[k] /= total


class CriticLoss:
    """Squared errors, and squared differences between the errors of each marked couple (Bertsekas 1997).

    Each of the two is divided by its own recent size. The mean error is left out and noted, for the offset to take up.
    """

    def __init__(self, difference_weight: float) -> None:
        self.chunk = Chunk(1)
        self.difference_weight = float(difference_weight)
        self.running = np.zeros(3)
        self.error = np.zeros(CHUNK)

    def run(self, n: int) -> int:
        chunk = self.chunk
        error = self.error
        self.find_errors(n)
        level_size = math.sqrt(self.running[LEVELS]) + _TINY
        difference_factor = self.difference_weight * level_size / (self.running[DIFFERENCES] + 1e-6 * level_size**2)
        for i in range(0, n, 2):
            pull = difference_factor * (error[i] - error[i + 1]) if chunk.marked[i, 0] else 0.0
            chunk.slope[i, 0] = error[i] / level_size + pull
            chunk.slope[i + 1, 0] = error[i + 1] / level_size - pull
        return n

    def find_errors(self, n: int) -> None:
        chunk = self.chunk
        error = self.error
        mean = 0.0
        for i in range(n):
            error[i] = chunk.output[i, 0] - chunk.target[i, 0]
            mean += error[i] / n
        levels = differences = couples = 0.0
        for i in range(n):
            error[i] -= mean
            levels += error[i] ** 2
        for i in range(0, n, 2):
            if chunk.marked[i, 0]:
                differences += (error[i] - error[i + 1]) ** 2
                couples += 1
        self.follow(BIAS, mean, 1 / 16)
        self.follow(LEVELS, levels / n, 0.01)
        if couples:
            self.follow(DIFFERENCES, differences / couples, 0.01)

    def follow(self, entry: int, value: float, pace: float) -> None:
        """Move a running mean, which begins with its first value."""
        self.running[entry] += (pace if self.running[entry] else 1.0) * (value - self.running[entry])
