"""A small tanh network while it is being fitted, in float32."""

from itertools import pairwise
from typing import NamedTuple, TypeGuard

import numpy as np

from distrcpi.policies.predictors.base import Predictor
from distrcpi.policies.predictors.network import Network

Layers = list[np.ndarray]
"""Each is (outputs, inputs + 1), with the biases last."""


class Standardiser(NamedTuple):
    shift: np.ndarray
    scale: np.ndarray

    @staticmethod
    def of(features: np.ndarray) -> Standardiser:
        """Constant features are not scaled. Nor are indicators, since a rare one would become huge."""
        mean = features.mean(axis=0)
        deviation = features.std(axis=0)
        is_constant = deviation <= 1e-12 * np.abs(mean)
        is_indicator = ((features == 0) | (features == 1)).all(axis=0)
        return Standardiser(mean, 1 / np.where(is_indicator | is_constant, 1.0, deviation))

    def apply(self, features: np.ndarray) -> np.ndarray:
        return (features - self.shift) * self.scale


def initial_layers(sizes: list[int], rng: np.random.Generator) -> Layers:
    """Glorot's uniform initialisation."""
    layers = []
    for inputs, outputs in pairwise(sizes):
        layer = rng.uniform(-1, 1, (outputs, inputs + 1)) * np.sqrt(6 / (inputs + outputs))
        layers.append(layer.astype(np.float32))
    return layers


def can_inherit_from(old: Predictor, layers: Layers) -> TypeGuard[Network]:
    """Whether it is a tanh network with hidden layers, of the same shapes as these."""
    if not isinstance(old, Network) or old.activation != "tanh" or len(layers) == 1:
        return False
    shapes = [layer[:, :-1].T.shape for layer in layers[:-1]]
    return shapes == [weights.shape for weights in old.weights[:-1]]


def inherit_hidden(layers: Layers, old: Network, standardiser: Standardiser) -> None:
    """Copy its hidden layers, re-expressed for the new standardisation."""
    for layer, weights, biases in zip(layers[:-1], old.weights, old.biases, strict=False):
        layer[:, :-1] = weights.T
        layer[:, -1] = biases
    layers[0][:, -1] += ((standardiser.shift - old.shift) * old.scale) @ old.weights[0]
    layers[0][:, :-1] *= old.scale / standardiser.scale


def as_network(layers: Layers, standardiser: Standardiser) -> Network:
    weights = [layer[:, :-1].T.copy() for layer in layers]
    biases = [layer[:, -1].copy() for layer in layers]
    return Network(standardiser.shift, standardiser.scale, weights, biases, "tanh")


class Stack:
    """Tanh layers and a linear last one, on fixed (examples, inputs)."""

    def __init__(self, layers: Layers, inputs: np.ndarray) -> None:
        self.layers = layers
        self.units = [np.ones((layer.shape[1], len(inputs)), np.float32) for layer in layers]
        """What each layer takes in, as (inputs + 1, examples). The last row stays 1, to carry the biases."""
        self.units[0][:-1] = inputs.T

    def forward(self) -> np.ndarray:
        """(outputs, examples)"""
        for depth, layer in enumerate(self.layers[:-1]):
            above = self.units[depth + 1][:-1]
            np.matmul(layer, self.units[depth], out=above)
            np.tanh(above, out=above)
        return self.layers[-1] @ self.units[-1]

    def backward(self, slope: np.ndarray) -> Layers:
        """The gradient of each layer, from that of the outputs. It uses up the forward pass."""
        gradients = []
        for depth in reversed(range(len(self.layers))):
            units = self.units[depth]
            gradients.append(slope @ units.T)
            if depth:
                slope = self.layers[depth][:, :-1].T @ slope
                slope *= _tanh_derivative_in_place(units[:-1])
        return gradients[::-1]


def _tanh_derivative_in_place(tanh: np.ndarray) -> np.ndarray:
    np.square(tanh, out=tanh)
    return np.subtract(1, tanh, out=tanh)
