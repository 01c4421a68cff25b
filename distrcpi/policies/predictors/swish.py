"""The network that learns from round to round: two hidden layers of hard swish units, x · clip(x/4 + 1/2, 0, 1).

Its inputs are each feature x and sign(x)·log(1 + |x|), both standardised. A feature that takes whole numbers may also
have an embedding: a row of weights for each of its values, which is added to the first layer's sums.

A vector here runs along the units of one state, and not along the lanes. The gradients need that order.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from distrcpi.compiler import Routine, bind, in_sequence
from distrcpi.compiler.scalars import positive_log
from distrcpi.compiler.simd import (
    VECTOR_WIDTH,
    add,
    aligned,
    broadcast_item,
    clamp,
    fma,
    load,
    multiply,
    store,
    total,
)
from distrcpi.policies.predictors.base import Predictor, require_shapes
from distrcpi.policies.predictors.curves import Curve

CHUNK = 64
"""The states that go through the layers together."""
WIDTH_STEP = 64
"""A layer's width is a multiple of this, which is a whole number of vectors on every CPU."""
FEATURE, LOWEST, VALUES = range(3)
"""The columns of `SwishNetwork.embedded`."""


@dataclass(frozen=True, eq=False)
class SwishNetwork(Predictor):
    shift: np.ndarray
    scale: np.ndarray
    """An input is (x − shift) · scale. The features come first, and then their logarithms."""
    embedded: np.ndarray
    """A row for each feature that has an embedding. A value outside its range counts as the nearest inside."""
    n_outputs: int
    weights: np.ndarray
    """(rows, width), as `Layers` divides them."""
    heads: int = 1
    """How many sets of outputs there are. If several, the last feature says which to use: each part has its own."""
    curve: Curve | None = None
    """For a quantity, what makes the levels' scores from the outputs."""

    def __post_init__(self) -> None:
        rows, width = self.weights.shape
        is_well_formed = (
            self.shift.shape == self.scale.shape == (2 * self.n_features,)
            and self.embedded.dtype.kind == "i"
            and all(0 <= row[FEATURE] < self.n_features and 0 < row[VALUES] < rows for row in self.embedded.tolist())
            and min(width, self.n_outputs, self.heads) > 0
            and width % WIDTH_STEP == 0
            and (self.curve is None or self.curve.n_outputs == self.n_outputs)
            and rows == sum(row_counts(self.n_features, width, self.heads * self.n_outputs, self.embedded))
        )
        if not is_well_formed:
            raise ValueError("the layers of the network do not fit each other")

    @property
    def n_features(self) -> int:
        return len(self.shift) // 2

    @property
    def n_scores(self) -> int:
        return self.curve.n_levels if self.curve else self.n_outputs

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return Reloadable(self).bind(features, outputs)

    def copy(self) -> SwishNetwork:
        """With arrays of its own, of the types that compiled code expects."""
        weights = aligned(*self.weights.shape)
        weights[:] = self.weights
        return replace(
            self,
            shift=self.shift.astype(float),
            scale=self.scale.astype(float),
            embedded=self.embedded.astype(np.int64),
            weights=weights,
        )


class Reloadable(Predictor):
    """A network that takes new weights in place, so that the routines which use it need not be bound again."""

    def __init__(self, network: SwishNetwork) -> None:
        self.network = network.copy()
        self.reloads: np.ndarray = np.zeros(1, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.network,)

    def reload(self, network: SwishNetwork) -> None:
        """From one of the same shape."""
        self.network.shift[:] = network.shift
        self.network.scale[:] = network.scale
        self.network.weights[:] = network.weights
        self.reloads += 1

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        network = self.network
        require_shapes(features, network.n_features, outputs, network.n_scores)
        if network.curve is None:
            return bind(_Forward(Units(network), features, outputs))
        own_outputs = aligned(network.n_outputs, outputs.shape[1])
        return in_sequence(
            bind(_Forward(Units(network), features, own_outputs)), network.curve.bind(own_outputs, outputs)
        )


def row_counts(n_features: int, width: int, n_outputs: int, embedded: np.ndarray) -> list[int]:
    """Of each of the `Layers`."""
    return [1, 2 * n_features, 1, width, math.ceil(n_outputs / width), n_outputs, int(embedded[:, VALUES].sum())]


class Layers:
    """Views of the parts of a network's weights, or of another matrix of their shape."""

    def __init__(self, network: SwishNetwork, matrix: np.ndarray) -> None:
        counts = row_counts(network.n_features, matrix.shape[1], network.heads * network.n_outputs, network.embedded)
        parts = iter(np.split(matrix, np.cumsum(counts)))
        self.first_bias = next(parts)
        self.first = next(parts)
        """A row for each input."""
        self.second_bias = next(parts)
        self.second = next(parts)
        """A row for each unit of the first layer."""
        self.output_bias = next(parts).ravel()
        self.output = next(parts)
        """A row for each output."""
        self.embeddings = next(parts)


class Units:
    """A chunk of states on its way through a network. Sums and units have a row for each state."""

    def __init__(self, network: SwishNetwork) -> None:
        self.network = network
        self.layers = Layers(network, network.weights)
        self.width = width = network.weights.shape[1]
        self.inputs = aligned(len(network.shift), CHUNK)
        self.embedding_rows = np.zeros((len(network.embedded), CHUNK), np.int64)
        self.first_output = np.zeros(CHUNK, np.int64)
        """The row at which each state's head begins."""
        self.first_sums = aligned(CHUNK, width)
        self.first_units = aligned(CHUNK, width)
        self.second_sums = aligned(CHUNK, width)
        self.second_units = aligned(CHUNK, width)

    def take_in(self, features: np.ndarray, start: int, n: int) -> None:
        """Make the inputs from n columns of (features, states)."""
        network = self.network
        n_features = len(features)
        for row in range(n_features):
            log_row = n_features + row
            shift, scale = network.shift[row], network.scale[row]
            log_shift, log_scale = network.shift[log_row], network.scale[log_row]
            for i in range(n):
                x = np.float64(features[row, np.uint64(start + i)])
                self.inputs[row, i] = (x - shift) * scale
                self.inputs[log_row, i] = (math.copysign(positive_log(1.0 + abs(x)), x) - log_shift) * log_scale
        if network.heads > 1:
            for i in range(n):
                head = int(features[n_features - 1, np.uint64(start + i)])
                self.first_output[i] = network.n_outputs * min(max(head, 0), network.heads - 1)
        first_row = 0
        for k in range(len(network.embedded)):
            feature, lowest = network.embedded[k, FEATURE], network.embedded[k, LOWEST]
            values = network.embedded[k, VALUES]
            for i in range(n):
                place = int(features[feature, np.uint64(start + i)] - lowest)
                self.embedding_rows[k, i] = first_row + min(max(place, 0), values - 1)
            first_row += values

    def run(self, n: int) -> int:
        """From the inputs of n states to their second units."""
        layers = self.layers
        for column in range(0, self.width, VECTOR_WIDTH):
            for i in range(n):
                sums = load(layers.first_bias, 0, column)
                for k in range(len(self.embedding_rows)):
                    sums = add(sums, load(layers.embeddings, self.embedding_rows[k, i], column))
                store(self.first_sums, i, column, sums)
                store(self.second_sums, i, column, load(layers.second_bias, 0, column))
        add_product(self.first_sums, n, self.inputs, 1, CHUNK, layers.first)
        _activate(self.first_sums, self.first_units, n)
        add_product(self.second_sums, n, self.first_units, self.width, 1, layers.second)
        _activate(self.second_sums, self.second_units, n)
        return n

    def output(self, i: int, k: int) -> float:
        """Output k of state i."""
        layers = self.layers
        k += self.first_output[i]
        products = multiply(load(self.second_units, i, 0), load(layers.output, k, 0))
        for column in range(VECTOR_WIDTH, self.width, VECTOR_WIDTH):
            products = fma(load(self.second_units, i, column), load(layers.output, k, column), products)
        return total(products) + layers.output_bias[np.uint64(k)]


def add_product(sums: np.ndarray, rows: int, left: np.ndarray, row_step: int, step: int, right: np.ndarray) -> None:
    """Add left @ right to so many rows of `sums`, or to one more if that is odd.

    Item (r, k) of `left` is read at r · row_step + k · step, so a matrix may stand for its transpose.
    """
    for column in range(0, sums.shape[1], VECTOR_WIDTH):
        for row in range(0, rows, 2):  # eight registers, enough to hide the latency of a multiply-add
            upper = load(sums, row, column)
            lower = load(sums, row + 1, column)
            at = row * row_step
            for k in range(len(right)):
                factors = load(right, k, column)
                upper = fma(factors, broadcast_item(left, at), upper)
                lower = fma(factors, broadcast_item(left, at + row_step), lower)
                at += step
            store(sums, row, column, upper)
            store(sums, row + 1, column, lower)


def gate(x: Any) -> Any:
    """The factor by which a unit multiplies its sum."""
    return fma(clamp(x, -2.0, 2.0), 0.25, 0.5)


def _activate(sums: np.ndarray, units: np.ndarray, n: int) -> None:
    for i in range(n):
        for column in range(0, sums.shape[1], VECTOR_WIDTH):
            x = load(sums, i, column)
            store(units, i, column, multiply(x, gate(x)))


class _Forward:
    def __init__(self, units: Units, features: np.ndarray, outputs: np.ndarray) -> None:
        self.units = units
        self.hidden = bind(units)
        self.features = features
        self.outputs = outputs

    def run(self, n: int) -> int:
        for start in range(0, n, CHUNK):
            count = min(CHUNK, n - start)
            self.units.take_in(self.features, start, count)
            self.hidden.run(count)
            for k in range(len(self.outputs)):
                for i in range(count):
                    self.outputs[k, np.uint64(start + i)] = self.units.output(i, k)
        return n
