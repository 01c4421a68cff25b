"""A float64 kernel for linear classifiers, for when nobody knows where the features will lie."""

from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.network import Network
from distrcpi.policies.scored import Scorer, require_shapes


@dataclass(frozen=True, eq=False)
class PreciseLinear(Scorer):
    """The scores of a network of one layer, less the best of them, so that float32 keeps the winner."""

    network: Network

    def bind(self, features: np.ndarray, scores: np.ndarray) -> Routine:
        require_shapes(features, len(self.network.shift), scores, len(self.network.biases[0]))
        return bind(_Multiply(self.network, features, scores))


class _Multiply:
    def __init__(self, network: Network, features: np.ndarray, scores: np.ndarray) -> None:
        self.features, self.scores = features, scores
        self.shift, self.biases = network.shift, network.biases[0]
        self.weights = np.ascontiguousarray(network.weights[0] * network.scale[:, None])
        self.sums, self.best = np.zeros(scores.shape), np.zeros(scores.shape[1])

    def run(self, n: int) -> int:
        best = self.best
        best[:n] = -np.inf
        for k in range(len(self.scores)):
            sums = self.sums[k]
            sums[:n] = self.biases[k]
            for row in range(len(self.features)):
                inputs, shift, weight = self.features[row], self.shift[row], self.weights[row, k]
                for i in range(n):
                    sums[i] += (inputs[i] - shift) * weight
            for i in range(n):
                best[i] = max(best[i], sums[i])
        for k in range(len(self.scores)):
            for i in range(n):
                self.scores[k, i] = self.sums[k, i] - best[i]
        return n
