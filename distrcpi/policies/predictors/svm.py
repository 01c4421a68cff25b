"""The kernel for support vector classifiers with a Gaussian kernel, which vote one class against another."""

import math
from dataclasses import dataclass

import numpy as np

from distrcpi.compiler import Routine, bind
from distrcpi.policies.predictors.base import Predictor, require_shapes

_SERIES = tuple((-1) ** k / math.factorial(k) for k in range(6, -1, -1))
"""The coefficients of exp(−x), from the highest power down."""


@dataclass(frozen=True, eq=False)
class SupportVectors(Predictor):
    """The outputs are the votes for each of the classifier's `classes_`.

    Inputs are (x − shift) / divisor, in units where the kernel is exp(−distance²).
    """

    shift: np.ndarray
    divisor: np.ndarray
    vectors: np.ndarray
    owner: np.ndarray
    """The class of each vector."""
    weight: np.ndarray
    """(vectors, classes): its weight in favour of its own class against each other."""
    bias: np.ndarray
    """(classes, classes): the intercept in favour of each class against a later one."""

    def __post_init__(self) -> None:
        n_vectors = len(self.owner)
        n_classes = len(self.bias)
        n_features = len(self.shift)
        is_well_formed = (
            self.divisor.shape == (n_features,)
            and self.vectors.shape == (n_vectors, n_features)
            and self.weight.shape == (n_vectors, n_classes)
            and self.bias.shape == (n_classes, n_classes)
            and np.isin(self.owner, range(n_classes)).all()
        )
        if not is_well_formed:
            raise ValueError("the support vectors are malformed")

    def bind(self, features: np.ndarray, outputs: np.ndarray) -> Routine:
        require_shapes(features, len(self.shift), outputs, len(self.bias))
        return bind(_Vote(self, features, outputs))


class _Vote:
    def __init__(self, machine: SupportVectors, features: np.ndarray, outputs: np.ndarray) -> None:
        self.machine = machine
        self.features = features
        self.outputs = outputs
        self.inputs = np.zeros(features.shape)
        self.nearness = np.zeros(features.shape[1])
        """The Gaussian kernel between each lane and the current vector."""
        self.support = np.zeros((len(outputs), *outputs.shape))
        """(classes, classes, lanes): what the vectors of one class weigh against another."""

    def run(self, n: int) -> int:
        machine = self.machine
        classes = len(self.outputs)
        for row in range(len(self.inputs)):
            for i in range(n):
                self.inputs[row, i] = (self.features[row, i] - machine.shift[row]) / machine.divisor[row]
        self.support[:, :, :n] = 0.0
        self.outputs[:, :n] = 0.0
        for v in range(len(machine.vectors)):
            self.find_nearness(v, n)
            for other in range(classes):
                support = self.support[machine.owner[v], other]
                weight = machine.weight[v, other]
                for i in range(n if weight else 0):
                    support[i] += weight * self.nearness[i]
        for a in range(classes):
            for b in range(a + 1, classes):
                for i in range(n):
                    wins = self.support[a, b, i] - self.support[b, a, i] + machine.bias[a, b] > 0
                    self.outputs[a if wins else b, i] += 1
        return n

    def find_nearness(self, v: int, n: int) -> None:
        """exp(−d) as a short series in d/128, squared seven times, which vectorises. It is within 1e-11."""
        nearness = self.nearness
        for i in range(n):
            nearness[i] = 0.0
        for row in range(len(self.inputs)):
            inputs = self.inputs[row]
            centre = self.machine.vectors[v, row]
            for i in range(n):
                nearness[i] += (inputs[i] - centre) ** 2
        for i in range(n):
            x = min(nearness[i], 64.0) / 128
            y = 0.0
            for k in range(len(_SERIES)):
                y = y * x + _SERIES[k]
            nearness[i] = y
        for i in range(n):
            y = nearness[i]
            for _ in range(7):
                y *= y
            nearness[i] = y
