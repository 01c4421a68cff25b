"""A float64 kernel for linear classifiers, for when nobody knows where the features will lie."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.predictors.base import Predictor, require_shapes
from distrcpi.policies.predictors.network import Network


@dataclass(frozen=True, eq=False)
class PreciseLinear(Predictor):
    """The outputs of a network of one layer, less the largest, so that float32 still shows which that is."""

    network: Network

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.network.shift), outputs, len(self.network.biases[0]))
        return bind(_Multiply(self.network, features, outputs))


class _Multiply:
    def __init__(self, network: Network, features: np.ndarray, outputs: np.ndarray) -> None:
        self.features = features
        self.outputs = outputs
        self.shift = network.shift
        self.weights = np.ascontiguousarray(network.weights[0] * network.scale[:, None])
        self.biases = network.biases[0]
        self.sums = np.zeros(outputs.shape)
        self.largest = np.zeros(outputs.shape[1])

    def run(self, n: int) -> int:
        largest = self.largest
        largest[:n] = -np.inf
        for k in range(len(self.outputs)):
            sums = self.sums[k]
            sums[:n] = self.biases[k]
            for row in range(len(self.features)):
                inputs = self.features[row]
                shift = self.shift[row]
                weight = self.weights[row, k]
                for i in range(n):
                    sums[i] += (inputs[i] - shift) * weight
            for i in range(n):
                largest[i] = max(largest[i], sums[i])
        for k in range(len(self.outputs)):
            for i in range(n):
                self.outputs[k, i] = self.sums[k, i] - largest[i]
        return n
