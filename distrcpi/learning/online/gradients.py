"""Back-propagation through a swish network, and Adam's step (Kingma and Ba 2015)."""

import math

import numpy as np

from distrcpi.compiler.simd import VECTOR_WIDTH, add, aligned, fma, if_greater, load, multiply, splat, store
from distrcpi.learning.online.losses import Chunk
from distrcpi.policies.predictors.swish import CHUNK, Layers, Units, add_product, gate

_MEAN_PACE = 0.1
_SQUARE_PACE = 0.005
_TINY = 1e-12  # keeps the running means clear of 0, and of the slow numbers near it
_WARM_UP = 64  # steps


class Backward:
    """Adds a chunk's gradient to `gradient`, which has the shape of the weights."""

    def __init__(self, units: Units, chunk: Chunk) -> None:
        self.units = units
        self.chunk = chunk
        self.gradient = aligned(*units.network.weights.shape)
        self.of = Layers(units.network, self.gradient)
        self.first_slopes = aligned(CHUNK, units.width)
        self.second_slopes = aligned(CHUNK, units.width)
        self.second_transposed = aligned(units.width, units.width)

    def note_new_weights(self) -> None:
        for i in range(self.units.width):
            for j in range(self.units.width):
                self.second_transposed[i, j] = self.units.layers.second[j, i]

    def add_chunk(self) -> None:
        units = self.units
        self.through_outputs()
        _through_activation(self.second_slopes, units.second_sums, self.of.second_bias)
        add_product(self.of.second, units.width, units.first_units, 1, units.width, self.second_slopes)
        add_product(self.first_slopes, CHUNK, self.second_slopes, units.width, 1, self.second_transposed)
        _through_activation(self.first_slopes, units.first_sums, self.of.first_bias)
        add_product(self.of.first, len(units.inputs), units.inputs, CHUNK, 1, self.first_slopes)
        self.through_embeddings()

    def through_outputs(self) -> None:
        chunk = self.chunk
        units = self.units
        for i in range(CHUNK):
            for column in range(0, units.width, VECTOR_WIDTH):
                second = load(units.second_units, i, column)
                slopes = splat(0)
                for k in range(chunk.slope.shape[1]):
                    row = units.first_output[i] + chunk.which[i, k]
                    slopes = fma(load(units.layers.output, row, column), chunk.slope[i, k], slopes)
                    store(
                        self.of.output, row, column, fma(second, chunk.slope[i, k], load(self.of.output, row, column))
                    )
                store(self.second_slopes, i, column, slopes)
                store(self.first_slopes, i, column, splat(0))
            for k in range(chunk.slope.shape[1]):
                self.of.output_bias[np.uint64(units.first_output[i] + chunk.which[i, k])] += chunk.slope[i, k]

    def through_embeddings(self) -> None:
        rows = self.units.embedding_rows
        embeddings = self.of.embeddings
        for k in range(len(rows)):
            for i in range(CHUNK):
                for column in range(0, self.units.width, VECTOR_WIDTH):
                    sums = add(load(embeddings, rows[k, i], column), load(self.first_slopes, i, column))
                    store(embeddings, rows[k, i], column, sums)


def _through_activation(slopes: np.ndarray, sums: np.ndarray, of_bias: np.ndarray) -> None:
    """Turn slopes with respect to the units into those with respect to their sums."""
    for column in range(0, slopes.shape[1], VECTOR_WIDTH):
        total = load(of_bias, 0, column)
        for i in range(CHUNK):
            x = load(sums, i, column)
            derivative = if_greater(multiply(x, x), 4.0, gate(x), fma(x, 0.5, 0.5))
            slope = multiply(load(slopes, i, column), derivative)
            store(slopes, i, column, slope)
            total = add(total, slope)
        store(of_bias, 0, column, total)


class Adam:
    def __init__(self, weights: np.ndarray, gradient: np.ndarray) -> None:
        self.weights = weights
        self.gradient = gradient
        self.mean = np.zeros_like(weights)
        self.square = np.zeros_like(weights)
        self.rates = np.zeros(len(weights))
        """For each row."""
        self.steps = np.zeros(1)

    def step(self) -> None:
        """It clears the gradient."""
        self.steps[0] += 1
        steps = self.steps[0]
        unbiasing = math.sqrt(1 - (1 - _SQUARE_PACE) ** steps) / (1 - (1 - _MEAN_PACE) ** steps)
        factor = unbiasing * min(steps / _WARM_UP, 1.0)
        for row in range(len(self.weights)):
            rate = np.float32(factor * self.rates[row])
            for k in range(self.weights.shape[1]):
                slope = self.gradient[row, k] + np.float32(_TINY)
                mean = self.mean[row, k] + np.float32(_MEAN_PACE) * (slope - self.mean[row, k])
                square = self.square[row, k]
                square += np.float32(_SQUARE_PACE) * (slope * slope + np.float32(_TINY) - square)
                self.weights[row, k] -= rate * mean / math.sqrt(square)
                self.mean[row, k] = mean
                self.square[row, k] = square
                self.gradient[row, k] = 0
