"""The parts of a small tanh network that is fitted by L-BFGS, in float32 on one thread."""

import functools
from itertools import pairwise
from typing import Any

import numpy as np

from distrcpi.learning.examples import Examples
from distrcpi.policies.predictors.network import Network

Layers = list[np.ndarray]  # each (outputs, inputs + 1), the biases last


def standardiser(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shift, spread = features.mean(axis=0), features.std(axis=0)
    indicator = ((features == 0) | (features == 1)).all(axis=0)  # a rare one must not be blown up
    return shift, 1 / np.where(indicator | (spread <= 1e-12 * np.abs(shift)), 1.0, spread)


def initial_layers(sizes: list[int], rng: np.random.Generator) -> Layers:
    return [(rng.uniform(-1, 1, (m, n + 1)) * np.sqrt(6 / (n + m))).astype(np.float32) for n, m in pairwise(sizes)]


def inherit_hidden(layers: Layers, old: Any, shift: np.ndarray, scale: np.ndarray) -> bool:
    """Copy the hidden layers of a network of the same shape, re-expressed for the new standardisation."""
    shapes = [layer[:, :-1].T.shape for layer in layers[:-1]]
    if not isinstance(old, Network) or old.activation != "tanh" or not shapes:
        return False
    if shapes != [weights.shape for weights in old.weights[:-1]]:
        return False
    for layer, weights, biases in zip(layers[:-1], old.weights, old.biases, strict=False):
        layer[:, :-1], layer[:, -1] = weights.T, biases
    layers[0][:, -1] += ((shift - old.shift) * old.scale) @ old.weights[0]
    layers[0][:, :-1] *= old.scale / scale
    return True


def as_network(layers: Layers, shift: np.ndarray, scale: np.ndarray) -> Network:
    weights, biases = [layer[:, :-1].T.copy() for layer in layers], [layer[:, -1].copy() for layer in layers]
    return Network(shift, scale, weights, biases, "tanh")


class Stack:
    """Tanh layers and a linear last one, on fixed inputs. Examples are columns; a row of ones carries the biases."""

    def __init__(self, layers: Layers, inputs: np.ndarray) -> None:
        self.layers = layers
        self.units = [np.ones((layer.shape[1], len(inputs)), np.float32) for layer in layers]
        self.units[0][:-1] = inputs.T

    def forward(self) -> np.ndarray:
        for layer, (below, above) in zip(self.layers, pairwise(self.units), strict=False):
            np.tanh(np.matmul(layer, below, out=above[:-1]), out=above[:-1])
        return self.layers[-1] @ self.units[-1]

    def backward(self, slope: np.ndarray) -> Layers:
        """The gradient of each layer, from that of the outputs. It uses up the forward pass."""
        gradients = []
        for depth in reversed(range(len(self.layers))):
            units = self.units[depth]
            gradients.append(slope @ units.T)
            if depth:
                slope = self.layers[depth][:, :-1].T @ slope
                slope *= np.subtract(1, np.square(units[:-1], out=units[:-1]), out=units[:-1])
        return gradients[::-1]


class Loss:
    """Weighted cross-entropy, or squared error, over the known actions. Returns it and its slope."""

    def __init__(self, examples: Examples) -> None:
        self.regression = examples.regression
        self.weight = (examples.weight / examples.weight.sum()).astype(np.float32)
        self.known = np.ascontiguousarray(examples.tried.T, np.float32)
        self.barred = (self.known - 1) * np.float32(1e4)
        self.target = np.ascontiguousarray(examples.target.T, np.float32)

    def __call__(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        if self.regression:
            residual = (scores - self.target) * self.known
            return float(np.square(residual).sum(axis=0) @ self.weight.astype(float)) / 2, residual * self.weight
        scores += self.barred
        scores -= scores.max(axis=0)
        odds = np.exp(np.maximum(scores, -40))  # denormal numbers are slow
        total = odds.sum(axis=0)
        losses = np.log(total) - np.einsum("an,an->n", scores, self.target)
        odds /= total
        odds -= self.target
        odds *= self.weight
        return float(losses @ self.weight.astype(float)), odds


def minimise(objective: Any, layers: Layers, steps: int, penalty: float) -> None:
    """Change `layers` in place to minimise `objective()`, which returns a value and their gradients."""
    from scipy.optimize import minimize

    def assign(flat: np.ndarray) -> None:
        for layer, values in zip(layers, np.split(flat, np.cumsum([x.size for x in layers[:-1]])), strict=True):
            layer[:] = values.reshape(layer.shape)

    def evaluate(flat: np.ndarray) -> tuple[float, np.ndarray]:
        assign(flat)
        value, gradients = objective()
        return value + penalty / 2 * flat @ flat, np.concatenate([g.ravel() for g in gradients]) + penalty * flat

    start = np.concatenate([layer.ravel() for layer in layers]).astype(float)
    options = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-8, "gtol": 1e-6}
    with _libraries().limit(limits=1):  # sums must not depend on the number of cores
        assign(minimize(evaluate, start, jac=True, method="L-BFGS-B", options=options).x)


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
