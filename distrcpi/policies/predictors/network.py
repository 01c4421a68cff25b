"""The kernel for multi-layer perceptrons, and for linear models as those of one layer."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from distrcpi.compiler import Constant, Routine, bind
from distrcpi.compiler.simd import (
    VECTOR_WIDTH,
    add,
    aligned,
    broadcast_item,
    clamp,
    divide,
    fma,
    if_greater,
    load,
    multiply,
    store,
)
from distrcpi.policies.predictors.base import Predictor, require_shapes

ACTIVATIONS = ("identity", "relu", "tanh")
_RELU = ACTIVATIONS.index("relu")
_TANH = ACTIVATIONS.index("tanh")
_TANH_GAIN = 0.0273274027
_BLOCK = 2  # outputs summed at once: 8 registers, enough to hide the latency of a multiply-add


@dataclass(frozen=True, eq=False)
class Network(Predictor):
    """Layer i maps x to x @ weights[i] + biases[i]. The input is (features - shift) · scale."""

    shift: np.ndarray
    scale: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str

    def __post_init__(self) -> None:
        shapes = [layer.shape for layer in self.weights]
        if shapes != list(pairwise(self.sizes)) or self.scale.shape != self.shift.shape:
            raise ValueError("the layers of the network do not fit each other")

    @property
    def sizes(self) -> list[int]:
        """The number of inputs, and then of each layer's outputs."""
        return [len(self.shift), *(len(bias) for bias in self.biases)]

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), outputs, len(self.biases[-1]))
        return bind(_Forward(self, features, outputs))

    def with_outputs(self, outputs: np.ndarray) -> Network:
        """Only those of these numbers."""
        weights = [*self.weights[:-1], self.weights[-1][:, outputs]]
        return replace(self, weights=weights, biases=[*self.biases[:-1], self.biases[-1][outputs]])

    def centred_on(self, centre: np.ndarray) -> Network:
        """The same function with `centre` as its shift. That is subtracted in float64, so inputs near it stay exact."""
        first_bias = self.biases[0] + ((centre - self.shift) * self.scale) @ self.weights[0]
        return replace(self, shift=centre, biases=[first_bias, *self.biases[1:]])


@dataclass(frozen=True, eq=False)
class PairNetwork(Predictor):
    """A network with an output for every action, and the two factors of its last layer, for the next fit."""

    network: Network
    last_state_layer: np.ndarray
    """The layer that embeds a state."""
    action_layers: list[np.ndarray]
    """The layers that embed an action."""

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        return self.network.bind(features, outputs)


class _Forward:
    """Takes one vector of lanes through all the layers, so that the units stay in the first-level cache."""

    def __init__(self, network: Network, features: np.ndarray, outputs: np.ndarray) -> None:
        self.features = features
        self.outputs = outputs
        self.shift = network.shift.astype(np.float64)
        self.scale = network.scale.astype(np.float64)
        self.activation = Constant(ACTIVATIONS.index(network.activation))
        self.sizes = np.array(network.sizes)
        self.units = aligned(self.sizes.sum() + _BLOCK, VECTOR_WIDTH)
        """A row for each input, and then for each output of each layer."""
        self.weights = _in_reading_order(network)

    def run(self, n: int) -> int:
        layers = len(self.sizes) - 1
        for lane in range(0, n, VECTOR_WIDTH):
            for row in range(self.sizes[0]):
                shift = self.shift[row]
                scale = self.scale[row]
                for i in range(self.units.shape[1]):  # a short loop of known length is unrolled, and not vectorised
                    self.units[row, i] = (self.features[row, np.uint64(lane + i)] - shift) * scale
            at = 0  # in the weights
            first_input = 0
            for layer in range(layers):
                first_output = first_input + self.sizes[layer]
                hidden = layer < layers - 1
                end = first_output + self.sizes[layer + 1]
                for row in range(first_output, end, _BLOCK):
                    self.dense(at, first_input, first_output, row, hidden and self.activation == _RELU)
                    at += _BLOCK * (first_output - first_input + 1)
                if hidden and self.activation == _TANH:  # a pass of its own: it needs all the registers
                    for row in range(first_output, end):
                        store(self.units, row, 0, _tanh(load(self.units, row, 0)))
                first_input = first_output
            for row in range(len(self.outputs)):
                store(self.outputs, row, lane, load(self.units, first_input + row, 0))
        return n

    def dense(self, at: int, start: int, stop: int, row: int, rectify: bool) -> None:
        """The block of units from `row` on, from units `start` to `stop` and the weights from `at` on."""
        a = broadcast_item(self.weights, at)
        b = broadcast_item(self.weights, at + 1)
        for source in range(start, stop):
            x = load(self.units, source, 0)
            at = at + _BLOCK
            a = fma(x, broadcast_item(self.weights, at), a)
            b = fma(x, broadcast_item(self.weights, at + 1), b)
        if rectify:
            a = if_greater(a, 0.0, a, 0.0)
            b = if_greater(b, 0.0, b, 0.0)
        store(self.units, row, 0, a)
        store(self.units, row + 1, 0, b)


def _tanh(x: Any) -> Any:
    """tanh(x) / _TANH_GAIN. A minimax rational function, within 2e-6; the next layer's weights hold the gain."""
    x = clamp(x, -7.2, 7.2)
    z = multiply(x, x)
    numerator = fma(fma(add(z, 589.773059), z, 32124.8101), z, 261687.67)
    denominator = fma(fma(add(z, 149.914205), z, 3261.5202), z, 7151.28222)
    return divide(multiply(x, numerator), denominator)


def _in_reading_order(network: Network) -> np.ndarray:
    """All the weights and biases."""
    gain = _TANH_GAIN if network.activation == "tanh" else 1.0
    first, *later = network.weights
    layers = [first, *(gain * weights for weights in later)]
    return np.concatenate([_blocks(weights, biases) for weights, biases in zip(layers, network.biases, strict=True)])


def _blocks(weights: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """A layer in the order that the kernel reads it: for each block of outputs, the biases and then the weights."""
    n_blocks = math.ceil(len(biases) / _BLOCK)
    table = np.zeros((len(weights) + 1, n_blocks * _BLOCK), np.float32)
    table[0, : len(biases)] = biases
    table[1:, : len(biases)] = weights
    return table.reshape(len(table), -1, _BLOCK).transpose(1, 0, 2).ravel()
